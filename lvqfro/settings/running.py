"""When a run publishes, and what it runs on."""

from pydantic import Field

from lvqfro.settings.base import Section


class RunSettings(Section):
    force: bool = Field(
        False, description="Publish even if nothing changed since the last version."
    )
    accept_source_change: bool = Field(
        False, description="Publish even if the source lost a column, a class or half of its rows."
    )
    source_suite: str = Field(
        "", description="A Great Expectations suite (JSON file) that the source must pass."
    )
    output_suite: str = Field(
        "", description="A Great Expectations suite (JSON file) that the balanced table must pass."
    )
    keep_versions: int = Field(
        0, ge=0, description="After publishing, prune all but this many versions. 0 keeps all."
    )
    secret_block: str = Field(
        "",
        description="A Prefect Secret block that maps environment variable names to credentials.",
    )
    pages_url: str = Field(
        "",
        description="Where a web server shows the output folder, for links from the Prefect UI, "
        "such as https://files.example.com/churn. lvqfro serve needs none.",
    )
    n_jobs: int = Field(-1, description="Threads to use. -1 means every core.")
    dask_scheduler: str = Field(
        "", description="Address of a Dask scheduler whose workers will process the blocks."
    )
