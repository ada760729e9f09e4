"""Models of any library: finding one by name, and fitting it to a table."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily

if TYPE_CHECKING:
    from lvqfro.models.adapter import named_model, named_regressor

__all__ = ["named_model", "named_regressor"]

# The report's code imports this. `load` must not wait for scikit-learn.
export_lazily(__name__, named_model="models.adapter", named_regressor="models.adapter")
