import datetime

import pyarrow as pa
import pytest


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def orders(rows, changed=False):
    """With `changed`, the Austrian orders are two hours late, every 50th total is rounded, and order 7 is gone."""
    ids = [n for n in range(1, rows + 1) if not (changed and n == 7)]
    start = datetime.datetime(2031, 3, 1)

    def total(n):
        exact = (n * 7919 % 200_000 * 10 + (3 if n % 50 == 0 else 0)) / 1000
        return round(exact, 2) if changed else exact

    return pa.table(
        {
            "id": ids,
            "country": [("DE", "FR", "NL", "ES", "IT")[n * 7 % 11 % 5] if n % 10 != 3 else "AT" for n in ids],
            "placed": [
                start + datetime.timedelta(minutes=47 * n + (120 if changed and n % 10 == 3 else 0)) for n in ids
            ],
            "total": [total(n) for n in ids],
        }
    )


def counts(result):
    return tuple(result.report["rows"][name] for name in ("changed", "removed", "added"))
