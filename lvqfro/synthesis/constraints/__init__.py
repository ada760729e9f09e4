"""Relations between columns that new rows must keep."""
