//! Parquet that DuckDB's own reader would round, refuse or misread.

use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, Int64Array, ListArray, StringArray, StructArray};
use duckdb::arrow::buffer::OffsetBuffer;
use duckdb::arrow::compute::cast;
use duckdb::arrow::datatypes::{DataType, Field, TimeUnit};
use parquet::basic::Encoding;
use parquet::data_type::{DataType as Physical, FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;

use crate::support::{Engine, Folder, algorithms, writers};

fn typed(cells: &[&str], to: DataType) -> ArrayRef {
    cast(&StringArray::from(cells.to_vec()), &to).unwrap()
}

fn counted(cells: &[i64], to: DataType) -> ArrayRef {
    cast(&Int64Array::from(cells.to_vec()), &to).unwrap()
}

fn file(first_id: i64, values: ArrayRef, properties: Option<WriterProperties>) -> Vec<u8> {
    let ids = Arc::new(Int64Array::from_iter_values((first_id..).take(values.len())));
    writers::parquet(vec![("id".into(), ids), ("v".into(), values)], properties)
}

/// A file of one column, as other writers than Arrow's declare it.
fn raw<T: Physical>(column: &str, values: &[T::T]) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(&format!("message m {{ required {column}; }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut chunk = group.next_column().unwrap().unwrap();
    chunk.typed::<T>().write_batch(values, None, None).unwrap();
    chunk.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// How many rows of the source have no equal, by every algorithm.
#[track_caller]
fn differing(source: &[u8], target: impl AsRef<[u8]>) -> u64 {
    let folder = Folder::new();
    folder.write("a", source);
    folder.write("b", target);
    let counts = folder.diff(&["a", "b"]).counts();
    for algorithm in algorithms(true) {
        assert_eq!(folder.diff(&[&["a", "b"], algorithm].concat()).counts(), counts, "{algorithm:?}");
    }
    counts[1] + counts[2]
}

#[test]
fn wide_decimals_are_exact_at_any_depth() {
    let wide = |last: &str| typed(&["0.07", &format!("12345678901234567890.{last}")], DataType::Decimal256(76, 38));
    assert_eq!(differing(&file(0, wide("12"), None), file(0, wide("13"), None)), 1);
    let narrow = typed(&["0.07", "12345678901234567890.12"], DataType::Decimal128(30, 2));
    assert_eq!(differing(&file(0, wide("12"), None), file(0, narrow.clone(), None)), 0);
    let nested = |values: ArrayRef| {
        let records = StructArray::try_from(vec![("x", values)]).unwrap();
        let field = Arc::new(Field::new_list_field(DataType::Struct(records.fields().clone()), true));
        file(0, Arc::new(ListArray::new(field, OffsetBuffer::from_lengths([2, 0]), Arc::new(records), None)), None)
    };
    assert_eq!(differing(&nested(wide("12")), nested(wide("13"))), 1);
    assert_eq!(differing(&nested(wide("12")), nested(narrow)), 0);
}

#[test]
fn int96_keeps_its_nanoseconds_and_its_far_years() {
    let time = |day: u32, nanos: u32| Int96::from(vec![nanos, 0, day]);
    let (first_day, last_day) = (1_721_426, 5_373_484);
    for (nanos, fraction) in [(123_456_789, "123456789"), (123_456_000, "123456")] {
        let written = raw::<Int96Type>("int96 v", &[time(first_day, 0), time(last_day, nanos)]);
        assert_eq!(differing(&written, format!("v\n0001-01-01\n9999-12-31 00:00:00.{fraction}\n")), 0);
        assert_eq!(
            differing(&written, raw::<Int96Type>("int96 v", &[time(first_day, 0), time(last_day, nanos + 1)])),
            1
        );
    }
}

#[test]
fn a_duration_is_its_length_in_any_unit() {
    let seconds = file(0, counted(&[5, -93_600], DataType::Duration(TimeUnit::Second)), None);
    assert_eq!(
        differing(&seconds, file(0, counted(&[5000, -93_600_000], DataType::Duration(TimeUnit::Millisecond)), None)),
        0
    );
    assert_eq!(differing(&seconds, file(0, counted(&[5, -93_600], DataType::Duration(TimeUnit::Nanosecond)), None)), 2);
    assert_eq!(differing(&seconds, "id,v\n0,0 days 00:00:05\n1,-2 days +22:00:00\n"), 0);
    assert_eq!(differing(&seconds, "id,v\n0,P0DT0H0M5S\n1,-P1DT2H\n"), 0);
}

#[test]
fn split_bytes_and_geometries_are_read() {
    let split =
        WriterProperties::builder().set_dictionary_enabled(false).set_encoding(Encoding::BYTE_STREAM_SPLIT).build();
    assert_eq!(
        differing(&file(0, typed(&["1.5", "-2"], DataType::Decimal128(25, 3)), Some(split)), "id,v\n0,1.5\n1,-2\n"),
        0
    );
    let point = hex::decode("0101000000000000000000f83f0000000000000040").unwrap();
    let bytes: ArrayRef = Arc::new(duckdb::arrow::array::BinaryArray::from_vec(vec![&point]));
    let geo = KeyValue::new("geo".into(), r#"{"version":"1.0.0","columns":{"v":{"encoding":"WKB"}}}"#.to_string());
    let marked =
        file(0, bytes.clone(), Some(WriterProperties::builder().set_key_value_metadata(Some(vec![geo])).build()));
    assert_eq!(differing(&marked, file(0, bytes, None)), 0);
    assert_eq!(differing(&marked, "id,v\n0,POINT (1.5 2)\n"), 0);
}

#[test]
fn names_that_differ_by_case_are_two_columns() {
    let of = |names: [&str; 2]| {
        writers::parquet(
            vec![(names[0].into(), counted(&[1], DataType::Int64)), (names[1].into(), counted(&[2], DataType::Int64))],
            None,
        )
    };
    assert_eq!(differing(&of(["x", "X"]), "X,x\n2,1\n"), 0);
    assert_eq!(differing(&of(["x", "X"]), "X,x\n1,2\n"), 1);
}

#[test]
fn statistics_are_not_trusted_where_they_may_be_wrong() {
    let cells: Vec<_> = (1_u16..=24).map(|number| (number * 100).to_be_bytes().to_vec().into()).collect();
    let mut bytes = raw::<FixedLenByteArrayType>("fixed_len_byte_array(2) v (DECIMAL(4,2))", &cells);
    // The footer is written again with the least value that comparing signed bytes gives.
    let footer = bytes.len() - 8 - u32::from_le_bytes(bytes[bytes.len() - 8..][..4].try_into().unwrap()) as usize;
    let mut metadata = ParquetMetaDataReader::decode_metadata(&bytes[footer..bytes.len() - 8]).unwrap().into_builder();
    let group = metadata.take_row_groups().remove(0);
    let wrong = Statistics::fixed_len_byte_array(Some(cells[1].clone()), Some(cells[23].clone()), None, Some(0), true);
    let chunk = group.column(0).clone().into_builder().set_statistics(wrong).build().unwrap();
    let metadata =
        metadata.add_row_group(group.into_builder().set_column_metadata(vec![chunk]).build().unwrap()).build();
    bytes.truncate(footer);
    ParquetMetaDataWriter::new(&mut bytes, &metadata).finish().unwrap();
    let folder = Folder::new();
    folder.write("old.parquet", bytes);
    folder.write("b.csv", "v\n1\n");
    assert_eq!(folder.diff(&["old.parquet", "b.csv", "--no-key", "-w", "v < 2"]).counts(), [1, 0, 0, 0]);
    // NaN is greater than any number, and is left out of the greatest value.
    folder.write("nan.parquet", file(0, typed(&["1", "NaN"], DataType::Float64), None));
    folder.write("one.parquet", file(0, typed(&["1", "1"], DataType::Float64), None));
    assert_eq!(folder.diff(&["nan.parquet", "one.parquet", "-k", "id"]).counts(), [1, 1, 0, 0]);
    assert_eq!(folder.diff(&["nan.parquet", "one.parquet", "-k", "id", "-w", "v > 5"]).counts(), [0, 0, 1, 0]);
}

#[test]
fn parts_of_different_types_are_joined_without_loss() {
    use DataType::*;
    for ((first, first_type), (second, second_type), near) in [
        (("1.123456789", Decimal128(38, 9)), ("5", Decimal128(38, 2)), "1.123456788"),
        (("20000001", Int64), ("1.5", Float32), "20000000"),
        (("18446744073709551615", UInt64), ("-1", Int8), "18446744073709551614"),
        (
            ("9999-12-31", Date32),
            ("2031-01-01 00:00:00.000000001", Timestamp(TimeUnit::Nanosecond, None)),
            "9999-12-30",
        ),
        (("7", Int32), ("seven", Utf8), "8"),
        (("0.1", Float32), ("0.30000000000000004", Float64), "0.10000000149011612"),
    ] {
        let folder = Folder::new();
        folder.write("parts/0.parquet", file(0, typed(&[first], first_type), None));
        folder.write("parts/1.parquet", file(1, typed(&[second], second_type), None));
        folder.write("parts/2.parquet", file(2, duckdb::arrow::array::new_null_array(&Null, 1), None));
        for (value, changed) in [(first, 0), (near, 1)] {
            folder.write("whole.csv", format!("id,v\n0,{value}\n1,{second}\n2,\n"));
            assert_eq!(
                folder.diff(&["parts", "whole.csv", "-k", "id"]).counts(),
                [3 - changed, changed, 0, 0],
                "{value}"
            );
        }
    }
}

#[test]
fn a_field_that_a_part_lacks_is_null() {
    let folder = Folder::new();
    let of = |names: &[&str]| {
        Arc::new(
            StructArray::try_from(names.iter().map(|name| (*name, counted(&[1], DataType::Int64))).collect::<Vec<_>>())
                .unwrap(),
        )
    };
    folder.write("parts/0.parquet", file(0, of(&["a"]), None));
    folder.write("parts/1.parquet", file(1, of(&["a", "b"]), None));
    folder.write("whole.json", r#"{"id":0,"v":{"a":1,"b":null}} {"id":1,"v":{"a":1,"b":1}}"#);
    assert_eq!(folder.diff(&["parts", "whole.json", "-k", "id"]).counts(), [2, 0, 0, 0]);
}

#[test]
fn both_ways_of_reading_agree_on_every_type() {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    database.execute(&format!(
        "create table t as select * from (values
           (1, 255::utinyint, 0.1::float, 'nan'::double, -0.05::decimal(9,2), true, date '0044-03-15 (BC)', 'infinity'::timestamp,
            timestamptz '2031-01-01 12:00:00.000001+02', '1969-12-31 23:59:59.999999999'::timestamp_ns, time '00:00:00.5',
            interval '14 months 3 days 5 seconds', uuid '00112233-4455-6677-8899-aabbccddeeff', '\\x00ff'::blob, '{{\"a\":1.0}}'::json,
            'b'::enum('a', 'b'), [[0.1::float, null], []], {{'b': '\\x00ff'::blob, 't': timestamptz '2031-01-01 00:00Z'}}, map {{date '2031-01-01': 'é'}}),
           (2, null, null, null, null, null, date '12345-01-01', null, null, null, null, null, null, null, null, null, null, null, null));
         copy t to '{0}/whole.parquet'",
        folder.path().display()
    ));
    // A column of the folder's name makes whydiff read the file itself.
    folder.write("parts/col0=9/0.parquet", std::fs::read(folder.path().join("whole.parquet")).unwrap());
    for other in [&["whole.parquet"][..], &[&database.url, "t"]] {
        let run = folder.diff(&[&["./parts"], other, &["-k", "col0"]].concat());
        assert_eq!((run.counts(), &run.report()["cost"]["rows_loaded"]), ([2, 0, 0, 0], &2.into()), "{run:?}");
    }
}

#[test]
fn a_damaged_file_is_named() {
    let whole = file(0, typed(&["1.5", "2.5"], DataType::Decimal256(50, 2)), None);
    let folder = Folder::new();
    folder.write("whole.parquet", &whole);
    for length in [12, whole.len() / 2, whole.len() - 1] {
        folder.write("cut.parquet", &whole[..length]);
        folder.diff(&["cut.parquet", "whole.parquet"]).assert_refused(&["cut.parquet"]);
    }
}
