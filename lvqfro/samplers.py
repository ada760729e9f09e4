"""The oversamplers, as imbalanced-learn estimators."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from lvqfro.containers import wrap
from lvqfro.containers.base import Container, as_blocks
from lvqfro.containers.labels import extend_labels, labels_to_arrow
from lvqfro.containers.strategy import wanted_counts
from lvqfro.engine.in_memory import GeneratedRows
from lvqfro.engine.model import WholeTable
from lvqfro.engine.notes import class_notes
from lvqfro.engine.records import RULES_SCHEMA, rule_batches
from lvqfro.errors import InputError
from lvqfro.methods import find_method
from lvqfro.planning import (
    make_plan,
    method_options,
    refuse_huge_output,
    refuse_odd_columns,
    take_survey,
)
from lvqfro.settings import Limits, Settings, parse
from lvqfro.table.blocks import thread_map
from lvqfro.table.classes import count_classes

_SHARED_DOC = """
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn. A float also works with several classes.
    granularity : int
        Fuzzy terms per column.
    random_state : int, RandomState or None
        The same seed gives the same rows, whatever `n_jobs` is.
    roles : dict, optional
        Overrides by column name or position: "drawn", "category", "parent", "empty" or "drop".
    relations : list of str, optional
        Relations to keep beside those that are found, such as "net + tax == gross".
    ignore_relations : list of str, optional
        Found relations to switch off, or ["all"].
    limits : dict, optional
        Overrides for max_columns, max_classes, max_cell_bytes and max_growth.
    n_jobs : int, default=-1
        Threads. -1 means every core.

    Attributes
    ----------
    rules_ : DataFrame
        One row per rule and column: rule, class, column, term, low, high, weight.
    lineage_ : DataFrame
        One row per output row: synthetic, rule, parent_row, weight.
    roles_ : DataFrame
        Each column's role, and the reason for it.
    relations_ : list of str
        The relations that new rows keep.
    class_counts_ : DataFrame
        Rows per class, before and after.
    sampling_strategy_ : dict
        New rows per raised class.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from lvqfro import {name}
    >>> X, y = make_classification(200, weights=[0.9], flip_y=0, random_state=0)
    >>> X_new, y_new = {name}(random_state=0).fit_resample(X, y)
    >>> len(y_new), int(y_new.sum())
    (360, 180)
