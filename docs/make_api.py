"""Writes api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from pathlib import Path

import lvqfro

NAMES = [
    "run",
    "train",
    "load",
    "to_features",
    "read",
    "evaluate",
    "GuidedLVQFRO",
    "RegressionLVQFRO",
    "JointLVQFRO",
    "LVQFRO",
    "FRO",
    "TeacherClassifier",
    "PriorCorrected",
    "correct_probabilities",
    "correct_predictions",
    "LvqfroError",
    "InputError",
    "CheckFailed",
    "FeatureWarning",
]
TYPES = "float|int|dict|list|str|array|DataFrame"


def signature(name, thing):
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"class {name}({', '.join(base.__name__ for base in thing.__bases__)})"
    found = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return f"lvqfro.{name}{found.replace(parameters=bare, return_annotation=found.empty)}"


def entries(section):
    """A docstring's `name : description` lines, with their indented rest, as a list."""
    section = re.sub(rf"( : (?:{TYPES})\b.*)\n +", r"\1. ", section)
    return re.sub(r"(?m)^(.+?) : ", r"- `\1`: ", re.sub(r"\n +", " ", section))


def describe(name, shown):
    thing = getattr(lvqfro, name)
    summary, *sections = re.split(r"\n+(\w+)\n-{3,}\n", inspect.getdoc(thing))
    parts = [f"## {name}", f"```\n{signature(name, thing)}\n```", summary]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{re.sub(r' +# doctest.*', '', text)}\n```")
            continue
        # The samplers share most parameters and all attributes, which are listed once.
        lines = entries(text.strip()).splitlines()
        new = [line for line in lines if line not in shown or not name.endswith("FRO")]
        shown.update(lines)
        rest = ["- Others as for `GuidedLVQFRO`."] * (len(new) < len(lines))
        parts += [f"**{title}**", "\n".join(new + rest)] if new else []
    return "\n\n".join(parts)


def page():
    shown = set()
    head = "# API reference\n\nMade from the docstrings by `python docs/make_api.py`."
    return "\n\n".join([head, *(describe(name, shown) for name in NAMES)]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page())
