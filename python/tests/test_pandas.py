"""Frames of pandas behave as docs/python.md says."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import counts

import whydiff


def key(result):
    return [column["source"] for column in result.report["key"]]


def test_leftover_row_numbers_are_not_compared():
    frame = pd.DataFrame({"id": [3, 1, 2], "a": [1, 2, 3]})
    whydiff.assert_same(frame.sort_values("id"), frame.sort_values("id").reset_index(drop=True))


def test_row_numbers_are_the_key_if_asked():
    result = whydiff.diff(pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"a": [2, 1]}), key="index")
    assert (key(result), counts(result)) == (["index"], (2, 0, 0))


@pytest.mark.parametrize(
    "index,names",
    [
        (pd.Index([5, 6], name="n"), ["n"]),
        (pd.RangeIndex(2, name="n"), ["n"]),
        (pd.Index(["x", "y"]), ["index"]),
        (pd.date_range("2031-01-01", periods=2, tz="Asia/Tokyo"), ["index"]),
        (pd.period_range("2031-01", periods=2, freq="M"), ["index"]),
        (pd.MultiIndex.from_tuples([(1, "a"), (1, "b")], names=["n", None]), ["n", "level_1"]),
    ],
)
def test_any_other_index_is_the_key(index, names):
    result = whydiff.diff(pd.DataFrame({"a": [1, 2]}, index), pd.DataFrame({"a": [2, 1]}, index))
    assert (key(result), counts(result)) == (names, (2, 0, 0))


def test_an_index_equals_a_column_of_its_name():
    frame = pd.DataFrame({"id": [1, 2], "a": [5, 6]})
    whydiff.assert_same(frame.set_index("id"), frame)
    whydiff.assert_same(frame.set_index("id", drop=False), frame)
    assert not whydiff.diff(frame.set_axis(pd.Index([8, 9], name="id")), frame).passed


def test_every_missing_value_is_null():
    source = pd.DataFrame(
        {"id": [1, 2], "n": [1.0, np.nan], "s": pd.Series(["a", np.nan], dtype=object), "t": [pd.NaT] * 2}
    )
    target = pd.DataFrame(
        {"id": [1, 2], "n": pd.array([1, pd.NA], "Int64"), "s": pd.Categorical(["a", None]), "t": None}
    )
    whydiff.assert_same(source, target)
    assert counts(whydiff.diff(source[["id", "n"]], pl.DataFrame({"id": [1, 2], "n": [1.0, float("nan")]}))) == (
        1,
        0,
        0,
    )


def test_categoricals_are_compared_by_value_and_not_by_code():
    def frame(values, categories):
        return pd.DataFrame({"id": [1, 2], "c": pd.Categorical(values, categories)})

    whydiff.assert_same(frame(["a", "b"], ["a", "b"]), frame(["a", "b"], ["b", "a", "c"]))
    assert counts(whydiff.diff(frame(["a", "b"], ["a", "b"]), frame(["b", "a"], ["b", "a"]))) == (2, 0, 0)


@pytest.mark.parametrize(
    "source,target",
    [
        (pd.PeriodIndex(["1970-01"], freq="M"), pd.PeriodIndex(["1970-01-01"], freq="D")),
        (pd.cut([1], [0, 2]), pd.cut([1], [0, 2], right=False)),
        ([1 + 2j], [1 + 3j]),
        (pd.arrays.SparseArray([0]), pd.arrays.SparseArray([1])),
        (pd.Series([pd.Timestamp(1)], dtype=object), pd.Series([pd.Timestamp(2)], dtype=object)),
        (pd.Series([pd.Timedelta(1)], dtype=object), pd.Series([pd.Timedelta(2)], dtype=object)),
        ([datetime.time(1, tzinfo=datetime.timezone.utc)], [datetime.time(1, tzinfo=datetime.timezone.max)]),
        ([2**70], [2**70 + 1]),
        ([{"a": 1}], [{"a": 2}]),
        ([[{"a": 1}, {"a": 1, "b": None}]], [[{"a": 1, "b": None}, {"a": 1}]]),
        ([[1, "1"]], [["1", 1]]),
        (pd.Series([pd.Period("2031")], dtype=object), pd.Series([pd.Period("2031-01")], dtype=object)),
    ],
)
def test_types_of_pandas_and_python_keep_their_differences(source, target):
    source, target = (pd.DataFrame({"id": [1], "a": values}) for values in (source, target))
    assert counts(whydiff.diff(source, target, key="id")) == (1, 0, 0)
    whydiff.assert_same(source, source.copy())


@pytest.mark.parametrize(
    "values",
    [
        [1, "1"],
        ["a", b"a"],
        [{"a": "x"}, {"a": b"y"}],
        [[datetime.date(2031, 1, 1), datetime.datetime(2031, 1, 1, 9)], []],
        [[pd.Timestamp(1)], []],
        [pd.DateOffset(day=1), pd.DateOffset(day=2)],
        [datetime.date(2031, 1, 1), datetime.datetime(2031, 1, 1, 9)],
        [datetime.datetime(2031, 1, 1), datetime.datetime(2031, 1, 1, tzinfo=datetime.timezone.max)],
    ],
)
def test_a_column_of_mixed_objects_is_refused_unless_it_is_left_out(values):
    frame = pd.DataFrame({"id": [1, 2], "a": pd.Series(values, dtype=object)})
    with pytest.raises(whydiff.Error, match="the values of `a` fit no one type"):
        whydiff.diff(frame, frame)
    whydiff.assert_same(frame, frame, exclude="a")


def test_series_and_columns_of_several_levels():
    assert counts(whydiff.diff(pd.Series([1, 2], ["x", "y"]), pd.Series([1, 3], ["x", "y"]))) == (1, 0, 0)
    summary = pd.DataFrame({"g": [1, 2], "a": [3, 4]}).groupby("g").agg({"a": ["min", "max"]})
    assert [column["source"] for column in whydiff.diff(summary, summary).report["columns"]] == ["a.min", "a.max"]


def test_lists_and_dicts_equal_those_of_polars():
    cells = {"id": [1, 2], "l": [[1.5, None], []], "d": [{"a": [1], "b": "x"}, None]}
    whydiff.assert_same(pd.DataFrame(cells), pl.DataFrame(cells))
    whydiff.assert_same(pl.DataFrame(cells).to_pandas(), pl.DataFrame(cells))
    ragged = pd.DataFrame({**cells, "d": [{"b": "x", "a": [1]}, {}]})
    assert whydiff.diff(ragged, pl.DataFrame(cells), key="id").rows().to_polars()["id"].to_list() == [2]


def test_an_index_of_integers_is_not_ignored_in_silence():
    assert counts(whydiff.diff(pd.Series([1, 2, 3]), pd.Series([3, 2, 1]))) == (2, 0, 0)
    with pytest.warns(UserWarning, match="indexes differ"):
        whydiff.diff(pd.DataFrame({0: [1, 2]}, [2030, 2031]), pd.DataFrame({0: [1, 2]}, [2031, 1999]))
    with pytest.raises(whydiff.Error, match="no column to compare"):
        whydiff.diff(pd.DataFrame(index=range(3)), pd.DataFrame(index=range(5)))
    assert key(whydiff.diff(pd.DataFrame([[1, 2]]), pd.DataFrame([[1, 2]]), key=1)) == ["1"]
