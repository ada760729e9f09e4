"""Which side a row is on: training, validation, the holdout, or a fold."""
