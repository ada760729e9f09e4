"""How the run form shows the flow's parameters. Each setting's text is in its Pydantic model."""

from typing import Annotated, Any

from pydantic import GetJsonSchemaHandler, WithJsonSchema
from pydantic_core import CoreSchema

from lvqfro.settings import (
    ColumnSettings,
    CommonSettings,
    EvidenceSettings,
    Limits,
    MethodSettings,
    ReadSettings,
    RunSettings,
    Section,
    Settings,
    SplitSettings,
    TeacherSettings,
)

COMMON = [*CommonSettings.model_fields, "accept_source_change", "force"]
# The others follow by group. The settings stay one flat object, as deployments store them so.
GROUPS: dict[str, type[Section]] = {
    "Splits": SplitSettings,
    "Cross-validation": EvidenceSettings,
    "Synthetic rows": MethodSettings,
    "Teacher": TeacherSettings,
    "Columns": ColumnSettings,
    "Reading the source": ReadSettings,
    "Publishing and running": RunSettings,
    "Limits": Limits,
}

# An address can hold a password as user:password@host, or as an option such as password=.
_IN_LOGIN = r":/{1,2}[^:/\[]*:.*@|^[^:/\[]+:[^/].*@"
_AS_OPTION = r"(?i:(^|[?&;\s])(\w*password|pwd)\s*=)"
# Any Prefect server checks parameters against their schema before it stores them. It reports an
# unmet `const` as "... was expected", which lets us give the remedy without repeating the input.
NO_PASSWORD = {
    "if": {"pattern": f"{_IN_LOGIN}|{_AS_OPTION}"},
    "then": {"const": "An address without a password, such as env:NAME"},
}


class _Grouped:
    """Orders the settings in the form, and puts each one's group in its title."""

    def __get_pydantic_json_schema__(
        self, core: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        reference = handler(core)
        fields = handler.resolve_ref_schema(reference)["properties"]
        titles = {name: name for name in COMMON if name in fields}
        for group, section in GROUPS.items():
            for name in section.model_fields:
                titles.setdefault(name, f"{group}: {name}")
        for position, (name, title) in enumerate(titles.items()):
            fields[name] = fields.pop(name) | {"title": title, "position": position}
        return reference


_ADDRESS = WithJsonSchema({"type": "string", **NO_PASSWORD})
FormAddress = Annotated[str, _ADDRESS]
FormSource = Annotated[Any, _ADDRESS]  # from Python, also a pandas, Polars or Arrow table
FormSettings = Annotated[Settings, _Grouped()]
