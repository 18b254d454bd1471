//! Files as people save them.

use std::io::Write;

use crate::support::{Engine, Folder, Run, algorithms};

const CLEAN: &str = "id,town,price,sold,paid\n1,Zürich,1234.5,2031-04-13,true\n2,\"Gent, Oost\",20.25,2031-04-03,false\n3,,-7,2031-12-01,true\n";

fn diff(source: impl AsRef<[u8]>, target: impl AsRef<[u8]>, options: &[&str]) -> Run {
    let folder = Folder::new();
    folder.write("a.csv", source);
    folder.write("b.csv", target);
    folder.diff(&[&["a.csv", "b.csv"], options].concat())
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_saved_form_reads_as_the_clean_one() {
    let lines = r#"{"id":1,"town":"Zürich","price":1234.50,"sold":"2031-04-13","paid":true}
        {"paid":false,"id":2,"town":"Gent, Oost","price":20.25,"sold":"2031-04-03"}
        {"id":3,"price":-7e0,"sold":"2031-12-01T00:00:00","paid":true}"#;
    let forms: Vec<(&str, Vec<u8>)> = vec![
        ("bom-crlf.csv", format!("\u{feff}{}\r\n,,,,\r\n", CLEAN.replace('\n', "\r\n")).into()),
        ("cr.csv", CLEAN.replace('\n', "\r").trim_end().into()),
        ("utf16le.csv", utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes)),
        ("utf16be-unmarked.csv", utf16(CLEAN, u16::to_be_bytes)),
        ("windows.csv", encoding_rs::WINDOWS_1252.encode(CLEAN).0.into()),
        ("titled.csv", format!("Sales, April,,,\nPrinted:,2031-05-01,,,\n\n{}", CLEAN.replace("id,town", " ID , Town")).into()),
        ("german.csv", "sep=;\nid;town;price;sold;paid\n1;Zürich;1.234,50;13.04.2031;TRUE\n2;Gent, Oost;20,25;03.04.2031;FALSE\n3;;-7,00;01.12.2031;TRUE\n".into()),
        ("american.tsv", "id\ttown\tprice\tsold\tpaid\n1\tZürich\t1,234.50\t4/13/31\tyes\n2\tGent, Oost\t20.25\t4/3/31\tno\n3\t\t-7\t12/1/31\tyes\n".into()),
        ("trailing.txt", "id|town|price|sold|paid|\n1|Zürich|1234.5|13 Apr 2031|1|\n2|Gent, Oost|20.25|3 Apr 2031|0|\n3||-7|1 Dec 2031|1|\n".into()),
        ("quoted.csv", "'id','town','price','sold','paid'\n'1','Zürich','1234.5','2031-04-13','true'\n'2','Gent, Oost','20.25','2031-04-03','false'\n'3','','-7','2031-12-01','true'\n".into()),
        ("spaced.csv", "id, town, price, sold, paid\n1, Zürich, 1234.5, 2031-04-13, true\n2,\"Gent, Oost\", 20.25, 2031-04-03, false\n3,, -7, 2031-12-01, true\n".into()),
        ("packed.csv.gz", gzip(CLEAN.as_bytes())),
        ("packed.csv.zst", zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()),
        ("lines.jsonl", lines.into()),
        ("array.json", format!("[{}]", lines.replace("}\n", "},\n")).into()),
    ];
    let folder = Folder::new();
    folder.write("clean.csv", CLEAN);
    folder.write("edited.csv", CLEAN.replace("20.25", "20.26"));
    let database = folder.database(Engine::Sqlite);
    let rows =
        "(1,'Zürich',1234.5,'2031-04-13',true),(2,'Gent, Oost',20.25,'2031-04-03',false),(3,NULL,-7,'2031-12-01',true)";
    database.create("sales", "id int, town text, price decimal(8,2), sold date, paid boolean", rows);
    for (name, bytes) in forms {
        folder.write(name, bytes);
        let same = folder.diff(&[name, "clean.csv"]);
        assert_eq!((same.counts(), same.status), ([3, 0, 0, 0], Some(0)), "{name}: {same:?}");
        assert_eq!(folder.diff(&["edited.csv", name, "--no-key"]).counts(), [2, 0, 1, 1], "{name}");
        // Against a table, a quoted empty cell is empty text.
        let against_table = if name == "quoted.csv" { [2, 1, 0, 0] } else { [3, 0, 0, 0] };
        assert_eq!(folder.diff(&[name, &database.url, "sales"]).counts(), against_table, "{name}");
    }
}

