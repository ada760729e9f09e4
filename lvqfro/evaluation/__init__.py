"""Which option is best? Honest folds, their scores, and the verdict."""
