"""Files in S3 and in servers that speak its protocol, through obstore."""

import io
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from typing import Any, BinaryIO, Self, TypeVar, cast

from lvqfro.errors import InputError, TransientError, import_extra
from lvqfro.storage.base import FileInfo, Location, Secrets

obstore = import_extra("obstore", "s3")

Result = TypeVar("Result")

READ_AHEAD_BYTES = 1 << 20
UPLOAD_MEMORY_BYTES = 16 << 20  # a larger file waits on disk for its upload
# Short, because the flow retries whole stages as well.
RETRIES = {"max_retries": 5, "retry_timeout": timedelta(seconds=60)}

# obstore's names for the variables that secrets may hold besides the keys.
OPTIONS = {
    "AWS_DEFAULT_REGION": "region",
    "AWS_REGION": "region",
    "AWS_ENDPOINT": "endpoint",
    "AWS_ENDPOINT_URL": "endpoint",
    "AWS_ENDPOINT_URL_S3": "endpoint",
    "AWS_SKIP_SIGNATURE": "skip_signature",
}
# Without any of these, obstore asks the machine's metadata service for a role.
CREDENTIAL_SOURCES = {
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_SKIP_SIGNATURE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
}
SET_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in the environment or a secret block."
CHECK_SETTINGS = "Check the address, AWS_REGION and AWS_ENDPOINT_URL."


@dataclass(frozen=True)
class BucketLocation(Location):
    """A pickled one carries its secrets, but reads the environment of the process that uses it."""

    bucket: str
    key: str
    secrets: Secrets = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def parse(cls, text: str, secrets: Secrets) -> Self:
        bucket, _, key = text.removeprefix("s3://").partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket):
            # The address is not repeated: it may be s3://key:secret@bucket.
            raise InputError(f"Write an S3 address as s3://bucket/key, with no keys. {SET_KEYS}")
        return cls(bucket, "", _aws_variables(secrets)) / key

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return replace(self, key="/".join(filter(None, f"{self.key}/{name}".split("/"))))

    def open(self) -> BinaryIO:
        return io.BufferedReader(_RangeReader(self, self._size()), READ_AHEAD_BYTES)

    def read_bytes(self) -> bytes:
        return self._request(lambda store: bytes(store.get(self.key).bytes()))

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        # Nothing is sent until the block ends well, so a failure leaves no unfinished upload.
        with tempfile.SpooledTemporaryFile(UPLOAD_MEMORY_BYTES) as file:
            yield cast(BinaryIO, file)
            file.seek(0)
            self._request(lambda store: store.put(self.key, file, max_concurrency=4))

    def write_if_absent(self, content: bytes) -> bool:
        try:
            self._request(lambda store: store.put(self.key, content, mode="create"))
        except FileExistsError:
            return False
        return True

    def is_file(self) -> bool:
        try:
            self._size()
        except FileNotFoundError:
            return False
        return True

    def files(self) -> list[FileInfo]:
        prefix = f"{self.key}/" if self.key else ""
        return sorted(
            FileInfo(item["path"][len(prefix) :], item["size"], item["last_modified"].timestamp())
            for item in self._request(lambda store: store.list(self.key or None).collect())
            if item["path"].startswith(prefix)  # not the marker that a console makes for a folder
        )

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            self._request(lambda store: store.delete(self.key))

    def delete_tree(self) -> None:
        if keys := [(self / file.path).key for file in self.files()]:
            self._request(lambda store: store.delete(keys))

    def _size(self) -> int:
        if not self.key:
            raise FileNotFoundError(f"{self} is a bucket, not a file.")
        return int(self._request(lambda store: store.head(self.key))["size"])

    def _request(self, action: Callable[[Any], Result]) -> Result:
        environment = tuple(_aws_variables(os.environ).items())
        try:
            return action(_connect(self.bucket, tuple(self.secrets.items()), environment))
        except InputError:
            raise
        except (obstore.exceptions.BaseError, OSError, ValueError) as error:
            explained = self._explain(error)
        # Raised out here, to chain nothing: S3's answers repeat the key's id and session token.
        raise explained

    def _explain(self, error: Exception) -> Exception:
        kinds, text = obstore.exceptions, str(error)
        code = re.search(r"<Code>(\w+)</Code>", text)
        status = re.search(r"status code: (\d{3})", text)
        answer = code[1] if code else status[1] if status else ""
        if answer == "NoSuchBucket":
            return InputError(f"There is no bucket {self.bucket!r}. {CHECK_SETTINGS}")
        if isinstance(error, FileNotFoundError):
            return FileNotFoundError(f"There is no file {self}.")
        if isinstance(error, kinds.AlreadyExistsError):
            return FileExistsError(f"{self} exists already.")
        if status and status[1] in ("401", "403"):
            return InputError(f"S3 denied access to {self} ({answer}). {SET_KEYS}")
        if "BadScheme" in text:
            return InputError("The S3 endpoint is not https. To allow it, set AWS_ALLOW_HTTP=true.")
        if "redirect" in text.lower():
            return InputError(f"{self} is in another region. Set AWS_REGION to the bucket's.")
        transient = answer in ("408", "429", "RequestTimeout") or (status and status[1] >= "500")
        if transient or (not status and "HTTP error" in text):
            return TransientError(f"S3 failed on {self} ({answer or 'no answer'}). Try again.")
        return InputError(
            f"Cannot use {self} ({answer or 'not a valid request'}). {CHECK_SETTINGS}"
        )


