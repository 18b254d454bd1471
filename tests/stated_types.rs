//! What a file states of a cell's type is kept, and a guess hides no difference.

use crate::support::{Engine, Folder, algorithms};

/// How many of the cells differ. Each side is a format, and its cells as they are written there.
#[track_caller]
fn changed(source: (&str, &[&str]), target: (&str, &[&str]), options: &[&str]) -> u64 {
    let folder = Folder::new();
    let [source, target] = [("a", source), ("b", target)].map(|(stem, (format, cells))| {
        let row = |(id, cell): (usize, &&str)| {
            if format == "csv" { format!("{id},{cell}\n") } else { format!("{{\"id\":{id},\"v\":{cell}}}\n") }
        };
        let rows: String = cells.iter().enumerate().map(row).collect();
        folder.write(&format!("{stem}.{format}"), format!("{}{rows}", if format == "csv" { "id,v\n" } else { "" }));
        format!("{stem}.{format}")
    });
    let run = |more: &[&str]| folder.diff(&[&[source.as_str(), &target], options, more].concat()).counts();
    let changed = run(&["-k", "id"])[1];
    for algorithm in algorithms(true) {
        assert_eq!(run(&[&["-k", "id"], algorithm].concat())[1], changed, "{algorithm:?}");
    }
    if !options.contains(&"--tolerance") {
        assert_eq!(run(&["--no-key"])[2], changed, "with no key");
    }
    changed
}

#[test]
fn a_json_string_is_text() {
    for (first, second) in [
        ("1.10", "1.1"),
        ("12E3", "12000"),
        ("1,000", "1000"),
        ("yes", "true"),
        ("NaN", "nan"),
        ("2031-04-13", "2031-04-13T00:00:00"),
        ("2031-04-13T12:00:00+02:00", "2031-04-13T10:00:00+00:00"),
    ] {
        let [first, second] = [first, second].map(|text| format!("\"{text}\""));
        assert_eq!(changed(("json", &[&first]), ("json", &[&second]), &[]), 1, "{first}");
        assert_eq!(changed(("json", &[&first]), ("json", &[&first]), &[]), 0, "{first}");
    }
    assert_eq!(changed(("json", &["\"1.10\"", "\"2.50\""]), ("csv", &["1.1", "2.50"]), &[]), 1);
    assert_eq!(changed(("json", &["\"12E3\"", "\"7.0\""]), ("json", &["12000", "7"]), &[]), 1);
    assert_eq!(
        changed(("json", &["[1]", "\"1.10\"", "\"[2.0]\""]), ("json", &["[1.0]", "\"1.1\"", "\"[2]\""]), &[]),
        2
    );
}

#[test]
fn a_stored_value_keeps_its_type_whatever_its_neighbours_hold() {
    let mixed: &[&str] = &["1.50", "\"1.10\"", "\"A7\"", "\"n/a\"", "true", "1e3"];
    assert_eq!(changed(("json", mixed), ("csv", &["1.500", "1.10", "A7", "n/a", "TRUE", "1000"]), &[]), 0);
    assert_eq!(changed(("json", mixed), ("csv", &["1.5", "1.1", "A7", "n/a", "true", "1000"]), &[]), 1);
    assert_eq!(changed(("json", mixed), ("json", &["1.5", "\"1.1\"", "\"A7\"", "\"n/a\"", "true", "1000"]), &[]), 1);
    assert_eq!(changed(("json", &["1.234"]), ("csv", &["\"1,234\""]), &["--decimal-mark", "comma"]), 0);
    assert_eq!(changed(("json", &["1.234"]), ("json", &["1234"]), &["--decimal-mark", "comma"]), 1);
}

#[test]
fn text_stays_text_beside_stored_values() {
    for (stored, first, second) in [("true", "1", "true"), ("5", "NaN", "nan"), ("[1]", "true ", "true")] {
        let [first, second] = [first, second].map(|text| format!("\"{text}\""));
        assert_eq!(changed(("json", &[stored, &first]), ("json", &[stored, &second]), &[]), 1, "{first}");
    }
    assert_eq!(changed(("json", &["false", "false"]), ("csv", &["F", "N"]), &[]), 2);
}

