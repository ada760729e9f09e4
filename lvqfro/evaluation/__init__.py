"""Evidence that rebalancing helps a table, and the choice of method."""
