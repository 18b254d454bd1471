//! A folder as one side, with its `name=value` folders as columns.

use std::sync::Arc;

use duckdb::arrow::array::{ArrayRef, Int64Array, StringArray};

use crate::support::{Folder, writers};

const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];

/// One row, with a `region` of its own if one is given.
fn write(folder: &Folder, stem: &str, format: &str, id: i64, region: Option<&str>) {
    let bytes = match (format, region) {
        ("csv", None) => format!("id\n{id}\n").into_bytes(),
        ("csv", Some(region)) => format!("id,region\n{id},{region}\n").into_bytes(),
        ("jsonl", None) => format!("{{\"id\":{id}}}").into_bytes(),
        ("jsonl", Some(region)) => format!("{{\"id\":{id},\"region\":\"{region}\"}}").into_bytes(),
        _ => {
            let mut columns = vec![("id".to_string(), Arc::new(Int64Array::from(vec![id])) as ArrayRef)];
            columns.extend(
                region.map(|region| ("region".to_string(), Arc::new(StringArray::from(vec![region])) as ArrayRef)),
            );
            writers::parquet(columns, None)
        }
    };
    folder.write(&format!("{stem}.{format}"), bytes);
}

#[test]
fn folders_below_the_side_are_columns_and_those_above_are_not() {
    for format in FORMATS {
        let folder = Folder::new();
        write(&folder, "run=1/out/region=a%2Fb/year=2031/p", format, 1, None);
        write(&folder, "run=1/out/region=007/year=2032/p", format, 2, None);
        write(&folder, "run=1/out/region=__HIVE_DEFAULT_PARTITION__/year=2032/p", format, 3, None);
        folder.write("whole.csv", "id,year,region\n1,2031,a/b\n2,2032,007\n3,2032,\n");
        folder.write("moved.csv", "id,year,region\n1,2031,a/b\n2,2032,7\n3,2032,\n");
        for side in ["run=1/out", "./run=1/out/", "run=1/out/region=*", "run=1/out/*/*/*", "run=1/out/**/p.*"] {
            let run = folder.diff(&[side, "whole.csv", "-k", "id"]);
            assert_eq!((run.counts(), run.status), ([3, 0, 0, 0], Some(0)), "{format} {side}");
        }
        assert_eq!(folder.diff(&["run=1/out", "moved.csv", "-k", "id"]).counts(), [2, 1, 0, 0], "{format}");
        assert_eq!(
            folder.diff(&["run=1/out", "whole.csv", "-k", "id", "-w", "year > 2031"]).counts(),
            [2, 0, 0, 0],
            "{format}"
        );
    }
}

#[test]
fn a_folder_is_its_text_and_a_stored_column_wins_over_it() {
    for format in FORMATS {
        let folder = Folder::new();
        write(&folder, "a/region=1.10/p", format, 1, None);
        write(&folder, "b/region=1.1/p", format, 1, None);
        assert_eq!(folder.diff(&["a", "b", "-k", "id"]).counts(), [0, 1, 0, 0], "{format}");
        write(&folder, "c/REGION=old/p", format, 1, Some("EU"));
        write(&folder, "c/region=US/p", format, 2, None);
        folder.write("whole.csv", "id,region\n1,EU\n2,US\n");
        assert_eq!(folder.diff(&["c", "whole.csv", "-k", "id"]).status, Some(0), "{format}");
    }
}

#[test]
fn markers_are_passed_over_and_data_is_not() {
    let folder = Folder::new();
    write(&folder, "out/part-0", "parquet", 1, None);
    write(&folder, "out/_late/_part", "parquet", 2, None);
    for marker in ["_SUCCESS", ".part-0.parquet.crc", "~$book.xlsx", "_common_metadata", "README.txt"] {
        folder.write(&format!("out/{marker}"), "x");
    }
    write(&folder, "out/_temporary/0/part-1", "parquet", 3, None);
    folder.write("whole.csv", "id\n1\n2\n");
    for side in ["out", "out/**/*"] {
        assert_eq!(folder.diff(&[side, "whole.csv"]).counts(), [2, 0, 0, 0], "{side}");
    }
    folder.diff(&["out", "whole.csv", "-o", "out/part-0.parquet"]).assert_refused(&["overwritten"]);
    folder.write("out/more.csv", "id\n4\n");
    folder.diff(&["out", "whole.csv"]).assert_refused(&["more than one format", "more.csv"]);
    folder.write("empty/_SUCCESS", "");
    assert_eq!(folder.diff(&["empty", "whole.csv"]).counts(), [0, 0, 0, 2]);
    folder.write("unfinished/_started_1", "");
    folder.diff(&["unfinished", "whole.csv"]).assert_refused(&["no data file"]);
    write(&folder, "lake/part-0", "parquet", 1, None);
    folder.write("lake/_delta_log/0.json", "{}");
    folder.diff(&[".", "whole.csv"]).assert_refused(&["Delta"]);
    folder.diff(&["lake", "whole.csv"]).assert_refused(&["lake"]);
}

#[test]
fn parts_with_other_delimiters_share_no_decimal_mark() {
    let folder = Folder::new();
    folder.write("parts/a.csv", "id,v\n1,1.234\n");
    folder.write("parts/b.csv", "id;v\n2;1,5\n");
    folder.write("whole.csv", "id,v\n1,1234\n2,1.5\n");
    folder.diff(&["parts", "whole.csv", "-k", "id"]).assert_refused(&["1.234", "--decimal-mark"]);
}

#[test]
fn among_many_tables_a_folder_of_parts_is_one() {
    let folder = Folder::new();
    write(&folder, "old/orders", "csv", 1, Some("EU"));
    write(&folder, "old/drafts/orders", "csv", 9, None);
    folder.write("new/orders/region=US/000000_0", "id\n1\n");
    let report = folder.run(&["schemas", "old", "new", "-k", "id", "--format", "json"]).report();
    assert_eq!(
        report["comparisons"].as_array().unwrap().iter().filter(|entry| entry["rows"]["changed"] == 1).count(),
        1,
        "{report}"
    );
    assert!(report.to_string().contains("a folder that is only in the source"), "{report}");
}
