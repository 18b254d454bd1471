//! Workbooks as people keep them.

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};

use crate::support::{Folder, writers};

/// A cell that reads as a number is one, unless it starts with an apostrophe. `=` starts a formula with no result.
fn sheet(name: &str, rows: &[&str]) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap();
    for (line, row) in (0..).zip(rows) {
        for (at, cell) in (0..).zip(row.split('|')).filter(|(_, cell)| !cell.is_empty()) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write_number(line, at, number),
                Err(_) if cell.starts_with('=') => sheet.write_formula(line, at, Formula::new(cell)),
                Err(_) => sheet.write_string(line, at, cell.trim_start_matches('\'')),
            }
            .unwrap();
        }
    }
    sheet
}

fn save(folder: &Folder, name: &str, sheets: impl IntoIterator<Item = Worksheet>) {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    folder.write(name, workbook.save_to_buffer().unwrap());
}

fn hidden(mut sheet: Worksheet) -> Worksheet {
    sheet.set_hidden(true);
    sheet
}

#[test]
fn a_workbook_gives_its_stored_values() {
    let folder = Folder::new();
    folder.write("book.xlsx", include_bytes!("fixtures/two-sheets.xlsx"));
    folder.write("stored.csv", "id,price,sold,double\n1,1.239,2031-04-13,2.478\n2,20.254,2031-04-03 10:30:00,40.508\n");
    folder.write("shown.csv", "id,price\n1,1.24\n2,20.25\n");
    let run = folder.diff(&["book.xlsx", "stored.csv"]);
    assert!(run.status == Some(0) && run.stdout.contains("were not compared: `Notes`"), "{run:?}");
    folder.diff(&["book.xlsx", "stored.csv", "--source-sheet", "Sale"]).assert_refused(&["did you mean `Sales`"]);
    assert_eq!(folder.diff(&["book.xlsx", "stored.csv", "--source-sheet", "sales"]).counts(), [2, 0, 0, 0]);
    let report = folder.diff(&["book.xlsx", "shown.csv", "--source-sheet", "Sales", "-c", "price"]).report();
    assert!(report["clusters"][0]["summary"].as_str().unwrap().contains("only displays it as 0.00"), "{report}");
}

#[test]
fn a_text_cell_is_text() {
    let folder = Folder::new();
    save(&folder, "a.xlsx", [sheet("S", &["id|v", "1|'1.10", "2|'12E3", "3|1.234", "4|'007"])]);
    save(&folder, "b.xlsx", [sheet("S", &["id|v", "1|'1.1", "2|12000", "3|1.234", "4|7"])]);
    folder.write("a.csv", "id;v\n1;1.10\n2;12E3\n3;1,2340\n4;007\n");
    assert_eq!(folder.diff(&["a.xlsx", "b.xlsx", "-k", "id"]).counts(), [1, 3, 0, 0]);
    assert_eq!(folder.diff(&["a.xlsx", "a.csv", "-k", "id", "--decimal-mark", "comma"]).counts(), [4, 0, 0, 0]);
}

#[test]
fn a_date_as_text_is_read_only_against_a_stored_date_or_a_csv() {
    let folder = Folder::new();
    for (name, text) in [("iso.xlsx", Some("2031-04-14")), ("slashes.xlsx", Some("14/04/2031")), ("stored.xlsx", None)]
    {
        let (mut own, date) = (
            sheet("S", &["id|day", "1", &format!("2|{}", text.unwrap_or_default())]),
            Format::new().set_num_format_index(14),
        );
        for line in 1..=if text.is_some() { 1 } else { 2 } {
            own.write_number_with_format(line, 1, 47_952, &date).unwrap();
        }
        save(&folder, name, [own]);
    }
    folder.write("shown.csv", "id,day\n1,14/04/2031\n2,14/04/2031\n");
    for (other, changed) in [("iso.xlsx", 1), ("stored.xlsx", 0), ("shown.csv", 0)] {
        assert_eq!(folder.diff(&["slashes.xlsx", other, "-k", "id"]).counts()[1], changed, "{other}");
    }
}