#[test]
fn cells_are_equal_only_when_they_read_alike() {
    let source = "id,zip,big,version,note,phone\n1,00501,9007199254740993,1.10,,+4930\n2,10001,1,2.0.1,x,+4931\n3,2,1.0,3,y,+4932\n";
    let target = "id,zip,big,version,note,phone\n1,501,9007199254740992,1.1,\"\",4930\n2,10001,1.00,2.0.1,x ,+4931\n3,2,1,3,y,+4932\n";
    for algorithm in algorithms(true) {
        let report = diff(source, target, algorithm).report();
        let changed: Vec<u64> =
            report["columns"].as_array().unwrap().iter().map(|column| column["changed"].as_u64().unwrap()).collect();
        assert_eq!(changed, [1, 1, 1, 2, 1], "{algorithm:?}");
    }
    assert_eq!(diff(source, target, &["--all-text"]).counts(), [0, 3, 0, 0]);
}

#[test]
fn a_late_row_is_read_like_an_early_one() {
    let rows: String = (1..=30_000).map(|id| format!("{id},{id}.50,plain\n")).collect();
    let late = "30001,n/a,\"Málaga \\\"old\\\" town\"\n";
    let source = format!("id,amount,town\n{rows}{late}");
    let target = format!("id,amount,town\n{}30001,n/a,\"Málaga \"\"old\"\" town\"\n", rows.replace(".50", ".5"));
    assert_eq!(diff(encoding_rs::WINDOWS_1252.encode(&source).0, target, &[]).counts(), [30_001, 0, 0, 0]);
}

#[test]
fn ambiguity_is_an_error_only_when_it_matters() {
    let (slashed, iso) = ("id,day\n1,03/04/2031\n", "id,day\n1,2031-04-03\n");
    diff(slashed, iso, &[]).assert_refused(&["03/04/2031", "--date-order source=dmy"]);
    diff(slashed, iso, &["--key", "day"]).assert_refused(&["--date-order"]);
    diff(slashed, slashed, &["--where", "day > '2031-03-20'"]).assert_refused(&["--date-order"]);
    diff("id;n\n1;1,234\n", "id,n\n1,1234\n", &[]).assert_refused(&["1,234", "--decimal-mark"]);
    assert_eq!(diff(slashed, iso, &["--date-order", "dmy"]).counts(), [1, 0, 0, 0]);
    assert_eq!(diff(slashed, iso, &["--date-order", "source=mdy"]).counts(), [0, 1, 0, 0]);
    assert_eq!(diff("id;n\n1;82.110\n", "id,n\n1,82.11\n", &[]).counts(), [1, 0, 0, 0]);
    assert_eq!(diff(slashed, slashed, &[]).counts(), [1, 0, 0, 0]);
    assert_eq!(diff(slashed, "id,day\n1,2031-07-07\n", &[]).counts(), [0, 1, 0, 0]);
}

