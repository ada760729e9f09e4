"""The commands that read or manage an output's versions."""

from typing import Annotated

from cyclopts import Parameter, validators

from lvqfro import versions as stored
from lvqfro.cli.terminal import AsJson, say, say_json, say_table
from lvqfro.errors import CheckFailed, InputError
from lvqfro.versions import Store, Version

Output = Annotated[str, Parameter(help="The folder or s3:// address that holds the versions.")]
Number = Annotated[int | None, Parameter(help="The version's number. By default, the latest.")]
_AT_LEAST_ONE = validators.Number(gte=1)


def path(output: Output, /, *, version: Number = None, as_json: AsJson = False) -> None:
    chosen = Store(output).get(version)
    if as_json:
        say_json({"version": chosen.number, "folder": str(chosen.folder)})
    else:
        print(chosen.folder)


def versions(output: Output, /, *, as_json: AsJson = False) -> None:
    store = Store(output)
    found = store.versions() or [store.get()]  # which says that there are none
    if as_json:
        say_json([_described(version) for version in found])
        return
    rows = [
        (
            m.version,
            f"{m.created:%Y-%m-%d %H:%M}",
            m.method,
            f"{sum(count.real_rows for count in m.classes):,}",
            f"{sum(count.new_rows for count in m.classes):,}",
            m.evidence.outcome if m.evidence else "not measured",
            f"rollback to {m.rollback_of}" if m.rollback_of else "",
        )
        for m in (version.manifest for version in found)
    ]
    say_table(("version", "created (UTC)", "method", "real rows", "new rows", "evidence", ""), rows)


def _described(version: Version) -> dict[str, object]:
    fields = {"version", "created", "method", "seed", "target", "classes", "rollback_of"}
    return version.manifest.model_dump(mode="json", include=fields) | {
        "folder": str(version.folder)
    }


def rules(
    output: Output,
    /,
    *,
    version: Number = None,
    limit: Annotated[int, Parameter(help="How many to print.", validator=_AT_LEAST_ONE)] = 10,
    label: Annotated[str | None, Parameter(name="--class", help="Only this class's rules.")] = None,
    all_columns: Annotated[bool, Parameter(help="Do not shorten the rules.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    from lvqfro.report.rules import main_rules

    found = main_rules(Store(output).get(version), limit, label, all_columns)
    if as_json:
        say_json([rule.model_dump(mode="json") for rule in found])
    else:
        say("\n".join(map(str, found)) or "This version has no rules.")


def verify(
    output: Output,
    /,
    *,
    version: Number = None,
    every: Annotated[bool, Parameter(name="--all", help="Every version.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    chosen = (every and store.versions()) or [store.get(version)]
    faults = {each.number: stored.verify(each) for each in chosen}
    if as_json:
        say_json(
            [{"version": n, "sound": not found, "faults": found} for n, found in faults.items()]
        )
    for each in chosen:
        if not as_json and not faults[each.number]:
            say(f"Version {each.number} is sound: all {len(each.manifest.files)} files match.")
    if damaged := [f"Version {n}: {fault}." for n, found in faults.items() for fault in found]:
        raise CheckFailed("\n".join(damaged))


def diff(
    output: Output,
    earlier: Annotated[int | None, Parameter(help="By default, the one before LATER.")] = None,
    later: Number = None,
    /,
    *,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    new = store.get(later).manifest
    before = [number for number in store.numbers() if number < new.version]
    if earlier is None and not before:
        raise InputError(f"There is no version before {new.version} to compare it with.")
    old = store.get(before[-1] if earlier is None else earlier).manifest
    changes = stored.compare(old, new.source, new.classes)
    was, now = ({"chosen method": m.method, **m.settings} for m in (old, new))
    settings = {name: (was.get(name), now[name]) for name in now if was.get(name) != now[name]}
    if as_json:
        say_json(changes.model_dump(mode="json") | {"version": new.version, "settings": settings})
        return
    same = old.source.fingerprint == new.source.fingerprint
    drifted = [f"{d.column} ({d.distance:.2f})" for d in changes.drift if d.drifted]
    lines = [
        f"Version {old.version} -> {new.version}" + (", from the same data" if same else ""),
        "Source rows: {:,} -> {:,}".format(*changes.rows),
        *(f"Class {name}: {a:.1%} -> {b:.1%}" for name, (a, b) in changes.class_shares.items()),
        *(f"New column: {name}" for name in changes.added_columns),
        *(f"Lost column: {name}" for name in changes.lost_columns),
        *(f"Type of {name}: {a} -> {b}" for name, (a, b) in changes.changed_types.items()),
        *(f"Setting {name}: {a!r} -> {b!r}" for name, (a, b) in settings.items()),
        f"Drift: {', '.join(drifted) or 'none'}",
    ]
    say("\n".join(lines))


def rollback(
    output: Output,
    /,
    version: Annotated[
        int | None, Parameter(name=["--version", "--to"], help="By default, the one before.")
    ] = None,
    *,
    as_json: AsJson = False,
) -> None:
    made = stored.rollback(Store(output), version)
    if as_json:
        say_json(_described(made))
    else:
        say(f"Version {made.number} holds version {made.manifest.rollback_of}'s table again.")


def prune(
    output: Output,
    /,
    *,
    keep: Annotated[int, Parameter(help="How many versions to keep.", validator=_AT_LEAST_ONE)],
    dry_run: Annotated[bool, Parameter(help="Only say what would go.", negative=())] = False,
    as_json: AsJson = False,
) -> None:
    store = Store(output)
    store.get()  # refuses a folder with no versions
    pruned = stored.prune(store, keep, dry_run)
    if as_json:
        say_json({"pruned": pruned, "dry_run": dry_run})
    elif pruned:
        say(f"{'Would prune' if dry_run else 'Pruned'} versions: {', '.join(map(str, pruned))}.")
    else:
        say("Nothing to prune.")
