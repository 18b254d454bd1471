"""Compares two data frames, files, tables or queries, and says why they differ.

result = whydiff.diff(before, after, key="id")
print(result)                   # the causes, each with SQL that reproduces it
result.rows().to_pandas()       # the differing rows

whydiff.assert_same(expected, actual, key="id")
"""

from ._compare import assert_same, diff
from ._errors import AccessError, ConnectError, Error, LimitError, SettingsError, TableNotFoundError
from ._native import VERSION
from ._result import Cause, Repair, Result
from ._rows import Rows
from ._sides import Relation, query, table

__version__ = VERSION
__all__ = [
    "AccessError",
    "Cause",
    "ConnectError",
    "Error",
    "LimitError",
    "Relation",
    "Repair",
    "Result",
    "Rows",
    "SettingsError",
    "TableNotFoundError",
    "assert_same",
    "diff",
    "query",
    "table",
]
