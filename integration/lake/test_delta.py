"""Delta tables that the library `deltalake` wrote. Column mapping is tested on Trino's, with the warehouses."""

import datetime
import decimal
import json
import os
import pathlib
import random
import struct
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import assert_holds, counts, diff, orders, refusal, run
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyroaring import BitMap64

UTC = datetime.UTC


def commit(table, *actions):
    version = DeltaTable(table).version() + 1
    pathlib.Path(table, f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def added(table, name):
    size = os.path.getsize(f"{table}/{name}")
    return {"add": {"path": name, "size": size, "partitionValues": {}, "modificationTime": 0, "dataChange": True}}


def test_each_version_has_its_own_rows_and_columns(bucket):
    path = "a b%é"
    write_deltalake(path, orders(range(90)), partition_by=["country"])
    DeltaTable(path).delete("id < 10")
    DeltaTable(path).create_checkpoint()
    wider = orders(range(90, 99)).append_column("paid", [[True] * 9])
    write_deltalake(path, wider, mode="append", schema_mode="merge")
    now = pa.concat_tables([orders(range(10, 90)), wider], promote_options="default")
    for side in (path, bucket.upload(path)):
        assert_holds([side], now)
        assert_holds([side], orders(range(90)), "--source-at", "0")
        assert_holds([side], orders(range(10, 90)), "--source-at", "1")
        assert "the newest is 2" in refusal(side, side, "--source-at", "3")
    for version in range(3):
        os.utime(
            f"{path}/_delta_log/{version:020}.json",
            (0, datetime.datetime(2020 + version, 1, 1, tzinfo=UTC).timestamp()),
        )
    assert diff(path, path, "--source-at", "2021-06-01")["compared"]["source"]["version"] == "Delta version 1"
    assert "no version as of" in refusal(path, path, "--source-at", "2019-01-01")


def test_types_as_values_and_as_partitions():
    columns = {
        "day": [datetime.date(1, 1, 1), None],
        "amount": pa.array([decimal.Decimal("12.50"), None], pa.decimal128(38, 2)),
        "paid": [True, None],
        "at": [datetime.datetime(9999, 12, 31, 1, 2, 3, 4, UTC), None],
        "local": [datetime.datetime(2031, 3, 30, 2, 30), None],
        "small": pa.array([-3, None], pa.int8()),
    }
    nested = {
        "raw": [b"\xff", b""],
        "items": [[{"a": 0.1}, None], []],
        "tags": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32())),
    }
    table = pa.table({"id": [1, 2], **columns, **nested})
    for path, partitions in (("plain", None), ("parted", list(columns))):
        write_deltalake(path, table, partition_by=partitions)
        assert_holds([path], table)


def test_far_times_that_spark_writes_as_int96():
    times = [datetime.datetime(9999, 12, 31, tzinfo=UTC), datetime.datetime(1, 1, 1, 0, 0, 0, 1, UTC)]
    table = pa.table({"id": [1, 2], "at": times, "all": [times, []]})
    write_deltalake("t", table.slice(0, 0))
    assert counts(diff("t", "t")) == (0, 0, 0, 0)
    pq.write_table(table, "t/old.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    commit("t", added("t", "old.parquet"))
    assert_holds(["t"], table)


def delete_by_vector(table, file, positions, earlier=None):
    """No writer that runs here makes deletion vectors, so this one follows Delta's protocol by itself."""
    data, name = struct.pack("<I", 1681511377) + BitMap64(positions).serialize(), len(positions)
    # The file is named by a UUID, which the log has in Z85. Each of its four words is `name`, which is below 85.
    word, digit = f"{name:08x}", "0123456789abcdefghijklmnopqrstuvwxyz"[name]
    path = pathlib.Path(table, f"deletion_vector_{word}-{word[:4]}-{word[4:]}-{word[:4]}-{word[4:]}{word}.bin")
    path.write_bytes(b"\1" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data)))
    vector = {
        "storageType": "u",
        "pathOrInlineDv": f"0000{digit}" * 4,
        "offset": 1,
        "sizeInBytes": len(data),
        "cardinality": name,
    }
    stats = json.dumps({"numRecords": pq.read_metadata(f"{table}/{file}").num_rows})
    removed = {"remove": {"path": file, "dataChange": True, "deletionVector": earlier}}
    commit(table, removed, {"add": {**added(table, file)["add"], "deletionVector": vector, "stats": stats}})
    return vector


