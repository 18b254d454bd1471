"""A frame of pandas as an Arrow table. pandas' own conversion would compare leftover row numbers, and periods' ordinals."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from . import _objects
from ._errors import Error


def is_pandas(side: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(side, pandas.DataFrame | pandas.Series)


def require_pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise Error("pandas needs PyArrow to exchange frames\n  hint: pip install pyarrow") from error
    return pyarrow


def _has_row_numbers(frame: Any) -> bool:
    """A Series has nothing but its index to tell its rows apart, so that is never taken for mere numbering."""
    index = frame.index
    return frame.ndim == 2 and index.names == [None] and (index.dtype.kind in "iu" or index.empty)


def warn_of_ignored_index(source: Any, target: Any) -> None:
    """Integers such as years may be data, and nothing but a key shows that they are not."""
    are_ignored = all(is_pandas(side) and _has_row_numbers(side) for side in (source, target))
    # The index that a frame gets by default says no more than the number of its rows.
    are_default = are_ignored and all(
        side.index.equals(sys.modules["pandas"].RangeIndex(len(side))) for side in (source, target)
    )
    if are_ignored and not are_default and not source.index.sort_values().equals(target.index.sort_values()):
        warnings.warn(
            "the frames' indexes differ, and were not compared; give `key`, which may be 'index'", stacklevel=3
        )


def index_levels(frame: Any, key: list[str]) -> dict[str, int]:
    """The position of each level of the index that is compared, by its name as a column."""
    index, columns = frame.index, [str(name) for name in getattr(frame, "columns", [])]
    levels = {}
    for position, own_name in enumerate(index.names):
        default = "index" if index.nlevels == 1 else f"level_{position}"
        name = default if own_name is None else str(own_name)
        if _has_row_numbers(frame) and (name not in key or name in columns):
            continue
        if name not in columns:
            levels[name] = position
        # `set_index(..., drop=False)` leaves the same values in a column, so they need not be compared twice.
        elif not index.get_level_values(position).equals(
            sys.modules["pandas"].Index(frame.iloc[:, columns.index(name)])
        ):
            levels[f"{name}_index"] = position
    return levels


def shared_index(source: object, target: object) -> list[str]:
    """The names of the index's levels, if both sides are of pandas and have the same ones."""
    if not (is_pandas(source) and is_pandas(target)):
        return []
    names = list(index_levels(source, []))
    return names if set(names) == set(index_levels(target, [])) else []


def to_arrow(frame: Any, key: list[str], is_left_out: Callable[[str], bool]) -> Any:
    pyarrow = require_pyarrow()
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    columns = [(name, frame.index.get_level_values(level)) for name, level in index_levels(frame, key).items()]
    columns += [(_column_name(name), values) for name, values in frame.items()]
    if not columns:
        return pyarrow.table({"index": range(len(frame))}).select([])
    arrays = [_to_array(name, values, is_left_out(name)) for name, values in columns]
    return pyarrow.Table.from_arrays(arrays, [name for name, _ in columns])


def _column_name(name: object) -> str:
    return ".".join(str(part) for part in name if part != "") if isinstance(name, tuple) else str(name)


def _to_array(name: str, values: Any, is_left_out: bool) -> Any:
    pyarrow = require_pyarrow()
    try:
        return _objects.to_array(_plain(values), sys.modules["pandas"], pyarrow)
    except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
        if is_left_out:
            return pyarrow.array([ascii(value) for value in values])
        raise Error(
            f"the values of `{name}` fit no one type: {error}\n"
            "  hint: convert the column first, as with .astype(str), or leave it out with `exclude`"
        ) from error


def _plain(values: Any) -> Any:
    """The values as a Series that is not sparse, and that holds Python objects if Arrow has no type for them."""
    pandas = sys.modules["pandas"]
    values = pandas.Series(values, dtype=values.dtype)
    dtype = values.dtype.categories.dtype if isinstance(values.dtype, pandas.CategoricalDtype) else values.dtype
    if isinstance(dtype, pandas.SparseDtype):
        return values.sparse.to_dense()
    is_foreign = isinstance(dtype, pandas.PeriodDtype | pandas.IntervalDtype) or dtype.kind == "c" or dtype == object
    return values.astype(object) if is_foreign else values