class _RangeReader(io.RawIOBase):
    def __init__(self, location: BucketLocation, size: int) -> None:
        self.location, self.size, self.position = location, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}[whence]
        self.position = max(0, origin + offset)
        return self.position

    def readinto(self, buffer: Any) -> int:
        content = self._fetch(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._fetch(self.size)  # the inherited one would ask for 8 kB at a time

    def _fetch(self, length: int) -> bytes:
        key, start, end = self.location.key, self.position, min(self.position + length, self.size)
        if end <= start:
            return b""
        content = self.location._request(lambda store: store.get_range(key, start=start, end=end))
        self.position = end
        return bytes(content)


def _aws_variables(values: Secrets) -> dict[str, str]:
    # A pasted key often ends in a line break.
    stripped = {name: value.strip() for name, value in values.items() if name.startswith("AWS_")}
    return {name: value for name, value in stripped.items() if value}


@lru_cache(maxsize=16)
def _connect(
    bucket: str, secrets: tuple[tuple[str, str], ...], environment: tuple[tuple[str, str], ...]
) -> Any:
    """A client with its pool of connections. It reads further AWS_* variables by itself."""
    variables = dict(environment + secrets)
    # Keys come as a set: the environment's session token does not go with a block's key.
    keys = dict(secrets) if "AWS_ACCESS_KEY_ID" in dict(secrets) else variables
    no_role = variables.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    half = ("AWS_ACCESS_KEY_ID" in keys) != ("AWS_SECRET_ACCESS_KEY" in keys)
    if half or (no_role and not CREDENTIAL_SOURCES & variables.keys()):
        raise InputError(f"There are no credentials for s3://{bucket}. {SET_KEYS}")

    def credentials() -> dict[str, str | None]:
        return {
            "access_key_id": keys["AWS_ACCESS_KEY_ID"],
            "secret_access_key": keys["AWS_SECRET_ACCESS_KEY"],
            "token": keys.get("AWS_SESSION_TOKEN"),
            "expires_at": None,
        }

    config = {
        option: values[name]
        for values in (dict(environment), dict(secrets))
        for name, option in OPTIONS.items()
        if name in values
    }
    if not re.fullmatch(r"https?://[^\s@]+", config.get("endpoint", "https://default")):
        raise InputError("Write AWS_ENDPOINT_URL as https://host or https://host:port.")
    if "endpoint" in config:
        config["aws_endpoint_url_s3"] = config["endpoint"]  # it would outrank a secret's endpoint
    return obstore.store.S3Store(
        bucket,
        config=config,
        client_options={"allow_http": variables.get("AWS_ALLOW_HTTP", "false"), "timeout": "5m"},
        retry_config=RETRIES,
        credential_provider=credentials if "AWS_ACCESS_KEY_ID" in keys else None,
    )
