"""The differing rows."""

from typing import Any

from . import _native, _pandas


class Rows:
    """A table of differing rows, which pandas, Polars, PyArrow and DuckDB can all read.

    It has `diff_status`, the key, then `NAME_source`, `NAME_target` and `NAME_differs` for each compared column, and
    last `diff_labels`.
    """

    __module__ = "whydiff"

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<whydiff.Rows: {len(self):,} of them; use .to_pandas() or .to_polars()>"

    @property
    def columns(self) -> list[str]:
        return self._rows.columns()

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. Integers and booleans get pandas' nullable types, so that a gap makes none a float."""
        import pandas

        pyarrow = _pandas.require_pyarrow()
        nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
        return pyarrow.table(self).to_pandas(types_mapper=nullable.get)

    def to_polars(self) -> Any:
        """A `polars.DataFrame`."""
        import polars

        return polars.DataFrame(self)