#[test]
fn a_malformed_row_is_named() {
    let good = "id,v\n1,p\n";
    diff(good, "id,v\n1,\"two\nlines\"\n2,q,extra\n", &[]).assert_refused(&["b.csv", "line 4", "3 fields"]);
    diff(good, "id,v\n1,p\n2,q\n3\n", &[]).assert_refused(&["b.csv", "line 4", "1 field"]);
    diff("id,v\n1,p\n2,\"open\n3,r\n", good, &[]).assert_refused(&["a.csv", "line 3", "never closes"]);
    diff(good, ["id,v\n1,éé\n2,".as_bytes(), b"\xff\n"].concat(), &[]).assert_refused(&["line 3", "--encoding"]);
    diff(good, &gzip(CLEAN.as_bytes())[..40], &[]).assert_refused(&["b.csv", "cannot read"]);
    diff("{\"id\":1}\n{\"id\":2,}\n", good, &["--file-format", "source=json"]).assert_refused(&["a.csv", "line 2"]);
    diff(good, b"PAR1\0\0 not really", &[]).assert_refused(&["b.csv"]);
    diff(good, b"PK\x03\x04 not really", &[]).assert_refused(&["b.csv", "workbook"]);
}

#[test]
fn stated_options_win() {
    let options = [
        "--header-line",
        "source=0",
        "--delimiter",
        "source=~",
        "--null",
        "source=\\N",
        "--quote",
        "none",
        "--encoding",
        "source=windows-1250",
    ];
    assert_eq!(diff(b"1~\\N\n2~\"\xb3\n", "column_1,column_2\n1,\n2,\"ł\n", &options).counts(), [2, 0, 0, 0]);
}

#[test]
fn repeated_headers_pair_by_position() {
    let report = diff("id,v,v\n1,a,b\n", "id,v,v\n1,a,c\n", &[]).report();
    assert_eq!(
        report["columns"],
        serde_json::json!([{"source": "v", "target": "v", "changed": 0}, {"source": "v_2", "target": "v_2", "changed": 1}])
    );
}

#[test]
fn empty_files_are_ordinary() {
    assert_eq!(diff("", CLEAN, &["-k", "id"]).counts(), [0, 0, 0, 3]);
    assert_eq!(diff(CLEAN, "id,town,price,sold,paid\n", &[]).counts(), [0, 0, 3, 0]);
    assert_eq!(diff("", "", &[]).counts(), [0; 4]);
}

#[test]
fn filters_and_expressions_see_typed_columns() {
    let target = "id;cents;sold\n1;123450;13.04.2031\n2;2026;03.04.2031\n";
    let options = [
        "-c",
        "price",
        "--map",
        "price=cents",
        "--source-expr",
        "price=price * 100",
        "--where",
        "sold < date '2031-05-01'",
    ];
    assert_eq!(diff(CLEAN, target, &options).counts(), [1, 1, 0, 0]);
}

#[test]
fn globs_stdin_and_parquet() {
    let folder = Folder::new();
    let clean = folder.write("clean[1].csv", CLEAN);
    folder.write("parts/1.csv", "id,town,price,sold,paid\n1,Zürich,1234.5,2031-04-13,true\n");
    folder.write(
        "parts/2.csv",
        "PAID,sold,price,town,id\nfalse,2031-04-03,20.25,\"Gent, Oost\",2\ntrue,2031-12-01,-7,,3\n",
    );
    let database = folder.database(Engine::Duckdb);
    database.create(
        "sales",
        "id int, town text, price double, sold date, paid boolean",
        "(1,'Zürich',1234.5,'2031-04-13',true),(2,'Gent, Oost',20.25,'2031-04-03',false),(3,NULL,7,'2031-12-01',true)",
    );
    database.execute(&format!("copy sales to '{}/it''s [new].parquet'", folder.path().display()));
    assert_eq!(folder.diff(&["parts/*.csv", "clean[1].csv"]).counts(), [3, 0, 0, 0]);
    assert_eq!(folder.diff(&["parts/*.csv", "it's [new].parquet"]).counts(), [2, 1, 0, 0]);
    assert_eq!(folder.diff(&[&database.url, "sales", "*.parquet"]).counts(), [3, 0, 0, 0]);
    let piped = folder
        .command(&["diff", "-", "parts/*.csv", "--format", "json"])
        .stdin(std::fs::File::open(clean).unwrap())
        .output();
    assert_eq!(Run::from(piped.unwrap()).counts(), [3, 0, 0, 0]);
}

