"""Making synthetic rows: planning a table, fitting a method to it, and generating its rows."""
