"""`diff` and `assert_same`."""

import datetime
import decimal
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native, _pandas
from ._errors import SettingsError
from ._progress import Progress, is_in_notebook, watching
from ._result import Result
from ._sides import Side, as_frame, as_setting, listed


def diff(
    source: Side,
    target: Side,
    *,
    config: str | os.PathLike[str] | None = None,
    progress: Progress = None,
    **settings: Any,
) -> Result:
    """Compares two sides, and finds the causes of their differences.

    A side is a frame of pandas, Polars, PyArrow or DuckDB, the path of a file, `table(...)` or `query(...)`.

    The settings are those of the spec file, which are the command's flags with `_` for `-`. The usual ones are:

        key="id"                        # or a list of columns; by default it is found
        exclude=["loaded_at"]           # or columns=[...], to compare only those
        tolerance={"amount": "0.01"}    # an amount, a percentage such as "0.1%", or a time such as "2s"
        where="placed >= '2031-01-01'"
        map={"total": "amount"}         # a column of the source, and its name in the target
        accept="expected.toml"          # differences that are expected

    `config` names the spec file that has connections and defaults. It is `whydiff.toml`, if that exists.

    `progress` is True, False, or a function that takes the phase of the work and the number of rows read. By default
    progress is shown only in a notebook.

    Raises `whydiff.Error` if the sides cannot be compared.
    """
    settings = json.loads(json.dumps(settings, default=_plain))
    settings = {name: value for name, value in settings.items() if value is not None}
    # pandas allows numbers as the names of columns.
    for name in settings.keys() & {"key", "columns", "exclude"}:
        settings[name] = listed(settings[name])
    has_no_key = not settings.keys() & {"key", "no_key"}
    if has_no_key and (index := _pandas.shared_index(source, target)):
        settings["key"] = index
    frames: list[_native.Frame | None] = []
    for name, side in (("source", source), ("target", target)):
        if setting := as_setting(side):
            settings[name] = setting
        # A stream can be read only once.
        frames.append(None if setting else frames[0] if frames and target is source else as_frame(side, settings))
    with watching(progress) as watcher:
        result = Result(_native.Comparison(json.dumps(settings), frames, config, is_in_notebook(), watcher), progress)
    if has_no_key and result.passed:
        _pandas.warn_of_ignored_index(source, target)
    return result


def assert_same(source: Side, target: Side, **settings: Any) -> None:
    """Raises AssertionError, with the causes as its message, where the command would exit with status 1.

    It takes the arguments of `diff`. Put the expected rows first.
    """
    __tracebackhide__ = True  # pytest then shows the test's own line.
    result = diff(source, target, **settings)
    if not result.passed:
        raise AssertionError(f"{_headline(result)}\n\n{result}")


def _headline(result: Result) -> str:
    """One line, which is all that pytest's summary has room for."""
    causes = sorted(result.causes, key=lambda cause: -cause.rows)
    reasons = [f"{cause.summary} ({cause.rows:,} {'row' if cause.rows == 1 else 'rows'})" for cause in causes]
    reasons += [change["summary"] for change in result.report["schema"]]
    line = "; ".join(reasons[:3] + ([f"and {len(reasons) - 3} more"] if len(reasons) > 3 else [])) or result.verdict
    return "".join(character if character.isprintable() else "\N{REPLACEMENT CHARACTER}" for character in line)


def _plain(value: object) -> object:
    """A setting's value in a type that JSON has."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, decimal.Decimal | datetime.date):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise SettingsError(f"a setting cannot be a {type(value).__name__}")
