"""Real versions for the report's tests."""

import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.records.evidence import Advice, Estimate, Evidence, Trial
from lvqfro.settings import Settings
from lvqfro.tasks.chain import run_chain
from lvqfro.tasks.state import Request
from lvqfro.versions import Store, Version

HOSTILE_COLUMN = "<script>alert(1)</script>|\x1b[2J\n"
HOSTILE_LABEL = "<img src=x>|[a](b.html)\x07"
LONELY_CITY = "Tristan da Cunha"


def publish(folder, columns, **settings):
    source, output = folder / "table.parquet", folder / "out"
    pq.write_table(pa.table(columns), source)
    run_chain(Request(str(source), "y", str(output), Settings(**{"evaluate": False} | settings)))
    return Store(output).get()


def source_of(version):
    """For SQL."""
    return f"'{version.manifest.source.address}'"


def changed(version, **fields):
    return Version(version.manifest.model_copy(update=fields), version.folder)


def with_evidence(version, train_on="balanced"):
    def trial(name, gain, **more):
        metrics = dict.fromkeys(
            ["score", "gmean", "f1", "auc", "ap"], Estimate(mean=70.04 + gain, error=1.5)
        )
        more["precisions"] = [90 + gain, 60 + gain, 10]
        return Trial(name=name, metrics=metrics, gain=Estimate(mean=gain, error=gain / 5), **more)

    name = "joint, spread 0.25"
    advice = Advice(train_on=train_on, text=f"Train on the {train_on} rows.")
    evidence = Evidence(
        outcome="helps",
        verdict=f"Rebalancing helps {HOSTILE_LABEL} (+4.1 ± 0.8). {advice.text}",
        advice=advice,
        chosen=name,
        metric="f1",
        trials=[trial("untouched table", 0), trial(name, 4.04, method="joint", spread=0.25)],
    )
    return changed(version, evidence=evidence, spread=0.25)


def off_screen(page, width):
    """The texts of all that reaches past a browser window of that width, with nothing folded."""
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate(
        """() => {
            document.querySelectorAll('details').forEach(each => each.open = true);
            return [...document.querySelectorAll('main *')].filter(each => {
                const box = each.getBoundingClientRect();
                return box.left < 0 || box.right > innerWidth;
            }).map(each => each.textContent);
        }"""
    )