def test_deletion_vectors(bucket):
    write_deltalake("t", table := orders(range(20_000)), configuration={"delta.enableDeletionVectors": "true"})
    [file] = (path.name for path in pathlib.Path("t").glob("*.parquet"))
    positions = [0, 8191, 8192, 12_000]
    delete_by_vector("t", file, positions, earlier=delete_by_vector("t", file, positions[:1]))
    write_deltalake("t", orders([0]), mode="append")
    expected = pa.concat_tables([table.take([n for n in range(20_000) if n not in positions]), orders([0])])
    by_deltalake = pa.table(QueryBuilder().register("t", DeltaTable("t")).execute("select id from t"))
    assert sorted(by_deltalake["id"].to_pylist()) == sorted(expected["id"].to_pylist())
    for side in ("t", bucket.upload("t")):
        assert_holds([side], expected)
        assert counts(diff(side, side, "--source-at=1")) == (19_999, 0, 3, 1)
        assert counts(diff(side, side, "--source-at=2")) == (19_996, 0, 0, 1)


@pytest.mark.parametrize("seed", range(6))
def test_skipping_shared_files_changes_no_count(seed):
    chance = random.Random(seed)

    def rows():
        keys = [chance.choice([None, *range(12)]) for _ in range(chance.randrange(1, 9))]
        return pa.table(
            {
                "id": pa.array(keys, pa.int64()),
                "a": [chance.randrange(3) for _ in keys],
                "part": [chance.randrange(4)] * len(keys),
            }
        )

    for _ in range(6):
        write_deltalake("t", rows(), mode="append", partition_by=["part"])
    DeltaTable("t").update({"a": "a + 1"}, predicate="part = 0 and id < 6")
    DeltaTable("t").delete("part = 1 and a = 0")
    write_deltalake("t", rows(), mode="append")
    for key in (["-k", "id"], ["--no-key"]):
        skipping, whole = (diff("t", "t", "--source-at=4", *key, "-a", algorithm) for algorithm in ("auto", "joindiff"))
        assert skipping["rows"] == whole["rows"]
        assert skipping["cost"]["rows_loaded"] < whole["cost"]["rows_loaded"]


def test_shared_files_are_not_read_and_the_report_says_so(bucket):
    for start in range(0, 5000, 100):
        write_deltalake("t", orders(range(start, start + 100)), mode="append")
    DeltaTable("t").update({"total": "total + 5"}, predicate="id < 100 and country = 'DE'")
    url = bucket.upload("t")
    report = diff(url, url, "--source-at=49")
    assert counts(report) == (5000, 34, 0, 0) and report["cost"]["rows_loaded"] == 200
    [cause] = report["clusters"]
    assert (cause["rule"], cause["check"]["basis"]) == ("total + 5", "differing_files")
    assert (
        "conversion" not in cause
        and "totals" not in report
        and "4,900 rows in 49 shared data files" in report["warnings"][0]
    )
    same = diff(url, url)
    assert (same["verdict"], counts(same), same["warnings"]) == ("same", (5000, 0, 0, 0), [])
    # Under these options, rows that both versions have are not the same.
    assert counts(diff("t", "t", "-k", "id", "--map", "note=country", "--map", "country=note"))[1] == 5000
    assert counts(diff("t", "t", "--target-where", "id >= 7")) == (5000, 0, 7, 0)


def test_only_the_columns_that_are_needed_are_downloaded(bucket):
    write_deltalake("t", table := orders(range(100_000)), partition_by=["country"])
    pq.write_table(table, "t.parquet")
    url = bucket.upload("t")
    whole, narrow = diff(url, "t.parquet"), diff(url, "t.parquet", "-k", "id", "-x", "note")
    assert counts(narrow) == counts(whole) == (100_000, 0, 0, 0)
    assert narrow["cost"]["bytes_downloaded"] < whole["cost"]["bytes_downloaded"] / 2


def test_tables_in_a_folder_pair_with_files(bucket):
    write_deltalake("lake/orders", orders(range(9)))
    os.mkdir("old")
    pq.write_table(orders(range(9)), "old/orders.parquet")
    for lake in ("lake", bucket.upload("lake")):
        assert "1 comparison: 1 same" in run("schemas", "old", lake).stdout
        assert "include deleted rows" in refusal(lake, "old")


def test_what_cannot_be_read_is_refused_by_name():
    write_deltalake("t", orders(range(9)))
    write_deltalake("t", orders(range(3)), mode="overwrite")
    DeltaTable("t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "VACUUM" in refusal("t", "t", "--source-at=0")
    features = ["rowsOfTomorrow"]
    commit(
        "t",
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features,
                "writerFeatures": features,
            }
        },
    )
    assert "rowsOfTomorrow" in refusal("t", "t")


def test_a_data_file_that_was_replaced_is_an_error():
    write_deltalake("t", orders(range(9)))
    pq.write_table(orders(range(8)), "other.parquet")
    next(pathlib.Path("t").glob("*.parquet")).write_bytes(pathlib.Path("other.parquet").read_bytes())
    assert "has 8 rows, and the table's metadata says 9" in refusal("t", "other.parquet")
