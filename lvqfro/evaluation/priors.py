"""Where a `PriorCorrected` that was saved with release 0.1 or 0.2 looks for its class."""

from lvqfro.lazy import export_lazily

export_lazily(__name__, PriorCorrected="estimators.priors")
