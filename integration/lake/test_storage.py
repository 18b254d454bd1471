"""Plain files in S3, Azure, Google Cloud Storage and on the web."""

import gzip
import itertools
import json
import os
import pathlib
import socket

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from azure.storage.blob import BlobServiceClient
from conftest import (
    S3,
    SECRET,
    assert_holds,
    counts,
    diff,
    orders,
    refusal,
    relayed,
    run,
    serving,
)

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def parquet(table, path="orders.parquet", **options):
    pq.write_table(table, path, **options)
    return path


def partitioned(table):
    """A folder as Spark leaves it, with a marker, a checksum and unfinished output."""
    pq.write_to_dataset(table, "orders", partition_cols=["country"])
    pathlib.Path("orders/_temporary").mkdir()
    for name in ("_SUCCESS", ".part.crc", "_temporary/part.parquet"):
        pathlib.Path("orders", name).write_text("")
    return pathlib.Path("orders")


def test_files_folders_and_globs_mean_what_they_do_on_a_disk(bucket):
    table = orders(range(300))
    url = bucket.upload(partitioned(table))
    bucket.put("orders/", b"")
    bucket.put("orders_old/stray.parquet", b"not this one")
    for ending in ("", "/", "/*/*.parquet", "/**/*.parquet", "/country=*"):
        assert_holds([url + ending], table)
    assert counts(diff(f"{url}/country=DE", "orders/country=DE")) == (100, 0, 0, 0)
    assert_holds([bucket.put("a b[1]%20?.parquet", pathlib.Path(parquet(table)).read_bytes())], table)


def test_odd_names_mean_what_they_do_on_a_disk(bucket):
    for number, name in enumerate(["p=a/a.csv", "p=[a]/a.csv", "p=a/.b.csv", "p=a/.tmp/a.csv", "_u.csv"]):
        pathlib.Path("f", name).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path("f", name).write_text(f"id\n{number}\n")
    url = bucket.upload("f")
    for ending, rows in (("p=*", 2), ("p=[a]/", 1), ("*.csv", 1)):
        assert counts(diff(f"{url}/{ending}", f"f/{ending}")) == (rows, 0, 0, 0)
    assert "not a valid glob" in refusal(f"{url}/a**.csv", "f")
    bucket.put("f/_u.csv", b"id\n9\n")
    assert "3 comparisons: 2 same, 1 different" in run("schemas", url, "f").stdout


def test_a_large_csv_file_gives_the_report_of_its_local_copy(bucket):
    pyarrow.csv.write_csv(orders(range(400_000)), "a.csv")
    pyarrow.csv.write_csv(pa.concat_tables([orders(range(399_000)), orders(range(399_000, 400_005), 1)]), "b.csv")
    local, remote = diff("a.csv", "b.csv"), diff(bucket.upload("a.csv"), bucket.upload("b.csv"))
    assert counts(remote) == (400_000, 1000, 0, 5) and remote["clusters"] == local["clusters"]
    assert remote["cost"]["bytes_downloaded"] == os.path.getsize("a.csv") + os.path.getsize("b.csv")
    assert "bad.csv.gz" in refusal(bucket.put("bad.csv.gz", gzip.compress(b"id,a\n1,2\n" * 99)[:-9]), "a.csv")


@pytest.mark.parametrize("options", [["-x", "note"], ["-c", "total"], ["-c", "total", "-w", "country = 'DE'"]])
def test_only_the_columns_that_are_needed_are_downloaded(bucket, options):
    sides = [parquet(orders(range(100_000), extra), f"{extra}.parquet", row_group_size=30_000) for extra in (0, 1)]
    local, remote = diff(*sides, "-k", "id", *options), diff(*map(bucket.upload, sides), "-k", "id", *options)
    assert counts(remote) == counts(local) and remote["rows"]["changed"] > 30_000
    assert (remote["schema"], remote["columns"]) == (local["schema"], local["columns"])
    assert remote["cost"]["bytes_downloaded"] < 0.4 * sum(map(os.path.getsize, sides))


