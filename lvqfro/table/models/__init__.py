"""Models of any library: finding one by name, and fitting it to a table."""

from typing import TYPE_CHECKING

from lvqfro.lazy import export_lazily

if TYPE_CHECKING:
    from lvqfro.table.models.adapter import named_model, named_regressor

__all__ = ["named_model", "named_regressor"]

# The code in stored reports imports these. `load` must not wait for scikit-learn.
export_lazily(__name__, named_model="table.models.adapter", named_regressor="table.models.adapter")
