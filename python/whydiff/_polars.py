"""A frame of Polars in parts that it can hand over without a copy."""

import itertools
import sys
from collections.abc import Callable
from typing import Any

from ._errors import Error

# Handing over a part has a cost of its own, so smaller chunks are left for Polars to join.
_MIN_PART_ROWS = 4096


def is_polars(side: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(side, polars.DataFrame | polars.LazyFrame | polars.Series)


def to_parts(frame: Any, is_left_out: Callable[[str], bool]) -> list[Any]:
    """Polars copies a column of several chunks into one when it exports it, so each part has a single chunk."""
    polars = sys.modules["polars"]
    if isinstance(frame, polars.Series):
        frame = frame.to_frame()
    elif isinstance(frame, polars.LazyFrame):
        frame = frame.collect()
    for name, dtype in frame.schema.items():
        # Polars would hand over the objects' addresses in place of their values.
        if dtype == polars.Object and not is_left_out(name):
            raise Error(
                f"`{name}` holds Python objects\n  hint: convert them to a type of Polars, or leave the column out"
            )
        if dtype == polars.Object:
            frame = frame.with_columns(polars.lit(None, polars.String).alias(name))
        elif (standard := _standard(dtype, polars)) != dtype:
            frame = frame.with_columns(frame[name].cast(standard))
    ends = sorted({0, *(end for column in frame for end in itertools.accumulate(column.chunk_lengths()))})
    if len(ends) < 3 or len(ends) * _MIN_PART_ROWS > frame.height:
        return [frame]
    return [frame.slice(start, end - start) for start, end in itertools.pairwise(ends)]


def _standard(dtype: Any, polars: Any) -> Any:
    """The type, with text in place of the two that Polars does not export as Arrow specifies."""
    if isinstance(dtype, polars.Struct):
        return polars.Struct({field.name: _standard(field.dtype, polars) for field in dtype.fields})
    if isinstance(dtype, polars.List):
        return polars.List(_standard(dtype.inner, polars))
    return polars.String if str(dtype) in ("Null", "Int128", "UInt128") else dtype
