"""When a run publishes, and what it runs on."""

from pydantic import Field

from lvqfro.settings.base import Section

# These may follow a column's name in `ignore_checks`.
_COLUMN_CHECKS = ("nulls", "constant", "larger", "smaller", "type", "lost", "leak")
_TARGET_CHECKS = ("classes", "scarce", "swapped", "shuffled")
CHECKS = _COLUMN_CHECKS + _TARGET_CHECKS


class RunSettings(Section):
    force: bool = Field(
        False, description="Publish even if nothing changed since the last version."
    )
    accept_source_change: bool = Field(
        False,
        description="Publish although a check of the source stopped the run, because the change "
        "is intended. Use it for one run, never in a schedule.",
    )
    ignore_checks: list[str] = Field(
        [],
        description="Columns whose changes never stop a run, such as wind_gust, or single checks "
        "of them, such as wind_gust:nulls. A stop prints what to add here.",
    )
    source_suite: str = Field(
        "",
        description="A Great Expectations suite that the source must pass, "
        "such as /data/suites/orders.json.",
    )
    output_suite: str = Field(
        "",
        description="A Great Expectations suite that the balanced table must pass, "
        "such as /data/suites/orders.json.",
    )
    keep_versions: int = Field(
        0,
        ge=0,
        description="After publishing, delete all but this many of the newest versions, "
        "such as 30. 0 keeps all.",
    )
    secret_block: str = Field(
        "",
        description="The name of a Prefect Secret block that maps environment variable names "
        "to credentials, such as shop.",
    )
    pages_url: str = Field(
        "",
        description="Where a web server shows the output folder, for links from the Prefect UI, "
        "such as https://files.example.com/churn. lvqfro serve needs none.",
    )
    n_jobs: int = Field(-1, description="Threads to use. -1 means every core.")
    dask_scheduler: str = Field(
        "",
        description="The address of a Dask scheduler whose workers will process the blocks, "
        "such as tcp://scheduler:8786.",
    )