def test_a_column_is_downloaded_after_all_if_it_is_needed(bucket):
    table = orders(range(20_000))
    url = bucket.upload(parquet(table))
    assert diff(url, url, "-k", "id", "-x", "note", "-w", "NOTE < '8'")["rows"]["source"] == sum(
        note < "8" for note in table["note"].to_pylist()
    )
    # DuckDB cannot scan a duration in place, so this file is read whole.
    odd = bucket.upload(parquet(table.append_column("took", table["id"].cast(pa.duration("s"))), "odd.parquet"))
    assert counts(diff(odd, odd, "-k", "id", "-x", "note")) == (20_000, 0, 0, 0)


def test_schemas_rows_and_reports(bucket):
    bucket.upload(partitioned(orders(range(30))))
    bucket.put("stores.csv", b"id,city\n1,Oslo\n")
    pathlib.Path("stores.csv").write_text("id,city\n1,Bergen\n")
    done = run(
        "schemas",
        bucket.url,
        ".",
        "--format=json",
        "-o",
        f"{bucket.url}/out/report.json",
        "--rows",
        f"{bucket.url}/out/{{name}}.jsonl",
    )
    assert done.returncode == 1, done.stderr

    def read(key):
        return json.load(bucket.client.get_object(Bucket=bucket.name, Key=key)["Body"])

    assert {entry["name"]: entry["status"] for entry in read("out/report.json")["comparisons"]}.keys() == {
        "orders",
        "stores",
    }
    assert read("out/stores.jsonl")["cells"][0]["target"] == "Bergen"
    assert "there is no such bucket" in refusal("stores.csv", "stores.csv", "-o", "s3://nowhere/a.txt")
    for output in ("stores.csv", "orders/rows.csv"):
        assert "an input" in refusal(
            f"{bucket.url}/stores.csv", f"{bucket.url}/orders", "--rows", f"{bucket.url}/{output}"
        )


def test_azure():
    connection = os.environ["WHYDIFF_TEST_AZURE"]
    container = BlobServiceClient.from_connection_string(connection).create_container("lake")
    for file in partitioned(table := orders(range(90))).rglob("*"):
        if file.is_file():
            container.upload_blob(file.as_posix(), file.read_bytes())
    variables = {"AZURE_STORAGE_CONNECTION_STRING": connection}
    assert_holds(["az://lake/orders"], table, "--rows", "az://lake/rows.csv", **variables)
    assert b"diff_status" in container.download_blob("rows.csv").readall()
    assert "there is no such bucket" in refusal("az://nowhere/a.csv", "orders", **variables)
    wrong = connection.replace("AccountKey=", "AccountKey=AAAA")
    assert "denied" in refusal("az://lake/orders", "orders", AZURE_STORAGE_CONNECTION_STRING=wrong)


def test_googles_client_on_minio(bucket):
    """MinIO stands in for Google Cloud Storage, whose XML API is that of S3."""
    everyone = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
    policy = {
        "Version": "2012-10-17",
        "Statement": [{**everyone, "Resource": [f"arn:aws:s3:::{bucket.name}{ending}" for ending in ("", "/*")]}],
    }
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))
    bucket.upload(partitioned(table := orders(range(90))))
    assert_holds([f"gs://{bucket.name}/orders"], table, STORAGE_EMULATOR_HOST=S3)
    assert_holds([f"{bucket.url}/orders"], table, AWS_SKIP_SIGNATURE="true", **NO_KEYS)


def test_a_signed_link_is_read_and_not_shown(bucket):
    bucket.upload(parquet(table := orders(range(90))))
    link = bucket.client.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "orders.parquet"})
    assert_holds([link], table)
    shown = [run("diff", link, "orders.parquet", f"--format={name}").stdout for name in ("text", "json", "html")]
    shown += [refusal(link.replace("orders", "other"), "orders.parquet"), refusal(link, "orders.parquet", "-k", "nope")]
    assert not any("Signature=" in text for text in shown) and all(bucket.name in text for text in shown[:4])


def test_a_server_without_ranges():
    body = pathlib.Path(parquet(table := orders(range(90)))).read_bytes()
    with serving(lambda request: (200, {}, body) if request.path == "/a" else (404, {}, b"")) as url:
        assert_holds([f"{url}/a"], table, "-k", "id", "-x", "note")
        assert "no such file" in refusal(f"{url}/b", "orders.parquet")


