"""Frames of every library and type give exact counts."""

import datetime
import decimal
import random
import uuid

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from conftest import counts, orders

import whydiff


def saved(table, name):
    pq.write_table(table, name)
    return name


KINDS = {
    "pyarrow": lambda table, _: table,
    "reader": lambda table, _: table.to_reader(max_chunksize=777),
    "pandas": lambda table, _: table.to_pandas(),
    "polars": lambda table, _: pl.from_arrow(table),
    "lazy": lambda table, _: pl.from_arrow(table).lazy(),
    "duckdb": lambda table, _: duckdb.from_arrow(table),
    "file": saved,
}


# Frames of 10,000 rows are compared without the rows that they share, and those of 500 whole.
@pytest.mark.parametrize("rows", [500, 10_000])
@pytest.mark.parametrize("source,target", [(kind, "polars") for kind in KINDS] + [("pandas", kind) for kind in KINDS])
def test_each_kind_of_side(source, target, rows):
    result = whydiff.diff(KINDS[source](orders(rows), "a.parquet"), KINDS[target](orders(rows, True), "b.parquet"))
    assert counts(result) == (rows // 10 + rows // 50, 1, 0)
    found = {cause.label: (cause.rows, cause.where) for cause in result.causes}
    assert found["TimeZoneShift"] == (rows // 10, "country = 'AT'")
    assert found["Rounding"][0] == rows // 50
    total = next(total for total in result.report["totals"] if total["column"] == "total")
    assert float(total["source"]) == pytest.approx(pc.sum(orders(rows)["total"]).as_py())


D = decimal.Decimal
NANOS = [1_900_000_000_000_000_001, 1_900_000_000_000_000_002]
# Two values of each type that differ as little as the type allows.
PAIRS = {
    "bool": pa.array([True, False]),
    "int8": pa.array([-128, -127], pa.int8()),
    "int64": pa.array([2**63 - 1, 2**63 - 2]),
    "uint64": pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
    "float16": pa.array([1.0, 1.001], pa.float32()).cast(pa.float16()),
    "float32": pa.array([1.0, 1.0000001], pa.float32()),
    "float64": pa.array([0.3, 0.30000000000000004]),
    "nan": pa.array([float("nan"), None]),
    "decimal": pa.array([D("1" * 28 + ".0000000001"), D("1" * 28 + ".0000000002")], pa.decimal128(38, 10)),
    "decimal32": pa.array([D("1.01"), D("1.02")], pa.decimal32(5, 2)),
    "decimal256": pa.array([D("1" * 70), D("1" * 69 + "2")], pa.decimal256(76, 0)),
    "negative_scale": pa.array([D("100"), D("200")], pa.decimal128(5, -2)),
    "text": pa.array(["a", "a "]),
    "empty_text": pa.array(["", None]),
    "nul": pa.array(["a\0b", "a\0c"], pa.large_string()),
    "view": pa.array(["x" * 30 + "é", "x" * 30 + "e"], pa.string_view()),
    "bytes": pa.array([b"\xff\0", b"\xff"]),
    "fixed_bytes": pa.array([b"ab", b"ac"], pa.binary(2)),
    "uuid": pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes], pa.uuid()),
    "json": pa.array(['{"a": 1}', '{"a": 2}'], pa.json_()),
    "date": pa.array([datetime.date(1, 1, 1), datetime.date(1, 1, 2)]),
    "date64": pa.array([0, 86_400_000], pa.date64()),
    "seconds": pa.array([2**62, 2**62 + 1], pa.timestamp("s")),
    "millis": pa.array([1, 2], pa.timestamp("ms", "Europe/Berlin")),
    "nanos": pa.array(NANOS, pa.timestamp("ns")),
    "nanos_with_zone": pa.array(NANOS, pa.timestamp("ns", "UTC")),
    "time": pa.array([1, 2], pa.time64("ns")),
    "time_in_micros": pa.array([1000, 2000], pa.time64("ns")),
    "time32": pa.array([1, 2], pa.time32("s")),
    "duration": pa.array([1, 2], pa.duration("ns")),
    "interval": pa.array([pa.MonthDayNano([1, 2, 3]), pa.MonthDayNano([1, 2, 4])]),
    "dictionary": pa.array(["a", "b"]).dictionary_encode(),
    "list": pa.array([[1, None], [1]]),
    "fixed_list": pa.array([[1.5, 2], [1.5, 3]], pa.list_(pa.float64(), 2)),
    "struct": pa.array([{"a": [NANOS[0]]}, {"a": [NANOS[1]]}], pa.struct({"a": pa.list_(pa.timestamp("ns"))})),
    "map": pa.array([[("k", 1)], [("k", None)]], pa.map_(pa.string(), pa.int32())),
}


def picked(values, positions):
    if values.type == pa.string_view():
        return picked(values.cast(pa.string()), positions).cast(values.type)
    return values.take(pa.array(positions, pa.int32()))


@pytest.mark.parametrize("rows", [10, 7000])
def test_every_type_shows_its_least_difference(rows):
    def table(last):
        columns = {name: picked(pair, [1, 1, 1] + [0, 1, None] * rows + [last]) for name, pair in PAIRS.items()}
        # Slicing gives every array an offset into its buffers.
        return pa.table({"id": range(3 * rows + 4), **columns}).slice(3)

    result = whydiff.diff(table(0), table(1), key="id")
    assert counts(result) == (1, 0, 0)
    assert {column["source"] for column in result.report["columns"] if column["changed"] == 1} == set(PAIRS)
    assert len(result.rows()) == 1
    assert whydiff.diff(table(0), table(0), key="id").verdict == "same"


