"""What a comparison found, and what can be done with it."""

import html
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NoReturn

from . import _native
from ._progress import Progress, watching
from ._rows import Rows


@dataclass(frozen=True)
class Cause:
    """One reason why rows differ."""

    __module__ = "whydiff"

    id: str
    """It is the same in every run that finds this cause."""
    label: str
    """The kind of cause, such as `Rounding`. It is `Other` if none was found."""
    summary: str
    status: Literal["changed", "removed", "added", "rekeyed"]
    columns: tuple[str, ...]
    rows: int
    """The number of rows that have it."""
    rule: str | None
    """SQL over the source's columns that gives the target's value."""
    where: str | None
    """SQL for the rows that it happened to."""
    details: dict[str, Any] = field(repr=False, compare=False)
    """Its entry in the report's `clusters`, with its examples and how well the rule holds."""


@dataclass(frozen=True, repr=False)
class Repair:
    """The SQL that would repair a target. Nothing has been changed."""

    __module__ = "whydiff"

    script: str
    undo: str
    """The script that restores the target once `script` has run."""
    report: dict[str, Any]
    """What the script does and what it leaves alone, as `whydiff repair --format json` gives it."""
    _summary: str

    def __repr__(self) -> str:
        return self._summary


class Result:
    """The outcome of `diff`. It prints as the terminal report, and a notebook shows the HTML one.

    Where a method takes causes, each is a `Cause`, its id, or a label such as `"Rounding"`.
    """

    __module__ = "whydiff"

    def __init__(self, comparison: _native.Comparison, progress: Progress) -> None:
        self._comparison, self._progress = comparison, progress

    @cached_property
    def report(self) -> dict[str, Any]:
        """The JSON report."""
        return dict(json.loads(self._comparison.render("json")))

    @property
    def verdict(self) -> Literal["same", "different", "inconclusive"]:
        verdict: Literal["same", "different", "inconclusive"] = self.report["verdict"]
        return verdict

    @property
    def passed(self) -> bool:
        """Whether the command would exit with status 0. Unlike the verdict, it follows `fail_above` and `fail_on`."""
        return not self._comparison.is_failure()

    @cached_property
    def causes(self) -> list[Cause]:
        """The causes, in the report's order. One that several columns share is listed once."""
        return [_cause(cluster) for cluster in self.report["clusters"] if cluster["part_of"] is None]

    def rows(self, *causes: Cause | str) -> Rows:
        """The differing rows that have any of these causes, or all of them.

        If the comparison did not keep them because they were many, the sides are compared again.
        """
        with watching(self._progress) as watcher:
            return Rows(self._comparison.rows(_names(causes), watcher))

    def accept(self, cause: Cause | str, *more: Cause | str) -> "Result":
        """Compares the sides again with these causes taken as expected, and returns what is left."""
        with watching(self._progress) as watcher:
            return Result(self._comparison.accept(_names((cause, *more)), watcher), self._progress)

    def save_rules(self, path: str | os.PathLike[str]) -> None:
        """Writes the accepted rules, and then the causes as rules to review. `diff(..., accept=path)` reads them."""
        with watching(self._progress) as watcher:
            Path(path).write_text(self._comparison.rules(watcher), encoding="utf-8")

    def repair(self, *causes: Cause | str, delete: bool = False) -> Repair:
        """Compares the sides again, and gives the script that repairs these causes in the target, or all of them.

        The target must be a table. Rows that only it has are deleted only with `delete`.
        """
        with watching(self._progress) as watcher:
            script, undo, report, summary = self._comparison.repair(_names(causes), delete, watcher)
        return Repair(script, undo, json.loads(report), summary.rstrip())

    def to_html(self) -> str:
        """The report as one self-contained page."""
        return self._comparison.render("html")

    def to_markdown(self) -> str:
        return self._comparison.render("markdown")

    def __repr__(self) -> str:
        return self._comparison.render("text").rstrip()

    def _repr_html_(self) -> str:
        # Within a frame, a bare fragment would link to the notebook's own address.
        page = self.to_html().replace('<a href="#', '<a href="about:srcdoc#')
        # In a frame of its own, the page's styles and scripts cannot reach the notebook.
        return (
            '<iframe title="whydiff report" sandbox="allow-scripts" '
            'style="width: 100%; height: 640px; border: 1px solid #8884; resize: vertical" '
            f'srcdoc="{html.escape(page)}"></iframe>'
        )

    def __bool__(self) -> NoReturn:
        # Otherwise `assert whydiff.diff(a, b)` would always pass.
        raise TypeError("a Result is neither true nor false; test its .verdict, or use whydiff.assert_same")


def _cause(cluster: dict[str, Any]) -> Cause:
    same_names = {name: cluster[name] for name in ("id", "summary", "status", "rows", "rule", "where")}
    return Cause(**same_names, label=cluster["labels"][0], columns=tuple(cluster["columns"]), details=cluster)


def _names(causes: tuple[Cause | str, ...]) -> list[str]:
    return [cause.id if isinstance(cause, Cause) else cause for cause in causes]
