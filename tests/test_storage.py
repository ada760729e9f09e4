import base64
import hashlib
import io
import os
import pickle
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pyarrow as pa
import pytest

from lvqfro.errors import InputError, TransientError
from lvqfro.settings import Settings
from lvqfro.sources import open_source
from lvqfro.sources.listing import find_files
from lvqfro.storage import locate
from lvqfro.table.parquet import parquet_table, write_parquet
from lvqfro.versions import Store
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


@contextmanager
def gateway(endpoint, refuses):
    """An S3 server with one more rule: `refuses(request, body)` gives an error code, or nothing."""

    class Gateway(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # which answers "Expect: 100-continue"

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if code := refuses(self, body):
                status = 403 if code == "AccessDenied" else 400
                answer = httpx.Response(status, text=f"<Error><Code>{code}</Code></Error>")
            else:
                headers = {k: v for k, v in self.headers.items() if k != "Expect"}
                answer = client.request(self.command, self.path, headers=headers, content=body)
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                if name not in ("connection", "transfer-encoding", "content-encoding"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else answer.content)

        do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    options = {"base_url": endpoint, "trust_env": False, "timeout": 60}
    with httpx.Client(**options) as client, served(Gateway) as address:
        client.headers.clear()
        yield {"AWS_ENDPOINT_URL": address}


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


def test_a_missing_bucket_is_named(s3, s3_endpoint):
    with pytest.raises(InputError, match="no bucket"):
        locate(s3 + "-missing/out").files()
    # Some servers make the bucket that is written to, so this one is told to refuse.
    with (
        gateway(s3_endpoint, lambda *_: "NoSuchBucket") as secrets,
        pytest.raises(InputError, match="no bucket"),
    ):
        locate(s3 + "-missing/a", secrets).write_bytes(b"")


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setattr("lvqfro.storage.connections.ATTEMPTS", 1)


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
    def outside_team(request, _):
        """It denies a missing file too, as S3 then may."""
        url = urlsplit(request.path)
        key = parse_qs(url.query).get("prefix", [url.path.split("/", 2)[-1]])[0]
        is_missing = not url.query and key != "team/a.csv"
        return "AccessDenied" if is_missing or not key.startswith("team/") else None

    for name in ("team/a.csv", "other/a.csv"):
        (locate(s3) / name).write_bytes(b"x,y\n1,a\n")
    with gateway(s3_endpoint, outside_team) as secrets:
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


def test_a_server_that_demands_md5_is_written_to_and_cleared(s3, s3_endpoint):
    """As MinIO did for deleting many keys, and as Object Lock does for each upload and part."""
    parts = []

    def lacks_md5(request, body):
        parts.extend(re.findall(r"partNumber=(\d+)", request.path))
        right = base64.b64encode(hashlib.md5(body).digest()).decode()
        needs_it = request.command == "PUT" or request.path.endswith("?delete")
        return "MissingContentMD5" if needs_it and request.headers["Content-MD5"] != right else None

    with gateway(s3_endpoint, lacks_md5) as secrets:
        folder, large = locate(s3, secrets) / "staged", os.urandom(17 << 20)
        (folder / "large").write_bytes(large)
        assert (folder / "small").write_if_absent(b"x")
        assert sorted(parts) == ["1", "2", "3"]
        assert (locate(s3) / "staged/large").read_bytes() == large
        folder.delete_tree()
    assert names(locate(s3)) == []


def test_a_bucket_with_object_lock_is_written_to(s3, s3_client):
    bucket = f"{s3.removeprefix('s3://')}-locked"
    s3_client.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    s3_client.put_object_lock_configuration(
        Bucket=bucket, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    file = locate(f"s3://{bucket}/a")
    assert file.write_if_absent(b"x") and file.read_bytes() == b"x"


def test_a_cleanup_that_fails_is_reported(s3, s3_endpoint, monkeypatch):
    def no_deleting(request, _):
        return "AccessDenied" if request.command == "DELETE" else None

    warnings = []
    monkeypatch.setattr("lvqfro.outputs.leases.DEAD_AFTER_SECONDS", -60)
    with gateway(s3_endpoint, no_deleting) as secrets:
        with Store(s3, secrets).start_run(warnings.append) as run:
            (run.scratch / "source.parquet").write_bytes(b"rows")
        with Store(s3, secrets).start_run(warnings.append):  # which finds the first one's files
            pass
    assert [str(run.scratch) in w and "AccessDenied" in w for w in warnings[:2]] == [True, True]


def test_a_local_folder_that_cannot_be_removed_says_so(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    with pytest.raises(OSError, match="link"):  # Python 3.13 gives only the path
        locate(tmp_path / "link").delete_tree()


@pytest.fixture
def signers(s3, s3_endpoint, monkeypatch, tmp_path):
    """With keys only in tmp_path / "credentials": the key id and token of each request."""
    seen = []

    def note(request, _):
        key = re.search("Credential=([^/]+)", request.headers["Authorization"])[1]
        seen.append((key, request.headers["X-Amz-Security-Token"] or None))
        return "AccessDenied" if key != KEYS["AWS_ACCESS_KEY_ID"] else None

    for name in KEYS:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    with gateway(s3_endpoint, note) as variables:
        monkeypatch.setenv("AWS_ENDPOINT_URL", variables["AWS_ENDPOINT_URL"])
        yield seen


def profile(name, key):
    secret = KEYS["AWS_SECRET_ACCESS_KEY"]
    return f"[{name}]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n"


def test_renewed_keys_and_another_profile_need_no_restart(s3, signers, monkeypatch, tmp_path):
    def signer(**secrets):
        with pytest.raises(InputError, match="denied access"):
            locate(s3, secrets).files()
        return signers[-1][0]

    (tmp_path / "credentials").write_text(profile("default", "old"))
    assert signer() == "old"
    (tmp_path / "credentials").write_text(profile("default", "new") + profile("team", "teams"))
    assert (signer(), signer(AWS_PROFILE="team")) == ("new", "teams")
    monkeypatch.setenv("AWS_PROFILE", "team")
    assert signer() == "teams"
    with pytest.raises(InputError, match=r"mistyped.*AWS_PROFILE"):
        locate(s3, {"AWS_PROFILE": "mistyped"}).files()


@pytest.mark.parametrize("secrets", [{}, KEYS], ids=["in a file", "in a block"])
def test_delta_signs_with_the_same_keys(s3, signers, monkeypatch, tmp_path, secrets):
    from deltalake import write_deltalake

    (tmp_path / "credentials").write_text(profile("default", KEYS["AWS_ACCESS_KEY_ID"]))
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-other-keys")
    write_deltalake(tmp_path / "orders", pa.table({"y": [1, 2]}))
    for file in locate(tmp_path / "orders").files():
        (locate(s3) / file.path).write_bytes((tmp_path / "orders" / file.path).read_bytes())
    source = open_source(s3, "y", Settings(), locate(tmp_path / "staging"), secrets)
    assert source.table.to_arrow()["y"].to_pylist() == [1, 2]
    assert set(signers) == {(KEYS["AWS_ACCESS_KEY_ID"], None)}
