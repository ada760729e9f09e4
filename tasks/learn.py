"""Stage 3: weigh the evidence for each method, then learn the chosen one's rules."""

from lvqfro.errors import CheckFailed
from lvqfro.pipeline.job import Job
from lvqfro.settings import Settings
from lvqfro.synthesis.learning import Model, learn
from lvqfro.synthesis.records import RULES_SCHEMA, rule_batches
from lvqfro.table.parquet import write_parquet
from lvqfro.tasks.normalize import Profiled
from lvqfro.versions.manifest import Evidence


class Learned:
    def __init__(
        self, profiled: Profiled, settings: Settings, evidence: Evidence | None, model: Model
    ) -> None:
        self.profiled, self.evidence, self.model = profiled, evidence, model
        self.settings = settings  # with the chosen method


def learn_rules(job: Job, profiled: Profiled) -> Learned:
    settings, evidence = job.settings, None
    if settings.evaluate:
        from lvqfro.evaluation.evidence import chosen_settings, weigh_evidence

        job.progress.message("cross-validating")
        previous = job.previous.manifest.evidence if job.previous else None
        table = profiled.ingested.table
        evidence = weigh_evidence(table, profiled.normalized, settings, previous, job.map)
        if evidence.outcome == "worse" and not settings.allow_worse:
            raise CheckFailed(
                f"Nothing was published. {evidence.verdict} To publish it all the same, "
                "run with --allow-worse (the setting allow_worse)."
            )
        settings = chosen_settings(evidence, settings)
    model = learn(profiled.normalized, settings)
    write_parquet(job.run.folder / "rules.parquet", RULES_SCHEMA, rule_batches(model))
    return Learned(profiled, settings, evidence, model)