def test_profiles(bucket):
    url = bucket.put("a.csv", b"id\n1\n")
    pathlib.Path(".aws").mkdir()
    pathlib.Path("keys.json").write_text(
        json.dumps({"Version": 1, "AccessKeyId": "whydiff", "SecretAccessKey": SECRET})
    )
    pathlib.Path(".aws/credentials").write_text(
        f"[Lake]\naws_access_key_id=whydiff\naws_secret_access_key = {SECRET}\n"
    )
    pathlib.Path(".aws/config").write_text(
        f"[profile Lake]\nendpoint_url = {S3}\ns3 =\n  addressing_style = path\n"
        "[profile vault]\ncredential_process = cat keys.json\n[profile team]\nsso_session = team\n"
    )
    assert diff(url, url, AWS_PROFILE="Lake", AWS_ENDPOINT_URL=None, **NO_KEYS)["verdict"] == "same"
    assert diff(url, url, AWS_PROFILE="vault", **NO_KEYS)["verdict"] == "same"
    assert "the AWS profile `team`" in refusal(url, url, AWS_PROFILE="team", PATH="/nowhere", **NO_KEYS)
    assert "no profile `nope`" in refusal(url, url, AWS_PROFILE="nope", **NO_KEYS)
    assert "no credentials were found" in refusal(url, url, **NO_KEYS)


def test_an_instances_role_from_a_mock_of_the_metadata_service(bucket):
    url = bucket.put("a.csv", b"id\n1\n")
    keys = {"AccessKeyId": "whydiff", "SecretAccessKey": SECRET, "Token": "", "Expiration": "2099-01-01T00:00:00Z"}
    with serving(
        lambda request: (200, {}, json.dumps(keys).encode() if request.path.endswith("/role") else b"role")
    ) as mock:
        variables = {
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": mock,
            "AWS_METADATA_ENDPOINT": mock,
            "AWS_EC2_METADATA_DISABLED": None,
        }
        assert diff(url, url, **variables, **NO_KEYS)["verdict"] == "same"


def test_refusals_name_their_cause(bucket):
    url = bucket.put("orders.csv", b"id\n1\n")
    assert "s3://nowhere/a.csv: there is no such bucket" in refusal("s3://nowhere/a.csv", url)
    assert "did you mean `orders.csv`" in refusal(f"{bucket.url}/order.csv", url)
    assert "the credentials were not accepted" in refusal(url, url, AWS_SECRET_ACCESS_KEY="wrong")
    assert "access was denied" in refusal(url, url, AWS_SKIP_SIGNATURE="true", **NO_KEYS)
    assert "no time travel" in refusal(url, url, "--source-at", "1")
    expired = f"<Error><Code>ExpiredToken</Code><Token-0>{SECRET}</Token-0></Error>".encode()
    with serving(lambda request: (400, {}, b"" if request.command == "HEAD" else expired)) as mock:
        assert "the credentials have expired" in refusal(url, url, AWS_ENDPOINT_URL=mock)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "cannot connect" in refusal(url, url, AWS_ENDPOINT_URL=f"http://127.0.0.1:{unused.getsockname()[1]}")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timed out" in refusal(
            url, url, "--timeout=1s", AWS_ENDPOINT_URL=f"http://127.0.0.1:{silent.getsockname()[1]}"
        )


def test_outages_and_broken_downloads_are_retried(bucket):
    url, numbers, broken = bucket.upload(parquet(table := orders(range(20_000)))), itertools.count(), []

    def flaky(request):
        if next(numbers) % 2 == 0:
            return 503, {}, b""
        status, headers, body = relayed(request)
        if len(body) > 100_000 and not broken:
            broken.append(body := body[:50_000])
        return status, headers, body

    with serving(flaky) as relay:
        assert_holds([url], table, AWS_ENDPOINT_URL=relay)
    assert broken


@pytest.mark.parametrize("side,written", [("f/a.csv", "f/a.csv"), ("f", "f/a.csv"), ("f", "f/b.csv")])
def test_a_change_during_the_run_is_an_error(bucket, side, written):
    bucket.put("f/a.csv", b"id\n1\n")
    pathlib.Path("a.csv").write_text("id\n1\n")

    def overwriting(request):
        if request.command == "GET" and request.path.endswith("a.csv"):
            bucket.put(written, b"id\n2\n")
        return relayed(request)

    with serving(overwriting) as relay:
        assert "changed while it was read" in refusal(f"{bucket.url}/{side}", "a.csv", AWS_ENDPOINT_URL=relay)