#[test]
fn a_workbook_equals_the_csv_of_what_it_shows() {
    let cells = [
        (0.125, "0.0%", "12.5%"),
        (-1234.5, "\"$\"#,##0.00_);\\(\"$\"#,##0.00\\)", "\"($1,234.50)\""),
        (501.0, "00000", "00501"),
        (12300.0, "0.00E+00", "1.23E+04"),
        (9.5 / 24.0, "h:mm AM/PM", "9:30 AM"),
        (330.0 / 86_400.0, "mm:ss", "05:30"),
        (-0.0625, "[h]:mm:ss", "-1:30:00"),
        (1.5, "[h]:mm", "36:00"),
        (47_941.0, "dd/mm/yyyy", "03/04/2031"),
    ];
    let folder = Folder::new();
    let names: Vec<String> = (0..cells.len()).map(|at| format!("v{at}")).collect();
    for (name, step) in [("a.xlsx", 0.0), ("b.xlsx", 1.0)] {
        let mut own = sheet("S", &[&format!("id|{}", names.join("|")), "1"]);
        for (at, (number, code, _)) in (1..).zip(cells) {
            own.write_number_with_format(1, at, number + step, &Format::new().set_num_format(code)).unwrap();
        }
        save(&folder, name, [own]);
    }
    folder.write("shown.csv", format!("id,{}\n1,{}\n", names.join(","), cells.map(|(.., shown)| shown).join(",")));
    let changed = |name: &str| {
        let report = folder.diff(&[name, "shown.csv", "-k", "id"]).report();
        report["columns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|column| column["changed"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!((changed("a.xlsx"), changed("b.xlsx")), (vec![0; cells.len()], vec![1; cells.len()]));
}

#[test]
fn titles_are_passed_over_and_notes_are_compared() {
    let folder = Folder::new();
    let book = |name: &str, day: &str, city: &str, note: &str| {
        let mut rows =
            vec![format!("|Sales||{day}"), String::new(), "|id|city|qty".to_string(), format!("|0|{city}|1")];
        rows.extend((1..300).map(|id| format!("|{id}|Rome|2{}", if id == 250 { note } else { "" })));
        rows.extend([String::new(), "|Source: the ledger".to_string()]);
        save(&folder, name, [sheet("S", &rows.iter().map(String::as_str).collect::<Vec<_>>())]);
    };
    book("a.xlsx", "2031-05-01", "Paris", "||check");
    for (day, city, note, changed) in [("2031-06-01", "Paris", "||check", 0), ("2031-05-01", "Lyon", "||done", 2)] {
        book("b.xlsx", day, city, note);
        assert_eq!(folder.diff(&["a.xlsx", "b.xlsx", "-k", "id"]).counts(), [301 - changed, changed, 0, 0]);
    }
}

#[test]
fn sheets_pair_up_as_tables_do() {
    let folder = Folder::new();
    let (first, second) = (|| sheet("First", &["id|v", "1|2"]), |row| sheet("Second", &["id|w", row]));
    save(&folder, "a.xlsx", [first(), second("1|2")]);
    save(&folder, "b.xlsx", [second("1|3"), first()]);
    save(&folder, "one.xlsx", [first()]);
    save(&folder, "hidden.xlsx", [first(), hidden(second("1|9"))]);
    folder.write("first.csv", "id,v\n1,2\n");
    for (sides, status) in [
        (&["a.xlsx", "a.xlsx"][..], 0),
        (&["a.xlsx", "b.xlsx"], 1),
        (&["a.xlsx", "b.xlsx", "--source-sheet", "First"], 0),
        (&["a.xlsx", "b.xlsx", "--target-sheet", "Second"], 1),
        (&["a.xlsx", "one.xlsx"], 1),
        (&["a.xlsx", "hidden.xlsx"], 1),
        (&["hidden.xlsx", "one.xlsx"], 0),
    ] {
        assert_eq!(folder.diff(sides).status, Some(status), "{sides:?}");
    }
    for (side, line) in [("old", "Checked"), ("new", "Not checked")] {
        save(&folder, &format!("{side}.xlsx"), [first(), sheet("Notes", &[line])]);
        save(&folder, &format!("{side}/book.xlsx"), [first(), hidden(sheet("Notes", &[line]))]);
    }
    assert_eq!(folder.diff(&["old.xlsx", "old.xlsx", "-k", "id", "-w", "id > 0"]).status, Some(0));
    assert_eq!(folder.diff(&["old.xlsx", "new.xlsx", "-k", "id", "-w", "id > 0"]).status, Some(1));
    assert_eq!(folder.run(&["schemas", "old", "new"]).status, Some(1));
    folder.diff(&["a.xlsx", "first.csv"]).assert_refused(&["`First`, `Second`", "--source-sheet"]);
    let run = folder.diff(&["hidden.xlsx", "first.csv"]);
    assert!(run.status == Some(0) && run.stdout.contains("hidden sheets were not compared: `Second`"), "{run:?}");
}

#[test]
fn formulas_with_no_result_are_never_the_same() {
    let folder = Folder::new();
    save(&folder, "a.xlsx", [sheet("S", &["id|v|w", "1|2|=B2*2"])]);
    save(&folder, "b.xlsx", [sheet("S", &["id|v|w", "1|2|=B2*3"])]);
    assert_eq!(folder.diff(&["a.xlsx", "b.xlsx", "-k", "id"]).counts(), [0, 1, 0, 0]);
    folder.diff(&["a.xlsx", "a.xlsx", "-k", "id"]).assert_refused(&["`w`", "no saved result"]);
    assert_eq!(folder.diff(&["a.xlsx", "b.xlsx", "-k", "id", "-x", "w"]).status, Some(0));
    folder.diff(&["a.xlsx", "a.xlsx", "--source-expr", "w=upper(w)"]).assert_refused(&["no saved result"]);
    let formula = "table:formula=\"of:=[.A2]*2\">".to_string();
    folder.write(
        "a.ods",
        writers::ods(&[["id", "w"].map(writers::ods_text).into(), vec!["office:value=\"1\">".into(), formula]]),
    );
    folder.write("a.xls", include_bytes!("fixtures/uncomputed.xls"));
    for name in ["a.ods", "a.xls"] {
        folder.diff(&[name, name]).assert_refused(&["`w`", "no saved result"]);
    }
}

/// The two binary workbooks count their days from 1904.
#[test]
fn every_kind_of_workbook_is_read_whatever_its_name() {
    let folder = Folder::new();
    folder.write("shown.csv", "id,code,share,day\n1,1.10,12.5%,2031-04-13\n2,Zürich,50.0%,1904-01-02\n");
    for (name, bytes) in
        [("xls", &include_bytes!("fixtures/old.xls")[..]), ("xlsb", include_bytes!("fixtures/binary.xlsb"))]
    {
        folder.write("book.dat", bytes);
        assert_eq!(folder.diff(&["book.dat", "shown.csv", "-k", "id"]).counts(), [2, 0, 0, 0], "{name}");
        folder.write("book.dat", &bytes[..bytes.len() / 3]);
        folder.diff(&["book.dat", "shown.csv"]).assert_refused(&["book.dat"]);
    }
}
