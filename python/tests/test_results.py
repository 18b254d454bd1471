"""What a result gives, and the errors."""

import datetime
import decimal
import html
import os
import pathlib
import pickle
import socket
import sqlite3

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from conftest import counts, orders

import whydiff


@pytest.fixture
def result():
    return whydiff.diff(orders(500), orders(500, True), key="id")


def test_it_prints_as_the_terminal_report(result):
    assert str(result).startswith("pyarrow.Table -> pyarrow.Table    key: id    different")
    assert "placed moved +2 h where country = 'AT'" in str(result)
    assert "TimeZoneShift" in result.to_markdown()
    assert (result.verdict, result.passed) == ("different", False)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(result)


def test_a_notebook_gets_the_page_inside_a_frame():
    text = '"></iframe><script>alert(1)</script>'
    result = whydiff.diff(pa.table({"id": [1], "a": ["x"]}), pa.table({"id": [1], "a": [text]}))
    shown = result._repr_html_()
    assert shown.count("<") == 2 and 'sandbox="allow-scripts"' in shown
    page = html.unescape(shown.split('srcdoc="')[1].removesuffix('"></iframe>'))
    assert page.replace("about:srcdoc#", "#") == result.to_html() and text not in page
    assert 'href="about:srcdoc#' in page and 'href="#' not in page


def test_rows_have_their_types(result):
    assert len(result.rows()) == 61
    for cause in result.causes:
        assert len(result.rows(cause)) == cause.rows
    late = result.rows("TimeZoneShift").to_polars()
    assert (late["placed_target"] - late["placed_source"]).unique().to_list() == [datetime.timedelta(hours=2)]
    frame = result.rows().to_pandas().set_index("id")
    assert frame.loc[7, "diff_status"] == "removed" and frame.loc[50, "total_target"] == round(
        frame.loc[50, "total_source"], 2
    )
    assert str(frame["total_differs"].dtype) == "boolean"
    rows = result.rows("Rounding", "TimeZoneShift")
    assert duckdb.sql("select count(*) from rows").fetchall() == [(60,)] == [(len(rows),)]
    with pytest.raises(whydiff.Error, match="no cause has the id or label `Rounded`"):
        result.rows("Rounded")


def test_rows_keep_every_digit():
    def table(last):
        moment = pa.array([1_900_000_000_000_000_000 + last], pa.timestamp("ns", "Asia/Tokyo"))
        return pa.table(
            {
                "id": [1],
                "at": moment,
                "amount": [decimal.Decimal(f"{'9' * 25}.00{last}")],
                "big": pa.array([2**64 - last], pa.uint64()),
            }
        )

    rows = pa.table(whydiff.diff(table(1), table(2)).rows())
    assert rows["at_target"].cast(pa.int64()).to_pylist() == [1_900_000_000_000_000_002]
    assert rows["amount_target"].to_pylist() == table(2)["amount"].to_pylist()
    assert rows["big_target"].to_pylist() == [str(2**64 - 2)]


def many(path, offset):
    pl.DataFrame({"id": range(120_000)}).with_columns(
        **{f"c{n}": pl.col("id") % 977 + offset for n in range(9)}
    ).write_parquet(path)
    return path


def test_many_rows_are_fetched_when_they_are_asked_for():
    assert len(whydiff.diff(many("a.parquet", 0), many("b.parquet", 1)).rows()) == 120_000
    result = whydiff.diff("a.parquet", "b.parquet")
    many("b.parquet", 0)
    with pytest.raises(whydiff.Error, match="they have changed"):
        result.rows()


def test_no_values_gives_no_rows():
    result = whydiff.diff(orders(500), orders(500, True), no_values=True)
    for ask in (result.rows, lambda: result.save_rules("r.toml"), lambda: result.accept("Rounding")):
        with pytest.raises(whydiff.Error, match="hold values, which `no_values` forbids"):
            ask()


def test_accepting_and_saving_rules(result):
    left = result.accept("TimeZoneShift")
    assert counts(left) == (10, 1, 0)
    with pytest.raises(whydiff.Error, match="no rule that can be accepted"):
        left.accept("Other")
    left.accept("Rounding").save_rules(pathlib.Path("rules.toml"))
    assert counts(whydiff.diff(orders(500), orders(500, True), accept=pathlib.Path("rules.toml"))) == (0, 1, 0)


