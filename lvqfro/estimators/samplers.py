"""The oversamplers, as imbalanced-learn estimators."""

import copy
import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from sklearn_compat.utils.validation import validate_data

from lvqfro.errors import InputError, quoted
from lvqfro.estimators.containers import wrap
from lvqfro.estimators.containers.base import Container, as_blocks, select_rows, unused_name
from lvqfro.estimators.containers.columns import column_name, roles_by_name
from lvqfro.estimators.containers.labels import extend_labels, labels_to_arrow, weights_to_arrow
from lvqfro.estimators.containers.strategy import counts_by_strategy
from lvqfro.estimators.preparing import prepare
from lvqfro.estimators.prose import telling_texts
from lvqfro.settings import Limits, Settings, parse
from lvqfro.synthesis.in_memory import GeneratedRows
from lvqfro.synthesis.lineage import CompactLineage
from lvqfro.synthesis.methods import find_method
from lvqfro.synthesis.model import AllRows, Model
from lvqfro.synthesis.notes import run_notes
from lvqfro.synthesis.novelty import count_copies, make_examples
from lvqfro.synthesis.plan import Plan
from lvqfro.synthesis.planning import method_options, refuse_odd_columns
from lvqfro.synthesis.rules.records import RULES_SCHEMA, rule_batches
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import BlockTable, narrow
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.lookup import unfitted_copy
from lvqfro.table.picking import pick_per_class
from lvqfro.table.target import Target
from lvqfro.table.values import as_numbers

