"""The ways in which a sampler's parameters may point at columns."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lvqfro.errors import InputError
from lvqfro.table.columns.roles import Role


def _labels(X: Any) -> list[Any]:
    """The column labels of an Arrow, pandas or Polars table. A matrix has none."""
    return list(getattr(X, "column_names", getattr(X, "columns", [])))


def column_name(X: Any, key: Any) -> str:
    """A whole number is a column's position, unless a column has it for a label."""
    labels = _labels(X)
    if not isinstance(key, Integral) or key in labels:
        return str(key)
    position = int(key)
    if 0 <= position < len(labels):
        return str(labels[position])
    return f"x{key}"


def roles_by_name(X: Any, roles: Any) -> dict[str, str]:
    """Read roles from a dict, or from SMOTENC's forms of categories: names, positions or a mask."""
    if roles is None:
        return {}
    if isinstance(roles, pd.Series) and roles.dtype != bool and roles.isin(list(Role)).all():
        roles = roles.to_dict()
    if isinstance(roles, Mapping):
        return {column_name(X, key): role for key, role in roles.items()}
    if isinstance(roles, set):
        roles = list(roles)
    if np.ndim(roles) != 1:
        raise InputError(
            "Write roles as a dict, such as {'ward': 'category'}, or list the categories."
        )
    keys = list(roles)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        return _roles_from_mask(X, keys)
    return _roles_from_list(X, keys)


def _roles_from_mask(X: Any, mask: list[bool]) -> dict[str, str]:
    names = [str(label) for label in _labels(X)]
    if not names:
        names = [f"x{place}" for place in range(np.shape(X)[-1])]
    if len(mask) != len(names):
        raise InputError(f"roles is a mask of {len(mask)} columns, but X has {len(names)}.")
    return {name: Role.CATEGORY for name, chosen in zip(names, mask, strict=True) if chosen}


def _roles_from_list(X: Any, keys: list[Any]) -> dict[str, str]:
    """Each key names a category, unless it has the command line's form NAME=ROLE."""
    labels = _labels(X)
    roles = {}
    for key in keys:
        role: str = Role.CATEGORY
        if isinstance(key, str) and "=" in key and key not in labels:
            key, role = key.rsplit("=", 1)
        roles[column_name(X, key)] = role
    return roles