def test_a_frame_repairs_a_table():
    with sqlite3.connect("shop.db") as database:
        database.executescript(
            "create table t (id integer primary key, name text); insert into t values (1, 'a'), (2, 'x'), (9, 'z')"
        )
    sides = pl.DataFrame({"id": [1, 2, 3], "name": ["a", "it's", "c"]}), whydiff.table("sqlite://shop.db", "t")
    repair = whydiff.diff(*sides).repair(delete=True)
    assert "1 update, 1 insert, 1 delete" in str(repair) and repair.report["tables"][0]["deleted"] == 1
    database.executescript(repair.script)
    whydiff.assert_same(*sides)
    database.executescript(repair.undo)
    assert counts(whydiff.diff(*sides)) == (1, 1, 1)
    with pytest.raises(whydiff.Error, match="the target is a data frame"):
        whydiff.diff(*reversed(sides)).repair()


def test_a_frame_against_a_server_fetches_little():
    series = "select n as id, md5(n::text) as code, n * 0.25 as amount from generate_series(1, 200000) as t(n)"
    frame = duckdb.sql(series).pl().with_columns(code=pl.when(pl.col("id") != 5).then("code"))
    pathlib.Path("whydiff.toml").write_text('[connections.prod]\nurl = "${WHYDIFF_TEST_POSTGRES}"')
    result = whydiff.diff(frame, whydiff.query("prod", series), key="id")
    assert (counts(result), result.report["algorithm"]) == ((1, 0, 0), "hashdiff")
    assert result.report["cost"]["rows_fetched"] < 40_000


def test_settings_take_pythons_own_types():
    source, target = orders(500), orders(500, True)
    tolerance = {"total": decimal.Decimal("0.01"), "placed": datetime.timedelta(hours=2)}
    whydiff.assert_same(source, target, key=("id",), tolerance=tolerance, where="id <> 7", exclude=None)
    whydiff.assert_same(source, target, columns={"country"}, fail_above=1)


def test_a_failed_assertion_leads_with_the_causes():
    with pytest.raises(AssertionError) as failure:
        whydiff.assert_same(orders(500), orders(500, True))
    first, _, *report = str(failure.value).splitlines()
    assert first.startswith("placed moved +2 h where country = 'AT' (50 rows); total was rounded to 2 places (10 rows)")
    assert "  500 -> 499 rows:  60 changed, 1 removed, 0 added" in report


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


POSTGRES = os.environ["WHYDIFF_TEST_POSTGRES"]


@pytest.mark.parametrize(
    "side,settings,kind,words",
    [
        (orders(1), {"tolerence": 1}, whydiff.SettingsError, "did you mean `tolerance`"),
        (orders(1), {"threads": "many"}, whydiff.SettingsError, "threads: invalid type"),
        (orders(1), {"delimiter": ";"}, whydiff.SettingsError, "source_file="),
        (orders(1), {"key": "id", "no_key": True}, whydiff.SettingsError, "`key` and `no_key` contradict"),
        (orders(1), {"incremental": "id"}, whydiff.SettingsError, "a data frame has none"),
        ([1, 2], {}, whydiff.SettingsError, "a list cannot be compared"),
        (POSTGRES, {}, whydiff.SettingsError, "whydiff.table"),
        (orders(1), {"key": "nope"}, whydiff.Error, "nope"),
        ("missing.csv", {}, whydiff.Error, "missing.csv"),
        (whydiff.table(POSTGRES, "nope"), {}, whydiff.TableNotFoundError, "nope"),
        (whydiff.table(POSTGRES.replace("@", "hunter2@"), "t"), {}, whydiff.AccessError, "password"),
        (whydiff.table(f"postgres://me:hunter2@127.0.0.1:{closed_port()}/x", "t"), {}, whydiff.ConnectError, "connect"),
        (
            whydiff.query(POSTGRES, "select 1 as id from pg_sleep(60)"),
            {"timeout": "1s"},
            whydiff.LimitError,
            "timed out",
        ),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_errors_have_a_type_and_name_their_cause(side, settings, kind, words):
    with pytest.raises(whydiff.Error, match=words) as error:
        whydiff.diff(orders(1), side, **settings)
    assert type(pickle.loads(pickle.dumps(error.value))) is kind
    assert "hunter2" not in str(error.value) + repr(side)
