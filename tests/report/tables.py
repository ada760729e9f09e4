"""Real versions for the report's tests."""

import pyarrow as pa
import pyarrow.parquet as pq

from lvqfro.settings import Settings
from lvqfro.tasks.chain import run_chain
from lvqfro.tasks.state import Request
from lvqfro.versions import Store, Version
from lvqfro.versions.evidence import Estimate, Evidence, Trial

HOSTILE_COLUMN = "<script>alert(1)</script>|\x1b[2J\n"
HOSTILE_LABEL = "<img src=x>|[a](b.html)\x07"
LONELY_CITY = "Tristan da Cunha"


def publish(folder, columns, **settings):
    source, output = folder / "table.parquet", folder / "out"
    pq.write_table(pa.table(columns), source)
    run_chain(Request(str(source), "y", str(output), Settings(evaluate=False, **settings)))
    return Store(output).get()


def changed(version, **fields):
    return Version(version.manifest.model_copy(update=fields), version.folder)


def with_evidence(version):
    def trial(name, gain, **more):
        metrics = dict.fromkeys(
            ["score", "gmean", "f1", "auc", "ap"], Estimate(mean=70 + gain, error=1.5)
        )
        return Trial(name=name, metrics=metrics, gain=Estimate(mean=gain, error=gain / 5), **more)

    evidence = Evidence(
        outcome="helps",
        verdict=f"Rebalancing helps {HOSTILE_LABEL} (+4.0 ± 0.8).",
        chosen="joint",
        metric="f1",
        trials=[trial("untouched table", 0), trial("joint", 4, method="joint", copied_share=0.125)],
    )
    return changed(version, evidence=evidence)