_NOT_COPIED = (
    "{} describes real rows, so it is left out of a sampler's pickle or copy. "
    "Read it before saving the sampler, or fit again."
)
_SHARED_DOC = """
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn. A float also works with several classes.
    granularity : int
        Fuzzy terms per column.
    random_state : int, RandomState or None
        The same seed gives the same rows, whatever `n_jobs` is.
    majority_share : float in (0, 1], default=1
        Keep only this share of the largest class, before the others are raised.
    roles : dict or list, optional
        Overrides by column name or position: "drawn", "category", "parent", "empty" or "drop".
        A list of names or positions, or a mask, makes those columns categories.
    group_column, time_column : str or int, optional
        Columns of X that are no features, and that a teacher's folds respect.
    weight_column : str or int, optional
        A column of X that holds sample weights. A new row has its donor's.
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
        One row per rule and column: rule, class, column, term, low, high, weight. Not pickled.
    lineage_ : DataFrame
        One row per output row: synthetic, rule, parent_row, weight, parent_class, donor_row.
    kept_rows_ : array
        The rows of X that the output begins with.
    sample_weight_ : array or None
        The output's sample weights, if the input had any. Not pickled.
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


class _Input(NamedTuple):
    container: Container  # X
    labels: pa.Array  # y
    table: BlockTable  # X, y and any sample weights, side by side
    target: str  # the name of y's column in that table
    settings: Settings


class _Fitted(NamedTuple):
    container: Container
    added: GeneratedRows
    kept: Ints | None  # the rows of X that are kept, or None if all are


# The dataclasses write the constructors, whose signatures scikit-learn reads.
@dataclass(kw_only=True, eq=False, repr=False)
class RuleSampler(BaseOverSampler):  # type: ignore[misc]
    _method: ClassVar[str]  # its name in the registry
    _weighted = False

    sampling_strategy: Any = "auto"
    granularity: int = 6
    random_state: Any = None
    majority_share: float = 1.0
    roles: Any = None
    group_column: str | int | None = None
    time_column: str | int | None = None
    weight_column: str | int | None = None
    relations: Sequence[str] | None = None
    ignore_relations: Sequence[str] | None = None
    limits: Mapping[str, float] | None = None
    n_jobs: int | None = -1

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == __name__ and cls.__doc__:
            # Python 3.13 strips a docstring's indentation, so both parts must lose theirs.
            parts = cls.__doc__, _SHARED_DOC.format(name=cls.__name__)
            cls.__doc__ = "\n".join(inspect.cleandoc(part).rstrip() for part in parts)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules and allocate the new rows, without making them."""
        self._fit(X, y, sample_weight)
        return self

    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any]:
        """The rows of X, unchanged, and then the new ones, as the same kind of object.

        X is a NumPy array, a sparse matrix, a list of rows, or a pandas, Polars or Arrow table,
        of shape (rows, columns). Cells may be of any type, and null. With `sample_weight`, of shape
        (rows,), the attribute `sample_weight_` holds the weights of the output's rows.
        """
        return self._fit_resample(X, y, sample_weight)

    def _fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any]:
        container, added, kept = self._fit(X, y, sample_weight)
        X = container.extend(added)
        y = self._extend_target(y, added)
        if kept is None:
            return X, y
        new_rows = container.rows + np.arange(len(added.parent_rows))
        rows = np.append(kept, new_rows)
        return select_rows(X, rows), select_rows(y, rows)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> _Fitted:
        container, labels, table, target, settings = self._read_input(X, y, sample_weight)
        quotas = partial(self._quotas, y)
        plan, _, roles = prepare(table, target, settings, quotas, expect_classes=True)
        texts = telling_texts(plan.survey, roles) if self._method == "guided" else []
        if texts:
            warnings.warn(
                f"No rows were added, because the words in {quoted(texts)} predict the class. "
                "New rows could only repeat real texts, and a model that reads those would rank "
                f"worse. If yours does not read them, set roles={dict.fromkeys(texts, 'parent')}.",
                stacklevel=4,
            )
            plan = replace(plan, missing=np.zeros_like(plan.missing))

        fit = find_method(self._method)
        model = fit(plan, method_options(settings), AllRows(table, thread_map(settings.n_jobs)))
        added = GeneratedRows(model)

        strata = plan.survey.target
        codes = strata.codes(labels)
        kept = None
        if settings.majority_share != 1:
            kept = pick_per_class(codes, np.append(plan.kept, strata.unlabelled), settings.seed)
        self._describe(model, container, codes if kept is None else codes[kept])
        self._kept = kept
        self._weighted = bool(plan.weight)
        self._weights = _output_weights(table, plan, added, kept)

        notes = run_notes(model, count_copies(model.plan, make_examples(model)))
        if not texts:  # their own warning has said why no rows were added
            for note in notes:
                warnings.warn(note, stacklevel=4)
        return _Fitted(container, added, kept)

    def _read_input(self, X: Any, y: Any, sample_weight: Any) -> _Input:
        """Check the arguments and the parameters, and put them in the form that a run works on."""
        labels = labels_to_arrow(y)
        roles = roles_by_name(X, self.roles)
        named = {}
        for setting in ("group_column", "time_column", "weight_column"):
            key = getattr(self, setting)
            if key is not None:
                named[setting] = column_name(X, key)
        settings = self._settings({"roles": roles, **named})
        threads = thread_map(settings.n_jobs)
        container = wrap(X, labels, {*roles, *named.values()}, threads)
        if container.rows != len(labels):
            raise InputError(f"X has {container.rows:,} rows, but y has {len(labels):,}.")

        target = unused_name(str(getattr(y, "name", None) or "y"), container.schema.names)
        extras = {target: labels}
        if sample_weight is not None:
            if self.weight_column is not None:
                raise InputError("Give sample_weight or weight_column, not both.")
            weight = unused_name("sample_weight", [*container.schema.names, target])
            extras[weight] = weights_to_arrow(sample_weight, len(labels))
            settings = settings.model_copy(update={"weight_column": weight})
        refuse_odd_columns(container.schema, settings)
        validate_data(self, X, skip_check_array=True)
        return _Input(container, labels, as_blocks(container, extras), target, settings)

    def _extend_target(self, y: Any, added: GeneratedRows) -> Any:
        return extend_labels(y, added.donor_rows)

    def _quotas(self, y: Any, target: Target, kept: Ints) -> Ints:
        return counts_by_strategy(self.sampling_strategy, target, kept, y)

    def _describe(self, model: Model, container: Container, real_labels: Ints) -> None:
        plan = model.plan
        target = model.plan.survey.target
        self._model = model
        self._lineage = CompactLineage.of(model, real_labels)
        names = target.labels.to_pylist()
        self.class_counts_ = pd.DataFrame({"before": target.counts, "after": plan.wanted}, names)
        self.sampling_strategy_ = {names[label]: int(plan.missing[label]) for label in plan.raised}
        input_names = set(container.schema.names)
        roles = [
            (column.name, str(column.role), column.reason)
            for column in plan.columns
            if column.name in input_names
        ]
        self.roles_ = pd.DataFrame(roles, columns=["column", "role", "reason"]).set_index("column")
        self.relations_ = [str(relation) for relation in plan.all_relations]

    def _settings(self, columns: dict[str, Any]) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        values = {
            "method": self._method,
            "seed": seed,
            "granularity": self.granularity,
            "spread": getattr(self, "spread", 1.0),
            "redraw": getattr(self, "redraw", None) or 0,
            "majority_share": self.majority_share,
            "relations": self.relations or [],
            "ignore_relations": self.ignore_relations or [],
            "n_jobs": self.n_jobs or 1,
            "find_group": False,
            "find_time": False,
        }
        limits = parse(Limits, self.limits or {}).model_dump()
        return parse(Settings, values | columns | limits)

    # These are as large as the data, so they are built when asked for.
    @property
    def rules_(self) -> pd.DataFrame:
        check_is_fitted(self)
        if not hasattr(self, "_model"):
            raise AttributeError(_NOT_COPIED.format("rules_"))
        batches = [RULES_SCHEMA.empty_table(), *rule_batches(self._model)]
        return pa.concat_tables(batches).to_pandas()

    @property
    def lineage_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self._lineage.table().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)

    @property
    def kept_rows_(self) -> Ints:
        check_is_fitted(self)
        return np.arange(len(self._lineage.real_labels)) if self._kept is None else self._kept

    @property
    def sample_weight_(self) -> Floats | None:
        check_is_fitted(self)
        if self._weighted and not hasattr(self, "_weights"):
            raise AttributeError(_NOT_COPIED.format("sample_weight_"))
        return getattr(self, "_weights", None)

    def __getstate__(self) -> dict[str, Any]:
        # A pickled sampler ships inside every model, so it must hold no real rows.
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_model", "_weights")}

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = super().get_feature_names_out(input_features)
        roles = self.roles_["role"]
        if len(roles) < len(names):  # a wide sparse matrix has roles for only some of its columns
            roles = roles.reindex([f"x{place}" for place in range(len(names))])
        return names[(roles != "drop").to_numpy()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _output_weights(
    table: BlockTable, plan: Plan, added: GeneratedRows, kept: Ints | None
) -> Floats | None:
    """The sample weights of the kept rows and then of the new ones, if the input has any."""
    if not plan.weight:
        return None
    weights = as_numbers(narrow(table, [plan.weight]).to_arrow()[0])
    real = weights if kept is None else weights[kept]
    return np.append(real, weights[added.copied_from(plan.weight)])


class LVQFRO(RuleSampler):
    """The oversampler of Chen, Han, Zhang and Ma (2024), as published.

    It learns each column's fuzzy terms with LVQ, and draws each column independently inside a
    rule's safety interval. `GuidedLVQFRO` usually trains better models.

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


@dataclass(kw_only=True, eq=False, repr=False)
class GuidedLVQFRO(RuleSampler):
    """The sampler for most tables. Any real row may be a parent, by how rare it looks.

    A teacher judges that. A new row recombines its parent with similar rows, and has numbers
    drawn anew. What is no feature, such as an ID, comes from a near row of its own class.
    Classes that are too small for a teacher are raised as by `JointLVQFRO`.

    Parameters
    ----------
    spread : float in (0, 1], default=1
        Shortens every number's move from its parent's value.
    redraw : float in (0, 1], optional
        The share of a candidate's cells that come from the parent's neighbours. By default, half.
    teacher : classifier or str, optional
        Your own model, or its name, in place of `TeacherClassifier`. It is fitted in folds to the
        feature columns, with the label 1 for a raised class and 0 for the rest.
    teacher_rows : int, default=20000
        The most rows that your own teacher is fitted to.
    """

    _method = "guided"

    spread: float = 1.0
    redraw: float | None = None
    teacher: Any = None
    teacher_rows: int = 20_000

    def _settings(self, columns: dict[str, Any]) -> Settings:
        teacher = {"teacher": self.teacher, "teacher_rows": self.teacher_rows}
        return super()._settings(columns | teacher)

    def __sklearn_clone__(self) -> Self:
        # scikit-learn cannot clone every teacher, so it clones all else.
        bare = copy.copy(self)
        bare.teacher = None
        cloned: Self = BaseEstimator.__sklearn_clone__(bare)
        is_estimator = hasattr(self.teacher, "fit")
        cloned.teacher = unfitted_copy(self.teacher) if is_estimator else self.teacher
        return cloned
