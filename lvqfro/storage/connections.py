"""How to reach S3: the user's keys, profile and endpoint, as boto3 resolves them."""

import base64
import hashlib
import io
import os
import re
from functools import lru_cache
from typing import Any, NamedTuple

from lvqfro.errors import InputError, import_extra
from lvqfro.storage.base import Secrets

boto3 = import_extra("boto3.session", "s3")
botocore = import_extra("botocore", "s3")

Variables = tuple[tuple[str, str], ...]

ATTEMPTS = 5  # few, because the flow retries whole stages as well
CONNECT_SECONDS = 10
READ_SECONDS = 300
HASHED_BYTES = 1 << 20  # at once
KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# Of two variables for one option, the later one wins.
OPTIONS = {
    "AWS_DEFAULT_REGION": "region",
    "AWS_REGION": "region",
    "AWS_ENDPOINT": "endpoint_url",
    "AWS_ENDPOINT_URL": "endpoint_url",
    "AWS_ENDPOINT_URL_S3": "endpoint_url",
    "AWS_ALLOW_HTTP": "allow_http",
    "AWS_SKIP_SIGNATURE": "skip_signature",
}
# Each variable that names a file of boto3's, with its default.
FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
TRUE = ("true", "1", "yes", "on")
SET_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in the environment or a secret block."


class Connection(NamedTuple):
    client: Any
    credentials: Any  # boto3's, which renew themselves; None for a public bucket

    def for_other_clients(self) -> dict[str, str]:
        """The same keys, region and endpoint, in the words of Rust's object_store."""
        region = self.client.meta.region_name.replace("aws-global", "us-east-1")
        endpoint = self.client.meta.endpoint_url
        options = {"aws_region": region}
        is_amazon = re.fullmatch(r"https://s3(\.[\w-]+)?\.amazonaws\.com", endpoint)
        if not is_amazon:
            options |= {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
        if self.credentials is None:
            return options | {"aws_skip_signature": "true"}
        keys = self.credentials.get_frozen_credentials()
        # Even without a token we name one, or the environment's would be added to these keys.
        return options | {
            "aws_access_key_id": keys.access_key,
            "aws_secret_access_key": keys.secret_key,
            "aws_session_token": keys.token or "",
        }


def aws_variables(values: Secrets) -> Variables:
    # A pasted key often ends in a line break.
    stripped = ((name, values[name].strip()) for name in values if name.startswith("AWS_"))
    return tuple((name, value) for name, value in stripped if value)


def connect(secrets: Secrets) -> Connection:
    """A connection is kept until something changes that boto3 read when it made it."""
    paths = (os.path.expanduser(os.environ.get(name, path)) for name, path in FILES.items())
    files = tuple((path, os.stat(path).st_ctime_ns) for path in paths if os.path.isfile(path))
    # A forked process must not share its parent's sockets.
    return _connect(aws_variables(secrets), aws_variables(os.environ), files, os.getpid())


@lru_cache(maxsize=16)
def _connect(secrets: Variables, environment: Variables, files: object, process: int) -> Connection:
    """`files` and `process` are only keys of the cache."""
    options = _options(dict(secrets), dict(environment))
    _check_options(options)
    anonymous = options.get("skip_signature", "").lower() in TRUE
    config = botocore.config.Config(
        signature_version=botocore.UNSIGNED if anonymous else None,
        retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        # Not every server that speaks S3 knows the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    keys = {name: value for name, value in options.items() if name.upper() in KEYS}
    session = boto3.Session(profile_name=options.get("profile"), **keys)
    client = session.client(
        "s3",
        region_name=options.get("region"),
        endpoint_url=options.get("endpoint_url"),
        config=config,
    )
    for operation in ("PutObject", "UploadPart"):
        client.meta.events.register(f"before-call.s3.{operation}", _add_md5)
    credentials = None if anonymous else session.get_credentials()
    if credentials is None and not anonymous:
        raise botocore.exceptions.NoCredentialsError
    return Connection(client, credentials)


def _options(secrets: dict[str, str], environment: dict[str, str]) -> dict[str, str]:
    """The connection's keys, profile and other options. A secret outranks the environment."""
    # Keys come as a set: the environment's do not go with a block's key or profile.
    if "AWS_ACCESS_KEY_ID" in secrets or "AWS_PROFILE" in secrets:
        keys = secrets
    else:
        keys = environment | secrets
    options = {name.lower(): keys[name] for name in KEYS if name in keys}
    if "aws_access_key_id" not in options:
        options.pop("aws_session_token", None)
    if "AWS_PROFILE" in secrets:
        options["profile"] = secrets["AWS_PROFILE"]
    for values in (environment, secrets):
        options |= {option: values[name] for name, option in OPTIONS.items() if name in values}
    return options


def _check_options(options: dict[str, str]) -> None:
    if ("aws_access_key_id" in options) != ("aws_secret_access_key" in options):
        raise InputError(
            f"There are no credentials for S3, as one of two keys is missing. {SET_KEYS}"
        )
    endpoint = options.get("endpoint_url", "https://default")
    if not re.fullmatch(r"https?://[^\s@]+", endpoint):
        raise InputError("Write AWS_ENDPOINT_URL as https://host or https://host:port.")
    if endpoint.startswith("http:") and options.get("allow_http", "").lower() not in TRUE:
        raise InputError("The S3 endpoint is not https. To allow it, set AWS_ALLOW_HTTP=true.")


def _add_md5(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    """Object Lock demands a checksum of each upload, and this is the one that all servers know."""
    if context.get("endpoint_properties", {}).get("backend") == "S3Express":
        return  # directory buckets refuse it, and have no Object Lock
    body = params["body"]
    file = io.BytesIO(body) if isinstance(body, bytes) else body
    start = file.tell()
    digest = hashlib.md5(usedforsecurity=False)
    while block := file.read(HASHED_BYTES):
        digest.update(block)
    file.seek(start)
    params["headers"]["Content-MD5"] = base64.b64encode(digest.digest()).decode()
