"""What the tests of object storage and lake tables share. `scripts/test --lake` starts their servers."""

import contextlib
import http.client
import http.server
import json
import os
import pathlib
import subprocess
import threading
import urllib.parse
import uuid

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

BINARY = os.environ["WHYDIFF"]
S3 = os.environ["WHYDIFF_TEST_S3"]
SECRET = os.environ["AWS_SECRET_ACCESS_KEY"]


@pytest.fixture(autouse=True)
def in_a_new_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))


def run(*arguments, **variables):
    """A variable that is None is unset."""
    environment = {name: value for name, value in {**os.environ, **variables}.items() if value is not None}
    done = subprocess.run(
        [BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=300, env=environment, check=False
    )
    assert SECRET not in done.stdout + done.stderr
    return done


def diff(*arguments, **variables):
    done = run("diff", *arguments, "--format=json", **variables)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def counts(report):
    return tuple(report["rows"][name] for name in ("source", "changed", "removed", "added"))


def refusal(*arguments, **variables):
    done = run("diff", *arguments, **variables)
    assert done.returncode == 2 and "internal error" not in done.stderr, done.stdout + done.stderr
    return done.stderr


def assert_holds(side, expected, *options, **variables):
    """`side` is a list of arguments, and has exactly the rows and columns of `expected`."""
    pq.write_table(expected, "expected.parquet")
    report = diff(*side, "expected.parquet", *options, **variables)
    assert (report["verdict"], counts(report)) == ("same", (len(expected), 0, 0, 0)), json.dumps(report, indent=1)


def orders(ids, extra=0):
    ids = list(ids)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "country": pa.array([["DE", "a b/%é", None][n % 3] for n in ids], pa.string()),
            "total": pa.array([n * 7919 % 1000 + extra for n in ids], pa.int64()),
            "note": [uuid.uuid5(uuid.NAMESPACE_OID, str(n)).hex for n in ids],
        }
    )


class Bucket:
    def __init__(self):
        self.name, self.client = uuid.uuid4().hex, boto3.client("s3", region_name="us-east-1")
        self.url = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, body):
        self.client.put_object(Bucket=self.name, Key=key, Body=body)
        return f"{self.url}/{key}"

    def upload(self, path):
        path = pathlib.Path(path)
        for file in path.rglob("*") if path.is_dir() else [path]:
            if file.is_file():
                self.put(file.as_posix(), file.read_bytes())
        return f"{self.url}/{path}"


@pytest.fixture
def bucket():
    return Bucket()


@contextlib.contextmanager
def serving(answer):
    """A server on loopback. `answer` takes the request, and gives a status, headers and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            self.send_response_only(status)
            for name, value in {"content-length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = respond

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def relayed(request):
    """MinIO's own answer to a request."""
    with contextlib.closing(http.client.HTTPConnection(urllib.parse.urlsplit(S3).netloc)) as connection:
        connection.request(request.command, request.path, request.body, dict(request.headers))
        reply = connection.getresponse()
        headers = {name.lower(): value for name, value in reply.getheaders() if name.lower() != "transfer-encoding"}
        return reply.status, headers, reply.read()
