"""Tables as blocks of Arrow rows, their columns and values, and their form for a model."""