"""


# The dataclasses write the constructors, whose signatures scikit-learn reads.
@dataclass(kw_only=True, eq=False, repr=False)
class RuleSampler(BaseOverSampler):  # type: ignore[misc]
    _method: ClassVar[str]  # its name in the registry

    sampling_strategy: Any = "auto"
    granularity: int = 6
    random_state: Any = None
    roles: Mapping[Any, str] | None = None
    relations: Sequence[str] | None = None
    ignore_relations: Sequence[str] | None = None
    limits: Mapping[str, float] | None = None
    n_jobs: int | None = -1

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == __name__ and cls.__doc__:
            cls.__doc__ = cls.__doc__.rstrip() + _SHARED_DOC.format(name=cls.__name__)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the rules and allocate the new rows, without making them."""
        self._fit(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The rows of X, unchanged, and then the new ones, as the same kind of object.

        X is a NumPy array, a sparse matrix, a list of rows, or a pandas, Polars or Arrow table,
        of shape (rows, columns). Cells may be of any type, and empty.
        """
        return self._fit_resample(X, y)

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        container = self._fit(X, y)
        return container.extend(self._new_rows), extend_labels(y, self._new_rows.parent_rows)

    def _fit(self, X: Any, y: Any) -> Container:
        labels = labels_to_arrow(y)
        roles = {_column_name(X, key): role for key, role in (self.roles or {}).items()}
        container = wrap(X, labels, roles)
        if container.rows != len(labels):
            raise InputError(f"X has {container.rows:,} rows, but y has {len(labels):,}.")
        settings = self._settings(roles)
        refuse_odd_columns(container.schema, settings)
        validate_data(self, X, skip_check_array=True)
        target = str(getattr(y, "name", None) or "y")
        while target in container.schema.names:
            target += "_"
        table, threads = as_blocks(container, labels, target), thread_map(settings.n_jobs)
        classes = count_classes(table, target, settings.max_classes, threads)
        wanted = wanted_counts(self.sampling_strategy, classes, y)
        refuse_huge_output(classes, wanted, settings)
        survey, columns = take_survey(table, classes, wanted > classes.counts, settings, threads)
        plan = make_plan(table, survey, columns, wanted, settings, threads)
        model = find_method(self._method)(
            plan, method_options(settings), WholeTable(table, threads)
        )
        self._new_rows = GeneratedRows(model)
        self._labels = labels

        index = classes.labels.to_pylist()
        self.class_counts_ = pd.DataFrame({"before": classes.counts, "after": wanted}, index)
        self.sampling_strategy_ = {
            label: int(rows) for label, rows in zip(index, plan.missing, strict=True) if rows
        }
        found = [(column.name, str(column.role), column.reason) for column in plan.columns]
        self.roles_ = pd.DataFrame(found, columns=["column", "role", "reason"]).set_index("column")
        self.relations_ = [str(relation) for relation in plan.relations]
        for note in class_notes(model):
            warnings.warn(note, stacklevel=4)
        return container

    def _settings(self, roles: Mapping[str, str]) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        values = {
            "method": self._method,
            "seed": seed,
            "granularity": self.granularity,
            "spread": getattr(self, "spread", 1.0),
            "redraw": getattr(self, "redraw", None) or 0,
            "roles": roles,
            "relations": self.relations or [],
            "ignore_relations": self.ignore_relations or [],
            "n_jobs": self.n_jobs or 1,
        }
        return parse(Settings, values | parse(Limits, self.limits or {}).model_dump())

    # These two are as large as the data, so they are built when asked for.
    @property
    def rules_(self) -> pd.DataFrame:
        check_is_fitted(self)
        batches = [RULES_SCHEMA.empty_table(), *rule_batches(self._new_rows.model)]
        return pa.concat_tables(batches).to_pandas()

    @property
    def lineage_(self) -> pd.DataFrame:
        check_is_fitted(self)
        lineage = self._new_rows.lineage(self._labels)
        return lineage.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = super().get_feature_names_out(input_features)
        roles = self.roles_["role"]
        return names[(roles != "drop").to_numpy()] if len(roles) == len(names) else names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class LVQFRO(RuleSampler):
    """The oversampler of Chen, Han, Zhang and Ma (2024), as published.

    It learns each column's fuzzy terms with LVQ, and draws each column independently inside a
    rule's safety interval. `JointLVQFRO` usually trains better models.

    Parameters
    ----------
    """

    _method = "lvqfro"


@dataclass(kw_only=True, eq=False, repr=False)
class FRO(RuleSampler):
    """The fuzzy rule oversampler of Liu, Yang and Li (2018): LVQFRO with evenly spaced terms.

    Parameters
    ----------
    """

    _method = "fro"

    granularity: int = 7


@dataclass(kw_only=True, eq=False, repr=False)
class JointLVQFRO(RuleSampler):
    """LVQFRO whose rules span a row's neighbourhood, and whose columns are drawn together.

    Parameters
    ----------
    spread : float in (0, 1], default=1
        How far a drawn value moves from its parent's, as a share of the way.
    redraw : float in (0, 1], optional
        The share of a row's numbers that are drawn anew. By default it falls from 1 to 0.25 as
        the table grows.
    """

    _method = "joint"

    spread: float = 1.0
    redraw: float | None = None


def _column_name(X: Any, key: Any) -> str:
    """A whole number is a column's position, unless a column has it for a label."""
    labels = list(getattr(X, "column_names", getattr(X, "columns", [])))
    if not isinstance(key, Integral) or key in labels:
        return str(key)
    return str(labels[int(key)]) if 0 <= int(key) < len(labels) else f"x{key}"