def test_a_frame_equals_its_own_parquet_file():
    unwritable = {"interval", "negative_scale", "seconds"}
    table = pa.table({"id": [1, 2], **{name: pair for name, pair in PAIRS.items() if name not in unwritable}})
    assert counts(whydiff.diff(table, saved(table, "a.parquet"), key="id")) == (0, 0, 0)


def test_encodings_and_units_do_not_matter():
    plain = pa.table({"id": [1, 2], "a": ["x", "x"], "t": pa.array([1, 2], pa.timestamp("s"))})
    other = {"id": [1, 2], "a": pc.run_end_encode(plain["a"]), "t": plain["t"].cast(pa.timestamp("ns"))}
    result = whydiff.diff(plain, pa.table(other), strict_schema=True)
    assert (result.verdict, result.report["schema"]) == ("same", [])


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_give_the_counts_of_a_plain_model(seed):
    chance = random.Random(seed)

    def row():
        return (
            chance.choice([None, 0, 1, chance.random()]),
            chance.choice([None, "", "a", "b" * 20]),
            chance.random() < 0.5,
        )

    source = {(n // 3, f"k{n % 3}"): row() for n in range(chance.choice([300, 9000, 40_000]))}
    share = chance.choice([0, 0.001, 0.1, 0.9])
    target = {
        key: row() if chance.random() < share else old for key, old in source.items() if chance.random() >= share / 5
    }
    target |= {(-n, "new"): row() for n in range(chance.randrange(5))}

    def frame(rows):
        items = chance.sample(list(rows.items()), len(rows)) if chance.random() < 0.5 else rows.items()
        table = pa.table(dict(zip("abxyz", map(list, zip(*(key + cells for key, cells in items))))))
        table = pa.Table.from_batches(table.to_batches(chance.choice([97, 5000, 10**6])))
        return chance.choice([table, pl.from_arrow(table, rechunk=False)])

    changed = {key for key in source.keys() & target.keys() if source[key] != target[key]}
    result = whydiff.diff(frame(source), frame(target), key=["a", "b"])
    assert counts(result) == (len(changed), len(source.keys() - target.keys()), len(target.keys() - source.keys()))
    assert set(result.rows().to_polars().select("a", "b").rows()) == changed | (source.keys() ^ target.keys())


@pytest.mark.parametrize("key", [5, None])
def test_a_repeated_or_missing_key_is_not_lost_among_shared_rows(key):
    table = orders(10_000)
    extra = table.slice(4, 1).set_column(0, "id", pa.array([key], pa.int64()))
    assert counts(whydiff.diff(table, pa.concat_tables([table, extra]), key="id")) == (0, 0, 1)


def test_names_that_sql_would_confuse():
    names = ["id", "x", "X", "x", "", 'a"; --', "whydiff_text_1"]
    source = pa.Table.from_arrays([pa.array([1, 2])] * len(names), names)
    for position in range(1, len(names)):
        result = whydiff.diff(source, source.set_column(position, names[position], pa.array([1, 3])), key="id")
        assert [column["changed"] for column in result.report["columns"]] == [int(n == position) for n in range(1, 7)]


def test_empty_frames():
    table = orders(5)
    assert counts(whydiff.diff(table, table.slice(0, 0), key="id")) == (0, 5, 0)
    assert counts(whydiff.diff(table, pl.DataFrame())) == (0, 5, 0)
    assert whydiff.diff(table.slice(0, 0), table.slice(0, 0)).verdict == "same"


def test_what_cannot_be_compared_is_refused_by_name():
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])])
    with pytest.raises(whydiff.Error, match="column `u`: a union"):
        whydiff.diff(pa.table({"u": union}), orders(1))
    with pytest.raises(whydiff.Error, match="`o` holds Python objects"):
        whydiff.diff(pl.DataFrame({"o": [object()]}), orders(1))


def test_a_stream_that_breaks_off_gives_no_verdict():
    def batches():
        yield from orders(5).to_batches()
        raise OSError("the disk is gone")

    with pytest.raises(whydiff.Error, match="the disk is gone"):
        whydiff.diff(orders(5), pa.RecordBatchReader.from_batches(orders(5).schema, batches()))


def test_types_that_a_library_does_not_export_plainly():
    def frame(last):
        return pl.DataFrame(
            {
                "id": [1],
                "none": [None],
                "empty": [[]],
                "o": [object()],
                "big": pl.Series([2**100 + last], dtype=pl.Int128),
            }
        )

    assert [counts(whydiff.diff(frame(0), frame(last), key="id", exclude="o")) for last in (0, 1)] == [
        (0, 0, 0),
        (1, 0, 0),
    ]
    with pytest.raises(whydiff.Error, match="of `t` exactly"):
        whydiff.diff(duckdb.sql("select '10:00:00+02'::timetz as t"), orders(1))


def test_one_stream_as_both_sides():
    reader = orders(5).to_reader()
    assert whydiff.diff(reader, reader).report["rows"]["unchanged"] == 5
