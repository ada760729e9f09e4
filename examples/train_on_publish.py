"""Train whenever a version of one table is published. Beside `lvqfro serve examples/jobs.yaml`:

export PREFECT_API_URL=http://127.0.0.1:4200/api
export PREFECT_API_AUTH_STRING=$(cat ~/.prefect/lvqfro-login)
python examples/train_on_publish.py
"""

import os

os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")  # no telemetry

from prefect import flow
from prefect.events import DeploymentEventTrigger
from training import train_and_score

on_publish = DeploymentEventTrigger(
    expect={"lvqfro.version.published"},
    match={"prefect.resource.name": "hypothyroid"},
    # The event's own version, as another may be the latest by the time that this runs.
    parameters={"output": "{{ event.payload.output }}", "version": "{{ event.payload.version }}"},
)


@flow(log_prints=True)
def train(output: str, version: int) -> None:
    score = train_and_score(output, version)
    print(f"Version {version}: average precision {score:.3f} on the holdout")


if __name__ == "__main__":
    train.serve(name="on-publish", triggers=[on_publish])
