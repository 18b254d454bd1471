"""Iceberg tables that `pyiceberg` wrote. Position deletes are tested on Trino's, with the warehouses."""

import datetime
import decimal
import json
import os
import pathlib
import shutil
import urllib.parse
import uuid

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from conftest import (
    S3,
    SECRET,
    assert_holds,
    counts,
    diff,
    orders,
    refusal,
    run,
    serving,
)
from pyiceberg import manifest, types
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import BucketTransform
from pyiceberg.typedef import Record

PATH = "shop/orders"


def create(schema, warehouse=None, **properties):
    s3 = {"s3.endpoint": S3, "s3.access-key-id": "whydiff", "s3.secret-access-key": SECRET, "s3.region": "us-east-1"}
    catalog = SqlCatalog("test", uri="sqlite:///catalog.db", warehouse=warehouse or f"file://{os.getcwd()}", **s3)
    catalog.create_namespace("shop")
    return catalog.create_table("shop.orders", schema, properties=properties)


@pytest.mark.parametrize("version", ["1", "2"])
def test_each_snapshot_has_its_own_rows_and_columns(bucket, version):
    first = orders(range(90))
    table = create(first.schema, **{"format-version": version})
    assert_holds([PATH], first.slice(0, 0))
    table.append(first)
    old = table.current_snapshot()
    with table.update_spec() as spec:
        spec.add_identity("country")
        spec.add_field("id", BucketTransform(2), "bucket")
    table.append(orders(range(90, 120)))
    table.delete("id < 10")
    # These come after the last write, and the new `note` must not show the old one's values.
    table.update_schema().rename_column("total", "amount").delete_column("note").commit()
    table.update_schema().add_column("note", types.StringType()).commit()
    now = orders(range(10, 120)).rename_columns({"total": "amount"}).set_column(3, "note", pa.nulls(110, pa.string()))
    time = datetime.datetime.fromtimestamp(old.timestamp_ms / 1000, datetime.UTC)
    for side in (PATH, table.metadata_location):
        assert_holds([side], now, "--no-auto-map")
        assert_holds([side], first, "--source-at", old.snapshot_id)
        assert_holds([side], first, "--source-at", time.isoformat())
    assert "no snapshot for version 7" in refusal(PATH, PATH, "--source-at=7")
    # A copy is read from its own files, though its metadata names the original's.
    url = bucket.upload(PATH)
    shutil.move(PATH, "moved")
    for side in (url, "moved"):
        assert_holds([side], now, "--no-auto-map")


def test_types():
    rows = pa.table(
        {
            "id": [1, 2],
            "day": [datetime.date(9999, 12, 31), None],
            "amount": pa.array([decimal.Decimal("12.50"), None], pa.decimal128(38, 2)),
            "at": pa.array([1, None], pa.timestamp("us", "UTC")),
            "time": pa.array([1, None], pa.time64("us")),
            "token": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
            "raw": [b"\xff", b""],
            "items": [[{"a": 0.1}, None], []],
            "tags": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32())),
            "grown": pa.array([1, None], pa.int32()),
        }
    )
    table = create(rows.schema)
    with table.update_spec() as spec:
        spec.add_identity("day").add_identity("amount")
    table.append(rows)
    table.update_schema().update_column("grown", types.LongType()).commit()
    assert_holds([PATH], rows)


def test_nested_fields_are_followed_by_their_ids():
    def rows(number, pair):
        tags = pa.array([[("k", pair)]], pa.map_(pa.string(), pa.scalar(pair).type))
        return pa.table({"id": [number], "s": [pair], "all": [[pair, None]], "tags": tags})

    table = create(rows(1, {"a": 1, "b": 10}).schema)
    table.append(rows(1, {"a": 1, "b": 10}))
    paths = [("s",), ("all", "element"), ("tags", "value")]
    for path in paths:
        table.update_schema().move_first((*path, "b")).commit()
    assert_holds([PATH], rows(1, {"b": 10, "a": 1}))
    table.append(rows(2, {"b": 20, "a": 2}))
    for path in paths:
        table.update_schema().delete_column((*path, "a")).commit()
        table.update_schema().rename_column((*path, "b"), "a").commit()
        table.update_schema().add_column((*path, "b"), types.LongType()).commit()
    expected = [rows(number, {"a": 10 * number, "b": None}) for number in (1, 2)]
    assert counts(diff(PATH, PATH)) == (2, 0, 0, 0)
    assert_holds([PATH], pa.concat_tables(expected))


def test_a_table_that_was_made_again_is_not_taken_for_the_dropped_one():
    table = create(orders([1]).schema)
    table.append(orders([1]))
    table.append(orders([2]))
    table.catalog.drop_table("shop.orders")
    table.catalog.create_table("shop.orders", orders([1]).schema).append(orders([3]))
    assert "two tables" in refusal(PATH, PATH)


