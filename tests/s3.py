"""An S3 server on 127.0.0.1, and a fresh bucket for each test.

It is moto, unless LVQFRO_TEST_S3 holds the address of a real one that accepts KEYS.
"""

import os
import socket
import subprocess
import sys
import time
import uuid

import pytest

KEYS = {"AWS_ACCESS_KEY_ID": "test-key-id", "AWS_SECRET_ACCESS_KEY": "test-secret-key"}

# S3 makes a conditional write atomic. Moto checks and then writes, so it gets a single thread.
SERVE = """
import sys
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple
app = DomainDispatcherApplication(create_backend_app)
run_simple("127.0.0.1", int(sys.argv[1]), app, threaded=False)
"""


@pytest.fixture(scope="session")
def s3_endpoint():
    if real := os.environ.get("LVQFRO_TEST_S3"):
        yield real
        return
    pytest.importorskip("moto", reason="the S3 tests need moto[server]")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVE, str(port)], **quiet) as server:
        try:
            while True:
                assert server.poll() is None, "moto did not start"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def s3_client(s3_endpoint):
    """For setting up buckets as other programs do."""
    import boto3

    keys = {name.lower(): value for name, value in KEYS.items()}
    return boto3.Session(**keys).client("s3", endpoint_url=s3_endpoint, region_name="us-east-1")


@pytest.fixture
def s3(s3_endpoint, s3_client, monkeypatch):
    """The address of an empty bucket. The environment holds all that is needed to reach it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = KEYS | {
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    bucket = f"bucket-{uuid.uuid4().hex[:12]}"
    s3_client.create_bucket(Bucket=bucket)
    return f"s3://{bucket}"


@pytest.fixture(params=["local", "s3"])
def output(request, tmp_path):
    """The address of a folder that does not exist yet: on local disk, then in a bucket."""
    if request.param == "local":
        return str(tmp_path / "out")
    return request.getfixturevalue("s3") + "/out"
