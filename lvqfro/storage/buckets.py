"""Files in S3 and in servers that speak its protocol, through boto3."""

import io
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, BinaryIO, Self, TypeVar, cast

from lvqfro.errors import InputError, TransientError, import_extra
from lvqfro.storage.base import FileInfo, Location, Secrets
from lvqfro.storage.connections import SET_KEYS, aws_variables, botocore, connect

transfer = import_extra("boto3.s3.transfer", "s3")

Result = TypeVar("Result")

READ_AHEAD_BYTES = 1 << 20
UPLOAD_MEMORY_BYTES = 16 << 20  # a larger file waits on disk, and is uploaded in parts
UPLOAD_THREADS = 4

FOLDER_MARKERS = ("/", "_$folder$")  # a console and Hadoop end the key of a folder with these
TRANSIENT = ("RequestTimeout", "ConditionalRequestConflict")
EXPIRED = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired")
CHECK_SETTINGS = "Check the address, AWS_REGION and AWS_ENDPOINT_URL."


@dataclass(frozen=True)
class BucketLocation(Location):
    """A file or folder in a bucket.

    A pickled one carries its secrets, but reads the environment of the process that uses it.
    """

    bucket: str
    key: str
    secrets: Secrets = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def parse(cls, text: str, secrets: Secrets) -> Self:
        bucket, _, key = text.removeprefix("s3://").partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket):
            # The address is not repeated: it may be s3://key:secret@bucket.
            raise InputError(f"Write an S3 address as s3://bucket/key, with no keys. {SET_KEYS}")
        key = "/".join(part for part in key.split("/") if part)
        return cls(bucket, key, dict(aws_variables(secrets)))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=(self._prefix + name).rstrip("/"))

    @property
    def _prefix(self) -> str:
        return f"{self.key}/" if self.key else ""

    @property
    def _bucket_and_key(self) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.key}

    def open(self) -> BinaryIO:
        return io.BufferedReader(_RangeReader(self._get, self.info().size), READ_AHEAD_BYTES)

    def read_bytes(self) -> bytes:
        return self._get()

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        # Nothing is sent until the block ends well, so a failure leaves no unfinished upload.
        with tempfile.SpooledTemporaryFile(UPLOAD_MEMORY_BYTES) as file:
            yield cast(BinaryIO, file)
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            if size > UPLOAD_MEMORY_BYTES:
                # boto3 enlarges the parts where S3's 10,000 would not do.
                config = transfer.TransferConfig(max_concurrency=UPLOAD_THREADS)
                self._request(
                    lambda s3: s3.upload_fileobj(file, **self._bucket_and_key, Config=config)
                )
            else:
                self._request(lambda s3: s3.put_object(**self._bucket_and_key, Body=file.read()))

    def write_if_absent(self, content: bytes) -> bool:
        try:
            self._request(
                lambda s3: s3.put_object(**self._bucket_and_key, Body=content, IfNoneMatch="*")
            )
        except FileExistsError:
            return False
        return True

    def info(self) -> FileInfo:
        if not self.key:
            raise FileNotFoundError(f"{self} is a bucket, not a file.")
        try:
            head = self._request(lambda s3: s3.head_object(**self._bucket_and_key))
        except InputError:
            self._confirm_presence()
            raise
        return _info("", head["ContentLength"], head)

    def is_file(self) -> bool:
        try:
            self.info()
        except FileNotFoundError:
            return False
        return True

    def files(self, follows: Callable[[str], bool] = lambda link: False) -> list[FileInfo]:
        files = []
        for item in self._list(self._prefix):
            if not item["Key"].endswith(FOLDER_MARKERS):
                path = item["Key"].removeprefix(self._prefix)
                files.append(_info(path, item["Size"], item))
        return sorted(files)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            self._request(lambda s3: s3.delete_object(**self._bucket_and_key))

    def delete_tree(self) -> None:
        # Files go one by one, as servers disagree on the checksum that a request for many needs.
        for item in self._list(self._prefix):
            replace(self, key=item["Key"]).delete()

    def client_options(self) -> dict[str, str]:
        return self._request(lambda _: connect(self.secrets).for_other_clients())

    def _get(self, **options: str) -> bytes:
        def download(s3: Any) -> bytes:
            response = s3.get_object(**self._bucket_and_key, **options)
            return bytes(response["Body"].read())

        try:
            return self._request(download)
        except InputError:
            self._confirm_presence()
            raise

    def _list(self, prefix: str, **paging: int) -> list[dict[str, Any]]:
        def items(s3: Any) -> list[dict[str, Any]]:
            pages = s3.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=prefix, PaginationConfig=paging
            )
            return [item for page in pages for item in page.get("Contents", [])]

        return self._request(items)

    def _confirm_presence(self) -> None:
        """After a refusal: raises FileNotFoundError if there is no such file, or a better error.

        Under a policy on `prefix/*`, S3 denies the name `prefix`, and may deny a missing file.
        And a refused HEAD request comes without its reason, which a listing gives.
        """
        for prefix in (self.key, self._prefix):
            try:
                first = self._list(prefix, MaxItems=1, PageSize=1)
            except InputError as error:
                refusal = error
                continue
            if first and first[0]["Key"] == self.key:
                return
            if first or prefix == self.key:
                raise FileNotFoundError(f"There is no file {self}.") from None
            return
        raise refusal from None

    def _request(self, action: Callable[[Any], Result]) -> Result:
        """Calls `action` with the client, and turns boto3's errors into ours."""
        errors = botocore.exceptions
        try:
            return action(connect(self.secrets).client)
        except errors.ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            explained = self._explain(code, status)
        except (errors.ConnectionError, errors.HTTPClientError, errors.IncompleteReadError):
            explained = TransientError(f"S3 failed on {self} (no answer). Try again.")
        except (errors.NoCredentialsError, errors.PartialCredentialsError):
            explained = InputError(f"There are no credentials for {self}. {SET_KEYS}")
        except errors.ProfileNotFound as error:
            explained = InputError(f"Cannot use {self}. {error}. Correct AWS_PROFILE.")
        except RecursionError:  # how boto3 ends a redirect that names no region
            explained = self._explain("", HTTPStatus.MOVED_PERMANENTLY)
        except errors.BotoCoreError as error:
            explained = InputError(f"Cannot use {self} ({type(error).__name__}). {CHECK_SETTINGS}")
        # Raising out here chains no error, as S3's answers repeat the key's id and session token.
        raise explained

    def _explain(self, code: str, status: int) -> Exception:
        if code == "NoSuchBucket":
            return InputError(f"There is no bucket {self.bucket!r}. {CHECK_SETTINGS}")
        if status == HTTPStatus.NOT_FOUND:
            return FileNotFoundError(f"There is no file {self}.")
        if status == HTTPStatus.PRECONDITION_FAILED:
            return FileExistsError(f"{self} exists already.")
        if code in EXPIRED:
            return InputError(
                f"The session token for {self} has expired or is not valid ({code}). "
                "Renew the keys and AWS_SESSION_TOKEN."
            )
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return InputError(f"S3 denied access to {self} ({code}). {SET_KEYS}")
        if status in (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.TEMPORARY_REDIRECT):
            return InputError(f"{self} is in another region. Set AWS_REGION to the bucket's.")
        is_busy = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        is_server_error = status >= HTTPStatus.INTERNAL_SERVER_ERROR
        is_failing = is_server_error and status != HTTPStatus.NOT_IMPLEMENTED
        if code in TRANSIENT or is_busy or is_failing:
            return TransientError(f"S3 failed on {self} ({code}). Try again.")
        return InputError(f"Cannot use {self} ({code}). {CHECK_SETTINGS}")


class _RangeReader(io.RawIOBase):
    """A seekable file that asks S3 for each range of bytes as it is read."""

    def __init__(self, get: Callable[..., bytes], size: int) -> None:
        self.get = get
        self.size = size
        self.position = 0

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
        start = self.position
        end = min(self.position + length, self.size)
        if end <= start:
            return b""
        content = self.get(Range=f"bytes={start}-{end - 1}")
        self.position += len(content)
        return content


def _info(path: str, size: int, item: dict[str, Any]) -> FileInfo:
    return FileInfo(path, size, item["LastModified"].timestamp(), item["ETag"].strip('"'))