def add_equality_deletes(table, values, monkeypatch):
    """pyiceberg writes no deletes, so this has its manifest writer commit a file of them."""
    ids = [table.schema().find_field(name).field_id for name in values.column_names]
    fields = [field.with_metadata({"PARQUET:field_id": str(own)}) for field, own in zip(values.schema, ids)]
    path = os.path.abspath(f"{PATH}/data/{uuid.uuid4()}.parquet")
    pq.write_table(values.cast(pa.schema(fields)), path)
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent.EQUALITY_DELETES,
        file_path=f"file://{path}",
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(values),
        file_size_in_bytes=os.path.getsize(path),
        equality_ids=ids,
    )
    file.spec_id = 0
    meta = manifest.ManifestWriterV2._meta.fget
    with monkeypatch.context() as patch:
        patch.setattr(manifest.ManifestWriterV2, "content", lambda _: manifest.ManifestContent.DELETES)
        patch.setattr(manifest.ManifestWriterV2, "_meta", property(lambda own: {**meta(own), "content": "deletes"}))
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
            append.append_data_file(file)


def test_equality_deletes_reach_only_older_rows(monkeypatch):
    table = create(orders([1]).schema)
    table.append(orders(range(30)))
    first = table.current_snapshot().snapshot_id
    # A row whose country is NULL equals no "DE", and must stay.
    add_equality_deletes(table, pa.table({"country": ["DE"]}), monkeypatch)
    left = orders(n for n in range(30) if n % 3)
    assert_holds([PATH], left)
    assert_holds([PATH], left, "-k", "id", "-x", "country")
    add_equality_deletes(table, pa.table({"id": [1, 2, 5], "country": [None, None, "a b/%é"]}), monkeypatch)
    left, deleted = left.filter(pc.field("id") != 2), table.current_snapshot().snapshot_id
    table.append(orders([2, 3]))
    assert_holds([PATH], pa.concat_tables([left, orders([2, 3])]))
    assert counts(diff(PATH, PATH, "--source-at", first)) == (30, 0, 9, 0)
    appended = diff(PATH, PATH, "--source-at", deleted)
    assert counts(appended) == (19, 0, 0, 2) and "every row" not in appended["clusters"][0]["summary"]


def test_many_equality_deletes(monkeypatch):
    table = create(orders([1]).schema)
    table.append(orders(range(60_000)))
    add_equality_deletes(table, pa.table({"id": range(0, 60_000, 2)}), monkeypatch)
    assert_holds([PATH], orders(range(1, 60_000, 2)))


def test_shared_files_are_not_read():
    table = create(orders([1]).schema)
    table.append(orders(range(500)))
    [shared] = pathlib.Path(PATH, "data").iterdir()
    table.append(orders([3, 500]))
    before = table.current_snapshot().snapshot_id
    table.delete("id = 500")
    table.append(orders([4], 1))
    shared.unlink()
    assert counts(diff(PATH, PATH, "--source-at", before, "-k", "id")) == (502, 0, 1, 1)
    assert shared.name in refusal(PATH, PATH, "-a", "joindiff")


def test_two_newest_metadata_files_are_not_guessed_between():
    table = create(orders([1]).schema)
    shutil.copy(table.metadata_location.removeprefix("file://"), f"{PATH}/metadata/00000-failed.metadata.json")
    assert "00000-failed.metadata.json" in refusal(PATH, PATH)


def test_a_mock_of_a_rest_catalog_with_its_own_credentials(bucket):
    table = create(orders([1]).schema, bucket.url)
    table.append(orders(range(9)))
    keys = {"s3.access-key-id": "whydiff", "s3.secret-access-key": SECRET}
    answers = {
        "/v1/config?warehouse=main": {"defaults": {"s3.endpoint": S3}, "overrides": {"prefix": "p"}},
        "/v1/p/namespaces/a%1Fshop/tables": {"identifiers": [], "next-page-token": "2"},
        "/v1/p/namespaces/a%1Fshop/tables?pageToken=2": {"identifiers": [{"name": "orders"}]},
        "/v1/p/namespaces/a%1Fshop/tables/orders": {
            "metadata": json.loads(table.metadata.model_dump_json()),
            "storage-credentials": [{"prefix": bucket.url, "config": keys}],
        },
    }

    def catalog(request):
        if request.path == "/v1/oauth/tokens" and urllib.parse.parse_qs(request.body.decode())["client_secret"] == [
            SECRET
        ]:
            return 200, {}, b'{"access_token": "granted"}'
        if request.headers["Authorization"] != "Bearer granted":
            return 401, {}, b'{"error": {"message": "not authorized"}}'
        return 200 if request.path in answers else 404, {}, json.dumps(answers.get(request.path, {})).encode()

    # Only the catalog has the keys. The endpoint is kept, so that nothing could be asked of AWS itself.
    unset = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    with serving(catalog) as url:
        host = url.removeprefix("http://")
        for connection in (f"iceberg://me:{SECRET}@{host}/main", f"iceberg://{host}/main?token=granted"):
            assert_holds([connection, "a.shop.orders"], orders(range(9)), **unset)
        assert "1 comparison: 1 same" in run("schemas", connection, "a.shop", "a.shop", **unset).stdout
        assert "no such table" in refusal(connection, "a.shop.nope", "expected.parquet")
        assert "runs no SQL" in refusal(connection, "select 1", "expected.parquet")
        assert "not authorized" in refusal(f"iceberg://{host}/main", "a.shop.orders", "expected.parquet")
