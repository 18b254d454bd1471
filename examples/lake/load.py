"""Writes the Delta table of docs/guides/lake.md: the orders as they were migrated, and then a night's job on them."""

import os
from pathlib import Path

import boto3
import pyarrow.csv
from deltalake import DeltaTable, write_deltalake

TABLE = "s3://whydiff-demo/orders"
OPTIONS = {"allow_http": str(os.environ.get("AWS_ENDPOINT_URL", "").startswith("http:")).lower()}

boto3.client("s3").create_bucket(Bucket="whydiff-demo")
orders = pyarrow.csv.read_csv(Path(__file__).parents[1] / "orders_old.csv")
write_deltalake(TABLE, orders, partition_by=["country"], storage_options=OPTIONS)
DeltaTable(TABLE, storage_options=OPTIONS).update(
    {"total": "total * 100"}, predicate="country = 'NL' and status = 'returned'"
)