#[test]
fn against_a_json_column_a_string_is_a_string() {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    database.create("t", "id int, v json", r#"(1, '1.1'), (2, '"1.10"'), (3, '"hello"'), (4, '{"a": 1}')"#);
    for last in [r#"{"a":1}"#, r#""{\"a\":1}""#] {
        let cells = [r#""1.10""#, r#""1.10""#, r#""hello""#, last];
        folder.write(
            "a.json",
            (1..).zip(cells).map(|(id, cell)| format!("{{\"id\":{id},\"v\":{cell}}}\n")).collect::<String>(),
        );
        let run = folder.diff(&["a.json", &database.url, "t", "-k", "id"]);
        assert_eq!(
            (run.counts(), &run.report()["clusters"][0]["samples"][0]["key"]["id"]),
            ([3, 1, 0, 0], &"1".into())
        );
    }
}

#[test]
fn strings_of_times_can_still_be_read_as_times() {
    let (source, target): (&[&str], &[&str]) = (&["\"2031-04-13T10:00:00Z\""], &["\"2031-04-13 10:00:01\""]);
    assert_eq!(changed(("json", source), ("json", target), &["--tolerance", "2s"]), 0);
    assert_eq!(changed(("json", source), ("csv", &["2031-04-13 10:00:00+00"]), &[]), 0);
    let folder = Folder::new();
    for (name, hour) in [("a.json", 10), ("b.json", 12)] {
        folder.write(
            name,
            (10..30)
                .map(|day| format!("{{\"id\":{day},\"at\":\"2031-04-{day}T{hour}:{day}:00Z\"}}\n"))
                .collect::<String>(),
        );
    }
    assert!(folder.diff(&["a.json", "b.json", "-k", "id"]).clusters()[0].starts_with("TimeZoneShift at 20"));
}

#[test]
fn a_stray_word_changes_nothing_for_the_other_cells() {
    for word in ["n/a", "no", "see note 3", "#DIV/0!", "<5"] {
        assert_eq!(
            changed(("csv", &["1.50", word, word, word]), ("csv", &["1.5", word, word, word]), &[]),
            0,
            "{word}"
        );
        assert_eq!(changed(("csv", &["13/04/2031", word]), ("csv", &["2031-04-13", word]), &[]), 0, "{word}");
        assert_eq!(changed(("csv", &["TRUE", word]), ("csv", &["true", word]), &[]), 0, "{word}");
    }
}

#[test]
fn a_guess_takes_no_code_for_a_value() {
    assert_eq!(changed(("csv", &["F", "F", "M"]), ("csv", &["F", "N", "M"]), &[]), 1);
    assert_eq!(changed(("csv", &["F"]), ("csv", &["N"]), &[]), 1);
    assert_eq!(changed(("csv", &["T", "F", "Y"]), ("csv", &["Y", "F", "Y"]), &[]), 1);
    assert_eq!(changed(("csv", &["t", "f"]), ("csv", &["Y", "N"]), &[]), 0);
    assert_eq!(changed(("csv", &["12E3", "1.2E+04"]), ("csv", &["12000", "1.2E+04"]), &[]), 1);
    assert_eq!(changed(("csv", &["1.2E+04", "1e3"]), ("csv", &["12000", "1000"]), &[]), 0);
}

#[test]
fn json_may_have_nan_and_infinity() {
    let written: &[&str] = &["NaN", "-Infinity", "Infinity", "1"];
    assert_eq!(changed(("json", written), ("csv", &["nan", "-inf", "-inf", "1.0"]), &[]), 1);
    assert_eq!(changed(("json", &["{\"x\":[NaN,-0.0]}"]), ("json", &["{\"x\": [NaN, 0]}"]), &[]), 0);
    let folder = Folder::new();
    folder.write("a.json", "{\"id\":1,\"v\":NaN,\"l\":[Infinity,0.1]}");
    let database = folder.database(Engine::Duckdb);
    database.create("t", "id int, v double, l float[]", "(1, 'nan', ['inf', '0.1'])");
    assert_eq!(folder.diff(&["a.json", &database.url, "t", "-k", "id"]).counts(), [1, 0, 0, 0]);
}

#[test]
fn json_is_read_across_any_buffer() {
    let folder = Folder::new();
    let objects: Vec<String> = (0..30_000)
        .map(|id| format!(r#"{{"id":{id},"t":"\ud83d\ude00{}","b":false,"n":-Infinity}}"#, "é".repeat(id % 37)))
        .collect();
    folder.write("a.json", format!("[{}]", objects.join(" ,\n")));
    folder.write("b.json", objects.join("\n"));
    assert_eq!(folder.diff(&["a.json", "b.json", "-k", "id"]).counts(), [30_000, 0, 0, 0]);
    folder.write("a.json", format!("[{}", objects.join(",\n")));
    folder.diff(&["a.json", "b.json"]).assert_refused(&["a.json", "line 30000"]);
}
