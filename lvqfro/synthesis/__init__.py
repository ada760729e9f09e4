"""From a table to its new rows: the steps that the samplers and the flow share."""
