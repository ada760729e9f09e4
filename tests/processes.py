"""Processes that fork from one which has done the slow imports."""

import multiprocessing

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "lvqfro.cli.run",
        "lvqfro.synthesis.rules.joint",
        "lvqfro.report.history",
        "lvqfro.storage.buckets",
        "lvqfro.tasks.direct",
        "lvqfro.tasks.publish",
        "lvqfro.tasks.survey",
        "lvqfro.tasks.validate",
        "tests.versions.writer",
    ]
)
