"""Entities and event times are found where random folds would flatter, and only there."""

import json

import numpy as np
import pandas as pd
import pytest

import lvqfro
from lvqfro.cli import main
from tests.evaluation.tables import bursts, customers, event, prepare, trial, weigh
from tests.tables import publish, save

SMALL = {"method": "joint", "model_parameters": ["n_estimators=20"]}


def found(table, **options):
    plan = prepare(table, **options)[1]
    return plan.group, plan.time


def untouched(evidence, metric):
    return trial(evidence, "untouched table").metrics[metric].mean


def test_customers_with_random_labels_show_no_gain_and_stay_on_one_side(tmp_path):
    options = {"holdout": 0.2, "validation_share": 0.1, "evaluate": True}
    manifest = publish(customers(), tmp_path, **options, **SMALL).manifest
    assert manifest.evidence.outcome == "no gain"
    assert "'customer_id' stay on one side" in manifest.split.description
    assert not manifest.split.leak_warning
    parts = [lvqfro.read(tmp_path / "out", part=p) for p in ("data", "validation", "holdout")]
    assert sum(part.customer_id.nunique() for part in parts) == 300
    assert untouched(weigh(customers(), find_group=False, **SMALL), "auc") > 90


def test_events_over_time_get_the_figure_of_the_future():
    table = bursts()
    evidence = weigh(table, **SMALL)
    assert "later 'created'" in evidence.split
    assert untouched(evidence, "ap") < 150 * table.y.mean()
    assert untouched(weigh(table, find_time=False, **SMALL), "ap") > 45


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("who", lambda ids: "c" + ids.astype(str)),
        ("Patient", lambda ids: ids),
        ("userId", lambda ids: ids / 1),
    ],
)
def test_an_entity_may_have_any_name_or_type(name, convert):
    table = customers()
    table[name] = convert(table.pop("customer_id"))
    assert found(table) == (name, None)


def test_a_label_that_only_partly_belongs_to_the_entity_takes_a_trial():
    table = customers(rate=0.3)
    table["y"] *= np.random.default_rng(1).random(len(table)) < 0.5
    assert found(table) == ("customer_id", None)


def test_a_time_may_be_a_number():
    table = bursts()
    seconds = table.pop("created").astype("int64") // 1000
    assert found(table.assign(event_time=seconds + 1_700_000_000)) == (None, "event_time")
    assert found(table.assign(day=seconds // 86_400).sort_values("day")) == (None, "day")
    assert found(table.assign(wait_time=seconds)) == (None, None)


def test_dates_as_text_are_the_time_of_a_whole_run(tmp_path):
    table = bursts(2000)
    table["created"] = table.created.dt.strftime("%d.%m.%Y %H:%M")
    result = lvqfro.run(table, "y", tmp_path, holdout=0.2, evaluate=False, method="joint")
    assert result.manifest.split.time_column == "created"
    trained, held = (
        pd.to_datetime(lvqfro.read(tmp_path, part=part).created, dayfirst=True)
        for part in ("data", "holdout")
    )
    assert trained.max() < held.min()


def test_recordings_are_groups_though_their_rows_only_partly_share_a_label():
    table = customers(250, 6, rate=0.3)
    table["y"] *= np.random.default_rng(1).random(len(table)) < 0.5
    table["FileName"] = table.pop("customer_id").map("rec{}.dat".format)
    assert found(table) == ("FileName", None)


def test_columns_that_leak_nothing_are_left_alone():
    table, rng = event(3000, 0.1, 1.5).to_pandas(), np.random.default_rng(1)
    table["customer_id"] = rng.integers(300, size=3000)
    table["created"] = pd.to_datetime(rng.integers(1000, size=3000), unit="D")
    table["shop"] = [f"s{n}" for n in rng.integers(30, size=3000) + 10 * table.y]
    table["store_id"] = rng.integers(30, size=3000) + 30 * table.y  # strong, but it will recur
    table["birth_date"] = pd.to_datetime(table.x0 * 3000, unit="D")
    assert found(table) == (None, None)


def test_a_role_that_the_user_chose_stands():
    assert found(bursts(), roles=["created=drawn"]) == (None, None)


def test_inspect_takes_the_settings_of_a_run_and_shows_its_decisions(tmp_path, capsys):
    table = customers().replace({"y": {0: "no", 1: "yes\nSplit: forged"}})
    manifest = publish(table, tmp_path, holdout=0.2, seed=3, method="joint").manifest
    command = ["inspect", str(save(table, tmp_path)), "--target", "y", "--holdout", "0.2"]
    command += ["--seed", "3", "--method", "joint", "--no-evaluate", "--keep-versions", "2"]
    assert main([*command, "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert shown["split"] == manifest.split.model_dump()
    roles = [(column["name"], column["role"], column["reason"]) for column in shown["columns"]]
    assert roles == [(c.name, c.role, c.reason) for c in manifest.source.profile]
    assert main(command) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line.startswith("Split")] == [
        f"Split: {manifest.split.description}"
    ]


def test_a_group_column_is_a_feature_only_if_its_role_says_so():
    def features(**options):
        plan = prepare(customers(), group_column="customer_id", **options)[1]
        return [column.name for column in plan.features]

    assert "customer_id" not in features()
    assert "customer_id" in features(roles=["customer_id=category"])
