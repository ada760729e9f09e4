"""A model from its name and parameters, which may come from a web form."""

import copy
import difflib
import importlib
import inspect
import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sklearn.base import clone
from sklearn.utils import all_estimators

from lvqfro.errors import InputError, quoted

LIGHTGBM = "LGBMClassifier"
XGBOOST = "XGBClassifier"
CATBOOST = "CatBoostClassifier"
PACKAGES = {LIGHTGBM: "lightgbm", XGBOOST: "xgboost", CATBOOST: "catboost"}
# LightGBM takes these beside the parameters of its signature.
LIGHTGBM_EXTRAS = """bagging_fraction bagging_freq cat_l2 cat_smooth extra_trees feature_fraction
    is_unbalance lambda_l1 lambda_l2 max_bin max_cat_threshold max_delta_step min_data_in_leaf
    min_data_per_group min_gain_to_split min_sum_hessian_in_leaf neg_bagging_fraction path_smooth
    pos_bagging_fraction scale_pos_weight"""

Parameters = Sequence[str] | Mapping[str, Any]


def find_model(name: str, parameters: Sequence[str] = (), kind: str = "classifier") -> Any:
    """An estimator with these NAME=VALUE parameters. The name is looked up, never imported."""
    return with_parameters(_find_class(name, kind)(), parameters)


def find_regressor(name: str, parameters: Sequence[str] = ()) -> Any:
    """The setting `model` defaults to a classifier, so a booster's stands for its regressor."""
    name = name.replace("Classifier", "Regressor") if name in PACKAGES else name
    return find_model(name, parameters, "regressor")


def names_a_regressor(name: str) -> bool:
    return _as_classifier(name) != name or name in dict(all_estimators("regressor"))


def family(estimator: Any) -> str:
    """Its class's name. A regressor takes its input as its classifier does, so it has that name."""
    return _as_classifier(type(estimator).__name__)


def _as_classifier(name: str) -> str:
    return name.replace("Regressor", "Classifier")


def with_parameters(estimator: Any, parameters: Parameters) -> Any:
    """An unfitted copy with these parameters, which are a mapping or NAME=VALUE texts."""
    model = unfitted_copy(estimator)
    name = type(estimator).__name__
    values = parameters if isinstance(parameters, Mapping) else dict(map(_split, parameters))
    known = _parameter_names(model)
    for key in values:
        # A Pipeline's step checks its own parameters.
        is_for_a_step = hasattr(model, "steps") and "__" in key
        if key not in known and not is_for_a_step:
            nearest = quoted(difflib.get_close_matches(key, known, n=3, cutoff=0))
            raise InputError(f"{name} has no parameter {key!r}. The nearest names are {nearest}.")
    if not isinstance(parameters, Mapping):
        values = {key: _parse_value(key, text) for key, text in values.items()}
    try:
        model.set_params(**values)
    except ValueError as error:
        raise InputError(f"{name} refuses its parameters: {error}") from None
    return model


def _parameter_names(model: Any) -> set[str]:
    names = set(inspect.signature(type(model)).parameters)
    names.update(model.get_params())
    names.discard("kwargs")
    if family(model) == LIGHTGBM:
        names.update(LIGHTGBM_EXTRAS.split())
    return names


def unfitted_copy(estimator: Any) -> Any:
    """As `clone`, which refuses CatBoost's models because they copy their list parameters."""
    try:
        return clone(estimator)
    except RuntimeError:
        parameters = copy.deepcopy(estimator.get_params(deep=False))
        if "steps" in parameters:
            parameters["steps"] = [
                (name, unfitted_copy(step) if hasattr(step, "fit") else step)
                for name, step in estimator.steps
            ]
        return type(estimator)(**parameters)


def refuse_unless_classifier(model: Any, use: str) -> None:
    if not hasattr(model, "fit") or not hasattr(model, "get_params") or isinstance(model, type):
        raise InputError(
            f"The {use} must be a classifier, such as LogisticRegression(), or its name."
        )
    if unfitted_copy(model) is model:
        raise InputError(f"The {use} is frozen, but it must learn from each fold's own rows.")


def _split(entry: str) -> tuple[str, str]:
    key, equals, text = entry.partition("=")
    if not equals:
        raise InputError(f"Write the model parameter {entry!r} as NAME=VALUE.")
    return key.strip(), text.strip()


@cache
def _find_class(name: str, kind: str) -> Any:
    packages = {
        classifier.replace("Classifier", kind.title()): package
        for classifier, package in PACKAGES.items()
    }
    if packages.get(name) == PACKAGES[LIGHTGBM]:
        from lvqfro.table.models.boosting import lightgbm

        return getattr(lightgbm, name)
    if name in packages:
        try:
            return getattr(importlib.import_module(packages[name]), name)
        except ImportError:
            raise InputError(
                f"{name} is not installed. Run: pip install {packages[name]}"
            ) from None
    known = {key: model for key, model in all_estimators(kind) if _stands_alone(model)}
    if name not in known:
        nearest = difflib.get_close_matches(name, [*known, *packages], n=3, cutoff=0)
        raise InputError(
            f"{name!r} is not a scikit-learn {kind} that works without arguments. "
            f"The nearest names are {quoted(nearest)}."
        )
    return known[name]


def _stands_alone(model_class: Any) -> bool:
    """Whether it can be made without arguments."""
    parameters = inspect.signature(model_class).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


def _parse_value(key: str, text: str) -> Any:
    # Settings may come from a web form, and some parameters name files to read or write.
    if re.search(r"[/\\{]", text) or re.search("dir|file|path$|borders$", key):
        raise InputError(f"The model parameter {key!r} must be a number, a word or a list of them.")
    as_json = {"True": "true", "False": "false", "None": "null"}.get(text, text)
    try:
        return json.loads(as_json)
    except ValueError:
        return text
