"""A line that shows how a comparison is getting on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Watcher: TypeAlias = Callable[[str, int], object]
Progress: TypeAlias = bool | Watcher | None

# Quicker work shows no line, which would only flicker.
_FIRST_LINE_SECONDS = 1.0


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _Line:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._text = ""
        self._display: Any = None

    def update(self, phase: str, rows: int) -> None:
        seconds = time.monotonic() - self._started
        if seconds >= _FIRST_LINE_SECONDS:
            self.show(f"{phase}, {rows:,} rows read, {seconds:.0f} s" if rows else f"{phase}, {seconds:.0f} s")

    def show(self, text: str) -> None:
        if text == self._text:
            return
        if not is_in_notebook():
            print(f"\r{' ' * len(self._text)}\r{text}", end="", file=sys.stderr, flush=True)
        elif self._display is None:
            self._display = sys.modules["IPython"].display.display({"text/plain": text}, raw=True, display_id=True)
        else:
            self._display.update({"text/plain": text}, raw=True)
        self._text = text


@contextmanager
def watching(progress: Progress) -> Iterator[Watcher | None]:
    """Gives the function to call with the progress of one piece of work, and clears its line afterwards."""
    if callable(progress):
        yield progress
    elif progress or (progress is None and is_in_notebook()):
        line = _Line()
        try:
            yield line.update
        finally:
            line.show("")
    else:
        yield None