#[test]
fn rows_above_a_side_note_are_not_taken_for_titles() {
    let noted = "name,city,,\nann,Paris,,\nbob,Rome,call back,urgent\ncy,Oslo,,\n";
    assert_eq!(diff(noted, noted.replace("Paris", "Lyon"), &["-k", "name"]).counts(), [2, 1, 0, 0]);
    // With notes on most rows, nothing tells the first two from titles.
    let unclear = "name,city,,\nann,Paris,,\nbob,Rome,call,soon\ncy,Oslo,write,later\ndi,Bern,visit,now\n";
    diff(unclear, unclear.replace("Paris", "Lyon"), &[]).assert_refused(&["could be data", "--header-line"]);
    assert_eq!(diff(unclear, unclear.replace("Paris", "Lyon"), &["--header-line", "1"]).counts(), [3, 1, 0, 0]);
    let summary = format!("region,total,\nEU,1,\n\nid,name,qty\n{}", "1,a,3\n".repeat(9));
    diff(&summary, summary.replace("EU,1", "EU,2"), &[]).assert_refused(&["could be data"]);
    let titled = |day: u8| format!("Staff,,2031-05-0{day}\nname,city,team\nann,Paris,red\n");
    assert_eq!(diff(titled(1), titled(2), &[]).counts(), [1, 0, 0, 0]);
}

#[test]
fn no_header_collides_with_a_name_inside() {
    let names =
        "whydiff_text_0,whydiff_text_3,WHYDIFF_TEXT_x1,whydiff_row,unused,source_file,c0,c1,f0,present,r,s,t,x,X";
    let width = names.split(',').count();
    let file = |changed: usize| {
        let row = |id: usize| {
            (0..width).map(|at| (id * 100 + at + usize::from(at == changed) * 5000).to_string()).collect::<Vec<_>>()
        };
        format!("id,{names}\n{}", (1..=3).map(|id| format!("{id},{}\n", row(id).join(","))).collect::<String>())
    };
    for (changed, name) in names.split(',').enumerate() {
        let report = diff(file(width), file(changed), &["-k", "id"]).report();
        let columns = report["columns"].as_array().unwrap().iter().filter(|column| column["changed"] != 0);
        assert_eq!(columns.map(|column| &column["source"]).collect::<Vec<_>>(), [name]);
        assert_eq!(report["clusters"][0]["check"]["counterexamples"], 0, "{report}");
    }
}

#[test]
fn in_a_file_of_one_column_a_blank_line_is_null() {
    let run = diff("v\na\n\n\"\"\nb\n", "v\na\n\"\"\nb\n", &["--no-key"]);
    assert!(run.counts() == [3, 0, 1, 0] && run.stdout.contains("1 blank line counted"), "{run:?}");
}

#[test]
fn backslash_escapes_are_read_when_stated() {
    let escaped = "id\tv\n1\ta\\tb\\\\n\n2\t\\N\n3\t\n4\t\"x\\ny\n";
    let quoted = "id,v\n1,a\tb\\n\n2,\n3,\"\"\n4,\"\"\"x\ny\"\n";
    assert_eq!(diff(escaped, quoted, &["--quote", "source=backslash"]).counts(), [4, 0, 0, 0]);
}

#[test]
fn zoneless_times_are_utc_unless_told() {
    let (zoned, local) = ("id,at\n1,2031-07-01T10:00:00Z\n", "id,at\n1,2031-07-01 12:00:00\n");
    let assumed = diff(zoned, local, &[]);
    assert_eq!(assumed.counts(), [0, 1, 0, 0]);
    assert!(assumed.report()["warnings"][0].as_str().unwrap().contains("read as UTC"));
    assert_eq!(diff(zoned, local, &["--assume-timezone", "Europe/Berlin"]).counts(), [1, 0, 0, 0]);
}
