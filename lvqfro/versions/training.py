"""A version as a model takes it."""

import os
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from lvqfro.core.arrays import Flags, Floats, Ints
from lvqfro.errors import InputError, quoted
from lvqfro.models.frames import class_codes
from lvqfro.records.manifest import Manifest
from lvqfro.table.numeric import NumericTarget
from lvqfro.table.values import as_codes, as_numbers, as_text
from lvqfro.versions.catalog import Catalog
from lvqfro.versions.features import frame_shape

PARTS = ("train", "validation", "holdout")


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
    found = Catalog(output).get(version)
    manifest, table = found.manifest, found.read("data" if part == "train" else part)
    advised = manifest.advice if part == "train" and rows == "advised" else None
    if part == "train" and (rows == "real" or (advised and advised.train_on == "real")):
        table = table[: manifest.real_rows]

    names = [count.label for count in manifest.classes]
    classes = _classes_of(table[manifest.target], manifest)
    labelled = classes >= 0
    X = frame_shape(found).frame(table)
    X = X if labelled.all() else X[labelled].reset_index(drop=True)
    if manifest.rare:
        y = pd.Series(as_numbers(table[manifest.target])[labelled], name=manifest.target)
    else:
        y = pd.Series(label_codes(manifest)[classes[labelled]], name=manifest.target)
        y.attrs["labels"] = [names[place] for place in np.argsort(label_codes(manifest))]
    if not weights:
        return X, y
    factors = _class_weights(manifest) if advised else np.ones(len(names))
    own = _own_weights(manifest, table, labelled, manifest.real_rows if part == "train" else None)
    return X, y, pd.Series(own * factors[classes[labelled]], name="weight")


def to_features(
    rows: Any, output: str | os.PathLike[str], version: int | None = None
) -> pd.DataFrame:
    """Give fresh rows the shape of the `X` that `load` gives.

    Parameters
    ----------
    rows : DataFrame
        Or a Polars or Arrow table, with the source's columns. Those that are no features may be
        missing. Times may be ISO text. A category that the version lacks becomes null.
    output : str or path
        A run's output folder or `s3://bucket/key` address.
    version : int, optional
        The one that the model was trained on. By default, the latest.
    """
    return frame_shape(Catalog(output).get(version)).frame(rows)


def label_codes(manifest: Manifest) -> Ints:
    """Each class's number in `y`."""
    classes = manifest.classes
    return class_codes([count.label for count in classes], [count.before for count in classes])


def _classes_of(target: pa.ChunkedArray, manifest: Manifest) -> Ints:
    """Each row's place among the manifest's classes, or -1."""
    if manifest.rare:
        strata = NumericTarget.of(manifest.target, manifest.rare)
        return np.where(strata.labelled(codes := strata.codes(target)), codes, -1)
    names = [count.label for count in manifest.classes]
    codes, values = as_codes(target)
    places = pd.Index(names).get_indexer([as_text(value) for value in values.to_pylist()])
    return np.append(places, -1)[codes]


def _class_weights(manifest: Manifest) -> Floats:
    advice = manifest.advice
    given = advice.class_weights if advice else {}
    weights = np.array([given.get(count.label, 1.0) for count in manifest.classes])
    if advice and advice.train_on == "real" and not advice.trial:
        # The advice of release 0.2 was for all real rows, even where the version kept only some.
        weights *= [count.before / count.real_rows for count in manifest.classes]
    return weights


def _own_weights(manifest: Manifest, table: pa.Table, labelled: Flags, real: int | None) -> Floats:
    """Scaled as in the evidence, so that the real rows average 1."""
    if not (name := manifest.weight_column):
        return np.ones(labelled.sum())
    weights = as_numbers(table[name])
    weights = weights / np.nanmax(weights[labelled])
    return np.asarray(weights[labelled] / weights[:real][labelled[:real]].mean())
