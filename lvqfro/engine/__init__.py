"""Plan, fit and generate: the steps that the samplers, the folds and the tasks share."""
