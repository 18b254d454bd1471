"""Compares two Parquet files as frames of Polars, with whydiff or with datacompy. `floats` casts their decimals.

It prints the program's answer. The last line of stderr has the seconds and the extra kilobytes that the comparison
took, which leave out the imports and the reading of the frames.
"""

import json
import re
import sys
import time
from pathlib import Path

import polars
import polars.selectors
import whydiff
from datacompy import PolarsCompare


def kilobytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1])


def with_whydiff(source: polars.DataFrame, target: polars.DataFrame) -> object:
    return whydiff.diff(source, target, key="id").report


def with_datacompy(source: polars.DataFrame, target: polars.DataFrame) -> object:
    comparison = PolarsCompare(source, target, join_columns="id")
    return comparison.intersect_rows.height - comparison.count_matching_rows()


compare = {"whydiff": with_whydiff, "datacompy": with_datacompy}[sys.argv[1]]
frames = [polars.read_parquet(path) for path in sys.argv[2:4]]
if sys.argv[4:] == ["floats"]:
    frames = [frame.cast({polars.selectors.decimal(): polars.Float64}) for frame in frames]
# Polars' allocator gives freed memory back after a second. Until then, a comparison could use it without being charged.
time.sleep(2)
# This resets the kernel's record of the process's peak memory.
Path("/proc/self/clear_refs").write_text("5")
before, started = kilobytes("VmRSS"), time.perf_counter()
answer = compare(*frames)
print(time.perf_counter() - started, kilobytes("VmHWM") - before, file=sys.stderr)
print(json.dumps(answer))
