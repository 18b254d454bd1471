"""A column of Python objects as an Arrow array.

PyArrow gives such a column the type of its first values, and silently drops what later ones have beyond that: a time, a
zone, nanoseconds, or the difference between text and bytes. So it gets only values that are all of one kind.
"""

import decimal
import json
from collections.abc import Iterable
from typing import Any

# The kinds that PyArrow converts exactly, also within a list or a dict.
_EXACT = {
    "str",
    "bytes",
    "bool",
    "number",
    "Decimal",
    "UUID",
    "date",
    "time",
    "datetime",
    "datetime with a zone",
    "timedelta",
}
# Arrow has no type for these, and their text names them exactly.
_AS_TEXT = {"Period", "Interval", "complex", "complex128", "time with a zone"}
# pandas tells these at C's speed, and PyArrow converts them exactly or fails.
_PLAIN = {"string", "bytes", "boolean", "floating", "mixed-integer-float", "decimal", "empty"}


def to_array(values: Any, pandas: Any, pyarrow: Any) -> Any:
    """Takes a Series. Raises TypeError if no one type holds all of its values."""
    inferred = pandas.api.types.infer_dtype(values, skipna=True) if values.dtype == object else None
    if inferred is None or inferred in _PLAIN:
        return pyarrow.array(values, from_pandas=True)
    cells = [None if _is_missing(value, pandas) else value for value in values]
    kinds = {_kind(cell, pandas) for cell in cells if cell is not None}
    if inferred == "integer" and any(cell is not None and abs(int(cell)) >= 2**63 for cell in cells):
        return pyarrow.array([None if cell is None else decimal.Decimal(int(cell)) for cell in cells])
    if len(kinds) == 1 and kinds <= _AS_TEXT:
        return pyarrow.array([None if cell is None else str(cell) for cell in cells])
    is_of_times = any(all(kind.startswith(name) for kind in kinds) for name in ("datetime", "timedelta"))
    if is_of_times and any("nanoseconds" in kind for kind in kinds) and (times := pandas.Series(cells)).dtype != object:
        return pyarrow.array(times)
    if _is_uniform(cells, pandas):
        return pyarrow.array(cells, from_pandas=True)
    if kinds <= {"list", "dict"}:
        texts = pyarrow.array([None if cell is None else json.dumps(cell, default=_as_list) for cell in cells])
        return pyarrow.ExtensionArray.from_storage(pyarrow.json_(), texts)
    raise TypeError(" and ".join(sorted(kinds)))


def _is_missing(value: object, pandas: Any) -> bool:
    return pandas.isna(value) is True


def _kind(value: object, pandas: Any) -> str:
    types = pandas.api.types
    if types.is_bool(value) or types.is_integer(value) or types.is_float(value):
        return "bool" if types.is_bool(value) else "number"
    if isinstance(value, str | dict) or (types.is_list_like(value) and not isinstance(value, set | frozenset)):
        return "str" if isinstance(value, str) else "dict" if isinstance(value, dict) else "list"
    name = {pandas.Timestamp: "datetime", pandas.Timedelta: "timedelta"}.get(type(value), type(value).__name__)
    name += "" if getattr(value, "tzinfo", None) is None else " with a zone"
    return name + (" in nanoseconds" if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0) else "")


def _is_uniform(cells: Iterable[Any], pandas: Any) -> bool:
    """Whether the values are of one exact kind, and so are those at each place within them."""
    present = [cell for cell in cells if not _is_missing(cell, pandas)]
    kinds = {_kind(cell, pandas) for cell in present}
    if kinds == {"list"}:
        return _is_uniform((element for cell in present for element in cell), pandas)
    if kinds == {"dict"}:
        names = present[0].keys()
        has_one_shape = bool(names) and all(cell.keys() == names for cell in present)
        return has_one_shape and all(_is_uniform((cell[name] for cell in present), pandas) for name in names)
    return len(kinds) <= 1 and kinds <= _EXACT


def _as_list(value: Any) -> object:
    """NumPy's arrays and numbers are the only values that JSON lacks and that lose nothing in it."""
    if getattr(getattr(value, "dtype", None), "kind", "-") in "biufUO":
        return value.tolist()
    raise TypeError(f"its lists or dicts differ in what they hold, and some have a {type(value).__name__}")
