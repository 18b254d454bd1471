"""What can be a side, and how each kind is handed to the native module."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Protocol, TypeAlias

from . import _native, _pandas, _polars
from ._errors import Error, SettingsError


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@dataclass(frozen=True)
class Relation:
    """A table or a query in a database. `table` and `query` make one."""

    # A URL may hold a password, so it stays out of notebooks and test logs.
    connection: str = field(repr=False)
    table: str | None = None
    query: str | None = None


Side: TypeAlias = str | os.PathLike[str] | Relation | ArrowStream


def table(connection: str, name: str) -> Relation:
    """A table or a view. `connection` is a URL such as `postgres://me@db/shop`, or a name in `whydiff.toml`."""
    return Relation(connection, table=name)


def query(connection: str, sql: str) -> Relation:
    """The rows of a SELECT statement, which runs in the database of `connection`."""
    return Relation(connection, query=sql)


def as_setting(side: Side) -> dict[str, str | None] | None:
    """The side as a spec file writes it, or None for a frame."""
    if isinstance(side, Relation):
        return {"connection": side.connection, "table": side.table, "query": side.query}
    return {"file": os.fspath(side)} if isinstance(side, str | os.PathLike) else None


def as_frame(side: Any, settings: dict[str, Any]) -> _native.Frame:
    name = f"{type(side).__module__.partition('.')[0].lstrip('_')}.{type(side).__name__}"
    key = [name for pair in listed(settings.get("key")) for name in pair.split("=")]

    def is_left_out(column: str) -> bool:
        return column not in key and _is_left_out(column, settings)

    if name.startswith("duckdb."):
        _require_exact_export(side, is_left_out)
    if _pandas.is_pandas(side):
        parts = [_pandas.to_arrow(side, key, is_left_out)]
    elif _polars.is_polars(side):
        parts = _polars.to_parts(side, is_left_out)
    elif hasattr(side, "__arrow_c_stream__"):
        parts = [side]
    else:
        raise SettingsError(
            f"a {type(side).__name__} cannot be compared\n"
            "  hint: a side is a data frame, a path, whydiff.table(URL, NAME) or whydiff.query(URL, SQL)"
        )
    return _native.Frame(name, [part.__arrow_c_stream__() for part in parts])


def _require_exact_export(relation: Any, is_left_out: Callable[[str], bool]) -> None:
    """DuckDB exports these types without their zone, their sign or their meaning."""
    for column, kind in zip(getattr(relation, "columns", []), getattr(relation, "types", [])):
        if re.search(r"\b(TIME WITH TIME ZONE|TIMETZ|UHUGEINT|BIT|VARINT|BIGNUM)\b", str(kind)) and not is_left_out(
            column
        ):
            raise Error(f"DuckDB does not hand over the {kind} of `{column}` exactly\n  hint: cast it to VARCHAR")


def listed(setting: object) -> list[str]:
    return [] if setting is None else [str(name) for name in (setting if isinstance(setting, list) else [setting])]


def _is_left_out(column: str, settings: dict[str, Any]) -> bool:
    def is_in(setting: str) -> bool:
        return any(fnmatchcase(column.lower(), pattern.lower()) for pattern in listed(settings.get(setting)))

    return is_in("exclude") or ("columns" in settings and not is_in("columns"))
