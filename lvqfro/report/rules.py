"""A version's main rules, as If-Then sentences with true counts. Quick to import."""

from pydantic import TypeAdapter

from lvqfro.errors import InputError
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import reading
from lvqfro.records.rules import ReadableRule
from lvqfro.storage import Location
from lvqfro.wording import in_turns, some

RULES_FILE = "main-rules.json"
# What is passed around, such as the report, describes no fewer real rows than this at once.
LEAST_SHARED_ROWS = 5
_RULES = TypeAdapter(list[ReadableRule])


def write_rules(folder: Location, rules: list[ReadableRule]) -> None:
    (folder / RULES_FILE).write_bytes(_RULES.dump_json(rules, indent=1))


def main_rules(
    version: Version,
    limit: int = 10,
    label: str | None = None,
    all_columns: bool = False,
    least_rows: int = 0,
) -> list[ReadableRule]:
    """The rules that best set the raised classes apart. The classes take turns at the `limit`.

    With `all_columns`, the stored rules that made the most new rows, in full. Each rule holds at
    least `least_rows` real rows of its class: give LEAST_SHARED_ROWS where others will read them.
    """
    classes = sorted(version.manifest.classes, key=lambda count: count.before)
    if label is not None:
        known = [count.label for count in classes]
        if label not in known:
            raise InputError(f"There is no class {label!r}. The classes are {some(known, 20)}.")
        classes = [count for count in classes if count.label == label]
    labels = [count.label for count in classes if count.new_rows]

    with reading(f"version {version.number}"):
        if RULES_FILE in version.manifest.files and not all_columns:
            rules = _RULES.validate_json((version.folder / RULES_FILE).read_bytes())
        else:
            from lvqfro.report.rule_files import recount  # which loads pyarrow

            rules = recount(version, labels, limit, all_columns)
    rules = [rule for rule in rules if rule.real_rows >= least_rows]
    by_class = [[rule for rule in rules if rule.label == name] for name in labels]
    chosen = in_turns(by_class, limit)
    return sorted(chosen, key=lambda rule: labels.index(rule.label))
