"""A version as a model takes it."""

import os
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.errors import FeatureWarning, InputError, LvqfroError, quoted
from lvqfro.outputs.catalog import Catalog, Version
from lvqfro.outputs.features import for_fresh_rows, frame_shape
from lvqfro.outputs.layout import Layout
from lvqfro.records.manifest import Manifest
from lvqfro.table.arrays import Flags, Floats, Ints
from lvqfro.table.models.frames import class_codes
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.values import as_codes, as_numbers, as_text, take_rows

PARTS = ("train", "validation", "holdout")


class Examples(NamedTuple):
    """Rows that have a label."""

    rows: pa.Table
    classes: Ints  # each row's place among the manifest's classes
    weights: Floats


def load(
    output: str | os.PathLike[str],
    version: int | None = None,
    *,
    part: Literal["train", "validation", "holdout"] = "train",
    rows: Literal["advised", "all", "real"] = "advised",
    weights: bool = False,
) -> tuple[Any, ...]:
    """Load a version as `X, y`, ready for LightGBM and XGBoost.

    Parameters
    ----------
    output : str or path
        A run's output folder or `s3://bucket/key` address.
    version : int, optional
        By default, the latest.
    part : str, default="train"
        Or the real rows that were set aside: "validation" or "holdout".
    rows : str, default="advised"
        Of the training rows: those that the advice names, "all", or the "real" ones alone.
    weights : bool, default=False
        Also give sample weights: the `weight_column`, scaled to average 1, and on the advised
        training rows times any advised class weights.

    Returns
    -------
    X : DataFrame
        The columns that the evidence used, as floats and as categories that are alike in every
        part. Rows without a label are left out.
    y : Series
        Labels that count from 0 stay as they are. Otherwise the largest class is 0, and the others
        follow in order, so a single rare class is 1. `y.attrs["labels"]` lists them.
        A numeric target has its own values, as floats.
    weights : Series
        Only if asked for.

    See Also
    --------
    to_features : the same shape for fresh rows.

    Examples
    --------
    >>> X, y = lvqfro.load("out")  # doctest: +SKIP
    >>> model = LGBMClassifier().fit(X, y)  # doctest: +SKIP
    """
    if part not in PARTS:
        raise InputError(f"part must be one of {quoted(PARTS)}, not {part!r}.")
    if rows not in ("advised", "all", "real"):
        raise InputError(f"rows must be 'advised', 'all' or 'real', not {rows!r}.")
    stored = Catalog(output).get(version)
    manifest = stored.manifest
    examples = read_examples(stored, part, rows)
    X = frame_shape(stored).frame(examples.rows)
    if manifest.rare:
        y = pd.Series(as_numbers(examples.rows[manifest.target]), name=manifest.target)
    else:
        codes = label_codes(manifest)
        y = pd.Series(codes[examples.classes], name=manifest.target)
        y.attrs["labels"] = [manifest.classes[place].label for place in np.argsort(codes)]
    if weights:
        return X, y, pd.Series(examples.weights, name="weight")
    return X, y


def read_examples(version: Version, part: str = "train", rows: str = "advised") -> Examples:
    """What `load` gives, before it becomes a frame."""
    manifest = version.manifest
    advice = manifest.advice if part == "train" and rows == "advised" else None
    real_rows = None  # if the table has new rows too: how many real ones come first
    if part != "train":
        table = version.read(part)
    elif rows == "real" or (advice and advice.train_on == "real"):
        table = version.read_real_rows()
    else:
        table = version.read("data")
        real_rows = manifest.real_rows

    classes = _classes_of(table[manifest.target], manifest)
    labelled = classes >= 0
    weights = _user_weights(manifest, table, labelled, real_rows)
    if advice:
        weights *= advised_class_weights(manifest)[classes[labelled]]
    if not labelled.all():
        table = take_rows(table, np.flatnonzero(labelled))
    return Examples(table, classes[labelled], weights)


def to_features(
    rows: Any, output: str | os.PathLike[str], version: int | None = None
) -> pd.DataFrame:
    """Give fresh rows the shape of the `X` that `load` gives.

    Parameters
    ----------
    rows : DataFrame
        Or a Polars or Arrow table, a dict or a list of dicts, with the source's columns. Those that
        are no features may be missing. Text is read as the source's was, and times may also be ISO
        text. A category that the version lacks becomes null.
    output : str or path
        A run's output folder or `s3://bucket/key` address.
    version : int, optional
        The one that the model was trained on. By default, the latest.
    """
    catalog = Catalog(output)
    stored = catalog.get(version)
    if version is None:
        _warn_of_other_layouts(catalog, stored)
    shape = for_fresh_rows(frame_shape(stored), stored)
    return shape.frame(rows)


def _warn_of_other_layouts(catalog: Catalog, latest: Version) -> None:
    """The caller's model may be of any version. The oldest and the last but one stand for them."""
    earlier = [number for number in catalog.numbers() if number < latest.number]
    layout = Layout.of(latest.manifest)
    if not earlier:
        return
    for number in sorted({earlier[0], earlier[-1]}, reverse=True):
        try:
            misread = layout.misread_by(Layout.of(catalog.get(number).manifest))
        except LvqfroError:  # it was pruned meanwhile, or is damaged
            continue
        if misread:
            warnings.warn(
                f"A model that was trained on version {number} would misread {quoted(misread)} of "
                f"version {latest.number}. Give to_features the version of your model.",
                FeatureWarning,
                stacklevel=3,
            )
            return


def label_codes(manifest: Manifest) -> Ints:
    """Each class's number in `y`."""
    classes = manifest.classes
    return class_codes([count.label for count in classes], [count.before for count in classes])


def _classes_of(target: pa.ChunkedArray, manifest: Manifest) -> Ints:
    """Each row's place among the manifest's classes, or -1."""
    if manifest.rare:
        strata = NumericTarget.of(manifest.target, manifest.rare)
        codes = strata.codes(target)
        return np.where(strata.labelled(codes), codes, -1)
    names = [count.label for count in manifest.classes]
    codes, values = as_codes(target)
    places = pd.Index(names).get_indexer([as_text(value) for value in values.to_pylist()])
    # A null has the code -1, which picks the appended entry.
    return np.append(places, -1)[codes]


def advised_class_weights(manifest: Manifest) -> Floats:
    advice = manifest.advice
    given = advice.class_weights if advice else {}
    weights = np.array([given.get(count.label, 1.0) for count in manifest.classes])
    if advice and advice.train_on == "real" and not advice.trial:
        # The advice of release 0.2 was for all real rows, even where the version kept only some.
        weights *= [count.before / count.real_rows for count in manifest.classes]
    return weights


def _user_weights(
    manifest: Manifest, table: pa.Table, labelled: Flags, real_rows: int | None
) -> Floats:
    """The labelled rows' `weight_column`, scaled as in the evidence so that real rows average 1."""
    if not manifest.weight_column:
        return np.ones(labelled.sum())
    weights = as_numbers(table[manifest.weight_column])
    weights = weights / np.nanmax(weights[labelled])
    real_mean = weights[:real_rows][labelled[:real_rows]].mean()
    return np.asarray(weights[labelled] / real_mean)
