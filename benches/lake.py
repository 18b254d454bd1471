"""Measures lake tables and object storage. `scripts/bench lake` starts its server. See docs/performance.md."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import boto3
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

BUCKET = "bench"
FILES = 100


def table(start: int, rows: int) -> Any:
    """Six columns, of values that compress about as well as real ones."""
    ids = pa.arange(start, start + rows)

    def below(limit: int, seed: int) -> Any:
        return pc.cast(pc.floor(pc.multiply(pc.random(rows, initializer=start + seed), limit)), pa.int64())

    return pa.table(
        {
            "id": ids,
            "customer_id": below(1_000_000, 1),
            "amount": pc.divide(below(100_000, 2), 100.0),
            "status": pa.array(["new", "paid", "shipped", "returned"]).take(below(4, 3)),
            "placed": pc.add(below(30_000_000_000_000, 4), 1_900_000_000_000_000).cast(pa.timestamp("us", "UTC")),
            "email": pc.binary_join_element_wise(below(10**9, 5).cast(pa.string()), "example.com", "@"),
        }
    )


def plus_seven(rows: Any, is_changed: Any) -> Any:
    customers = rows["customer_id"]
    return rows.set_column(1, "customer_id", pc.if_else(is_changed, pc.add(customers, 7), customers))


def upload(folder: Path) -> int:
    """Returns the number of bytes."""
    client, files = boto3.client("s3"), [path for path in folder.rglob("*") if path.is_file()]
    for path in files:
        client.upload_file(str(path), BUCKET, path.as_posix())
    return sum(path.stat().st_size for path in files)


def compare(name: str, commands: dict[str, list[str]], changed: int, size: int, runs: int) -> None:
    """Runs the commands in turn, checks each answer, and prints the medians."""
    seconds: dict[str, list[float]] = {label: [] for label in commands}
    downloaded = {}
    for _ in range(runs):
        for label, arguments in commands.items():
            started = time.perf_counter()
            command = [os.environ["WHYDIFF"], "diff", *arguments, "--key=id", "--format=json"]
            report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
            seconds[label].append(time.perf_counter() - started)
            assert [report["rows"][count] for count in ("changed", "removed", "added")] == [changed, 0, 0], report[
                "rows"
            ]
            assert [cluster["rule"] for cluster in report["clusters"]] == ["customer_id + 7"], report["clusters"]
            downloaded[label] = report["cost"].get("bytes_downloaded", 0)
    first = statistics.median(next(iter(seconds.values())))
    for label, own in seconds.items():
        median = statistics.median(own)
        print(
            f"| {name} | {label} | {median:.2f} | {first / median:.3f} | {downloaded[label] / size:.1%} |", flush=True
        )


def versions(folder: Path, earlier: int, changed: int, runs: int) -> None:
    """Compares an earlier version of a table with its latest."""
    size = sum(path.stat().st_size for path in folder.rglob("*.parquet"))
    upload(folder)
    sides = [f"s3://{BUCKET}/{folder}"] * 2 + [f"--source-at={earlier}"]
    commands = {"the files that differ": sides, "both whole": [*sides, "--algorithm=joindiff"]}
    compare(folder.parts[0], commands, changed, size, runs)


def delta(rows: int, runs: int) -> None:
    per_file = rows // FILES
    for start in range(0, rows, per_file):
        write_deltalake("delta", table(start, per_file), mode="append")
    job = DeltaTable("delta").update({"customer_id": "customer_id + 7"}, predicate=f"id < {per_file} and id % 16 = 0")
    assert job["num_removed_files"] == 1
    versions(Path("delta"), FILES - 1, len(range(0, per_file, 16)), runs)


def iceberg(rows: int, runs: int) -> None:
    per_file = rows // FILES
    first = table(0, per_file)
    catalog = SqlCatalog("bench", uri="sqlite:///catalog.db", warehouse=Path.cwd().as_uri())
    catalog.create_namespace("iceberg")
    orders = catalog.create_table("iceberg.orders", first.schema)
    for start in range(0, rows, per_file):
        orders.append(table(start, per_file))
    earlier = orders.current_snapshot().snapshot_id
    orders.overwrite(plus_seven(first, pc.equal(pc.bit_wise_and(first["id"], 15), 0)), f"id < {per_file}")
    versions(Path("iceberg/orders"), earlier, len(range(0, per_file, 16)), runs)


def parquet(rows: int, runs: int) -> None:
    Path("files").mkdir()
    source = table(0, rows)
    is_changed = pc.equal(pc.bit_wise_and(source["id"], 127), 0)
    pq.write_table(source, "files/source.parquet")
    pq.write_table(plus_seven(source, is_changed), "files/target.parquet")
    sides = ["files/source.parquet", "files/target.parquet"]
    commands = {"in MinIO": [f"s3://{BUCKET}/{side}" for side in sides], "on disk": sides}
    compare("parquet", commands, pc.sum(is_changed).as_py(), upload(Path("files")), runs)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=20_000_000, help="of a lake table; the Parquet files get a quarter")
parser.add_argument("--runs", type=int, default=3)
options = parser.parse_args()
boto3.client("s3").create_bucket(Bucket=BUCKET)
print(
    "| Workload | Read | Seconds | The first's time over this | Downloaded, of the data's size |\n|---|---|--:|--:|--:|"
)
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    parquet(options.rows // 4, options.runs)
    delta(options.rows, options.runs)
    iceberg(options.rows, options.runs)
