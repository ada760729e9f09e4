"""The ways in which a sampler's parameters may point at columns."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lvqfro.errors import InputError
from lvqfro.table.columns.roles import Role


def _labels(X: Any) -> list[Any]:
    return list(getattr(X, "column_names", getattr(X, "columns", [])))


def column_name(X: Any, key: Any) -> str:
    """A whole number is a column's position, unless a column has it for a label."""
    labels = _labels(X)
    if not isinstance(key, Integral) or key in labels:
        return str(key)
    return str(labels[int(key)]) if 0 <= int(key) < len(labels) else f"x{key}"


def roles_by_name(X: Any, roles: Any) -> dict[str, str]:
    """From a dict, or from what SMOTENC takes as its categories: names, positions or a mask."""
    if roles is None:
        return {}
    if isinstance(roles, pd.Series) and roles.dtype != bool and roles.isin(list(Role)).all():
        roles = roles.to_dict()
    if isinstance(roles, Mapping):
        return {column_name(X, key): role for key, role in roles.items()}
    if np.ndim(roles := list(roles) if isinstance(roles, set) else roles) != 1:
        raise InputError(
            "Write roles as a dict, such as {'ward': 'category'}, or list the categories."
        )
    keys = list(roles)
    labels = _labels(X)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        names = [str(label) for label in labels] or [f"x{n}" for n in range(np.shape(X)[-1])]
        if len(keys) != len(names):
            raise InputError(f"roles is a mask of {len(keys)} columns, but X has {len(names)}.")
        return {name: Role.CATEGORY for name, chosen in zip(names, keys, strict=True) if chosen}
    # The command line's NAME=ROLE works here too.
    pairs = (
        key.rsplit("=", 1)
        if isinstance(key, str) and "=" in key and key not in labels
        else (key, Role.CATEGORY)
        for key in keys
    )
    return {column_name(X, key): role for key, role in pairs}
