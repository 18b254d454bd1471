"""Prints how many rows datacompy finds changed between two CSV or Parquet files."""

import sys

import polars
from datacompy import PolarsCompare


def read(path: str) -> polars.DataFrame:
    return polars.read_parquet(path) if path.endswith(".parquet") else polars.read_csv(path)


comparison = PolarsCompare(read(sys.argv[1]), read(sys.argv[2]), join_columns="id")
print(comparison.intersect_rows.height - comparison.count_matching_rows())
