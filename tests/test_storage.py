import io
import pickle
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pyarrow as pa
import pytest

from lvqfro.errors import InputError, TransientError
from lvqfro.sources.listing import find_files
from lvqfro.storage import locate
from lvqfro.table.parquet import parquet_table, write_parquet
from tests.s3 import KEYS


def whole_story(error):
    return f"{error!r} {whole_story(error.__cause__ or error.__context__)}" if error else ""


@contextmanager
def served(handler):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def names(folder):
    return [file.path for file in folder.files()]


@pytest.mark.parametrize("size", [0, 10, 17 << 20])
def test_a_file_reads_back_whole_and_in_pieces(output, size):
    content = (bytes(range(251)) * (size // 251 + 1))[:size]
    location = locate(output) / "a/b.bin"
    location.write_bytes(content)
    assert location.read_bytes() == content
    with location.open() as file:
        assert file.seek(0, io.SEEK_END) == size
        file.seek(size // 2)
        assert file.read(3) == content[size // 2 :][:3]
        assert file.read() == content[size // 2 + 3 :]
        assert file.read(1) == b""


def test_parquet_goes_through_a_pickled_location(output):
    table = pa.table({"id": [2**60 + 1, None]})
    location = pickle.loads(pickle.dumps(locate(output) / "t.parquet"))
    write_parquet(location, table.schema, [table])
    assert parquet_table([location]).to_arrow() == table


def test_a_failed_write_leaves_nothing(output):
    with pytest.raises(KeyboardInterrupt), (locate(output) / "a").create() as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert names(locate(output)) == []


def test_only_the_first_writer_creates_a_file(output):
    location = locate(output) / "a"
    assert location.write_if_absent(b"first")
    assert not location.write_if_absent(b"second")
    assert location.read_bytes() == b"first"
    assert names(locate(output)) == ["a"]


def test_a_missing_file(output):
    location = locate(output) / "missing"
    assert not location.is_file()
    location.delete()
    location.delete_tree()
    for read in (location.open, location.read_bytes):
        with pytest.raises(FileNotFoundError):
            read()


def test_listing_and_deleting_stop_at_the_folder(output):
    root = locate(output)
    odd = "a/city=Z%C3%BCrich/ü #1 [x]+?.csv"
    for name in ("ab/c", odd, "a/b"):
        (root / name).write_bytes(name.encode())
    assert names(root) == ["a/b", odd, "ab/c"]
    assert (root / odd).read_bytes() == odd.encode()
    assert not (root / "a").is_file()
    (root / "a").delete_tree()
    assert names(root) == ["ab/c"]


def test_other_schemes_are_refused_without_repeating_them():
    with pytest.raises(InputError, match="ftp://") as caught:
        locate("ftp://user:hunter2@host/x")
    assert "hunter2" not in str(caught.value)


def test_the_root_of_a_bucket_is_a_folder(s3):
    root = locate(s3 + "/")
    (root / "a").write_bytes(b"")
    assert (str(root), names(root), root.is_file()) == (s3, ["a"], False)


def test_keys_in_an_address_are_refused_without_repeating_them(s3):
    with pytest.raises(InputError, match="s3://bucket/key") as caught:
        locate("s3://id:hunter2/x@bucket/key")
    assert "hunter2" not in str(caught.value)


def test_secrets_stand_in_for_the_environment(s3, s3_endpoint, monkeypatch):
    for name in (*KEYS, "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="no credentials"):
        locate(s3).files()
    monkeypatch.setenv("AWS_ALLOW_HTTP", "false")
    with pytest.raises(InputError, match="AWS_ALLOW_HTTP"):
        locate(s3, KEYS).files()
    location = locate(s3, KEYS | {"AWS_ALLOW_HTTP": "true", "PGPASSWORD": "hunter2"}) / "a"
    pickle.loads(pickle.dumps(location)).write_bytes(b"x")
    assert location.read_bytes() == b"x"
    assert KEYS["AWS_SECRET_ACCESS_KEY"] not in f"{location} {location!r}"
    assert b"hunter2" not in pickle.dumps(location)


def test_a_missing_bucket_is_named(s3):
    root = locate(s3 + "-missing/out")
    for action in (root.files, lambda: (root / "a").write_bytes(b"")):
        with pytest.raises(InputError, match="no bucket"):
            action()


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setattr("lvqfro.storage.buckets.ATTEMPTS", 1)


def test_a_server_that_is_down_is_worth_a_retry(s3, no_retries):
    with socket.socket() as reserved:  # bound but not listening, so connections are refused
        reserved.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(TransientError, match="no answer"):
            locate(s3, {"AWS_ENDPOINT_URL": endpoint}).files()


@pytest.mark.parametrize(
    ("status", "code", "kind", "words"),
    [
        (403, "SignatureDoesNotMatch", InputError, "denied access"),
        (400, "ExpiredToken", InputError, "session token.*has expired"),
        (301, "PermanentRedirect", InputError, "another region"),
        (503, "SlowDown", TransientError, "SlowDown|503"),
    ],
)
def test_refusals_are_explained_without_secrets(s3, no_retries, status, code, kind, words):
    class Refuse(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.end_headers()

        def do_GET(self):
            # As S3 does, the answer repeats the request's headers.
            body = f"<Error><Code>{code}</Code>{self.headers}</Error>".encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with served(Refuse) as endpoint:
        root = locate(s3, KEYS | {"AWS_ENDPOINT_URL": endpoint, "AWS_SESSION_TOKEN": "hunter2"})
        for action in (root.files, (root / "a").read_bytes, (root / "a").is_file):
            with pytest.raises(kind, match=words) as caught:
                action()
            assert "hunter2" not in whole_story(caught.value)


def test_a_policy_on_a_prefix_is_enough(s3, s3_endpoint):
    class Policy(BaseHTTPRequestHandler):
        """Passes on what lies below team/, and denies a missing file as S3 then may."""

        def do_GET(self):
            url = urlsplit(self.path)
            key = parse_qs(url.query).get("prefix", [url.path.split("/", 2)[-1]])[0]
            answer = httpx.request(
                self.command, s3_endpoint + self.path, headers=dict(self.headers), trust_env=False
            )
            if not key.startswith("team/") or answer.status_code == 404:
                answer = httpx.Response(403, content=b"<Error><Code>AccessDenied</Code></Error>")
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.content if self.command == "GET" else b"")

        do_HEAD = do_GET

    for name in ("team/a.csv", "other/a.csv"):
        (locate(s3) / name).write_bytes(b"x,y\n1,a\n")
    with served(Policy) as endpoint:
        secrets = {"AWS_ENDPOINT_URL": endpoint}
        for address in ("team", "team/*.csv", "team/a.csv"):
            (file,) = find_files(f"{s3}/{address}", secrets, [".csv"])
            assert file.location.read_bytes() == b"x,y\n1,a\n"
        with pytest.raises(FileNotFoundError):
            locate(f"{s3}/team/missing", secrets).read_bytes()
        with pytest.raises(InputError, match="denied access"):
            find_files(f"{s3}/other/a.csv", secrets, [".csv"])


def test_a_file_too_large_for_10000_small_parts_gets_larger_ones(s3, s3_client, monkeypatch):
    # With S3's limit lowered to 2 parts, 17 MB stand for 100 GB.
    monkeypatch.setattr(
        "s3transfer.utils.ChunksizeAdjuster.__init__.__defaults__", (5 << 30, 5 << 20, 2)
    )
    (locate(s3) / "a").write_bytes(bytes(17 << 20))
    stored = s3_client.head_object(Bucket=s3.removeprefix("s3://"), Key="a")
    assert (stored["ContentLength"], stored["ETag"][-3:]) == (17 << 20, '-2"')
