"""The login, and what lies behind it."""

import functools
import os
import re

import httpx
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.settings import temporary_settings

from lvqfro.errors import InputError
from lvqfro.flows import rebalance
from lvqfro.flows.serve.login import login_file, read_login
from lvqfro.flows.serve.server import configured_server
from tests.flows.helpers import QUICK, all_records, artifact_of, start, ui_of, write_jobs


def test_the_generated_login_is_private_and_lasts(tmp_path):
    with temporary_settings({"home": tmp_path / "other"}):
        other = read_login()
    with temporary_settings({"home": tmp_path / "home"}):
        assert read_login() == read_login() != other
        file = login_file()
        assert [path.stat().st_mode & 0o777 for path in (file, file.parent)] == [0o600, 0o700]
        file.write_text("lvqfro:")
        with pytest.raises(InputError, match="must hold user:password"):
            read_login()
        file.chmod(0o644)
        with pytest.raises(InputError, match="Other users have access"):
            read_login()
        with temporary_settings({"server.api.auth_string": "ann:her own"}):
            assert (read_login(), login_file()) == ("ann:her own", None)


def test_a_wrong_login_gets_the_remedy(prefect_api):
    with (
        temporary_settings({"api.auth_string": "lvqfro:wrong"}),
        pytest.raises(InputError, match="Set PREFECT_API_AUTH_STRING"),
    ):
        configured_server()


def test_only_the_pages_are_served_and_only_with_the_login(prefect_api, table, tmp_path):
    result = rebalance(table, "label", tmp_path / "out", QUICK)
    summary = artifact_of(prefect_api, result.manifest.prefect_run_id)["data"]
    report = ui_of(prefect_api) + re.search(r"\[Report\]\((.*?)\)", summary)[1]
    login = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
    get = httpx.Client().get
    with open(result.report, "rb") as file:
        assert get(report, auth=login).content == file.read()
    for wrong in (None, (login[0], "wrong")):
        refused = get(report, auth=wrong)
        assert refused.status_code == 401 and "patients" not in refused.text
    root = report.partition("/runs/")[0]
    (tmp_path / "index.html").write_text("beside the output")
    others = [f"{result.manifest.folder}/{name}" for name in result.manifest.files]
    others.remove(f"{result.manifest.folder}/report.html")
    for path in [*others, "versions/000001.json", "README.md", "%2e%2e/index.html", ""]:
        assert get(f"{root}/{path}", auth=login).status_code == 404
    assert get(f"{root}/runs/pruned/report.html", auth=login).status_code == 404


def test_the_server_stores_no_password_from_a_form(prefect_api, tmp_path):
    start(write_jobs(tmp_path, guarded={}))
    deployment = prefect_api.read_deployment_by_name("rebalance/guarded")
    typed = deployment.parameters | {"source": "postgresql://ann:typed-in-a-form@127.0.0.1/shop"}
    with pytest.raises(httpx.HTTPStatusError, match="without a password, such as env:NAME"):
        prefect_api.create_flow_run_from_deployment(deployment.id, parameters=typed)
    with pytest.raises(httpx.HTTPStatusError, match="without a password"):
        prefect_api.update_deployment(deployment.id, DeploymentUpdate(parameters=typed))
    assert b"typed-in-a-form" not in all_records()


@functools.cache
def form():
    return jsonschema.Draft202012Validator(rebalance.parameters.model_dump_for_openapi())


def accepted(source):
    parameters = {"source": source, "target": "label", "output": "/out"}
    return form().is_valid(parameters)


@given(st.text(st.characters(codec="ascii", min_codepoint=32), min_size=1))
def test_the_form_refuses_any_password(password):
    for shape in [
        "postgresql://ann:{}@db/shop",
        "postgresql+psycopg2://ann@corp:{}@db:5432/shop",
        "postgresql:/ann:{}@db",
        "s3://key:{}@bucket/a.csv",
        "postgresql://db/shop?user=ann&password={}",
        "host=db PASSWORD = {}",
    ]:
        assert not accepted(shape.format(password))


@pytest.mark.parametrize(
    "source",
    [
        "env:SHOP_URL",
        "/data/ann@corp/12:00@noon.csv",
        "/data/password=reset/part.parquet",
        "s3://bucket/at=12:00/ann@corp.csv",
        "postgresql://ann@db:5432/shop",
        "postgresql://ann@[::1]:5432/shop",
        "sqlite:////data/a:b@c.db",
    ],
)
def test_the_form_takes_addresses_without_one(source):
    assert accepted(source)
