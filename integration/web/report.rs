//! The HTML report, opened as a file.

use serde_json::{Value, json};

use super::browser::{Browser, ENTER};
use super::{HOSTILE, assert_is_text, example, project};
use crate::support::Folder;

in_browsers!(
    it_stands_alone_and_is_filtered,
    many_tables_are_listed_with_what_differs_first,
    evidence_can_be_followed_up,
    edits_and_charts_can_be_read
);

fn open_report(browser: &Browser, folder: &Folder, arguments: &[&str]) -> String {
    assert_eq!(folder.run(&[arguments, &["--format", "html", "-o", "report.html"]].concat()).status, Some(1));
    browser.open(&format!("file://{}/report.html", folder.path().display()));
    browser.text_with("Different")
}

fn texts(browser: &Browser, selector: &str) -> Value {
    browser.value(&format!("[...document.querySelectorAll('{selector}')].map(own => own.textContent.trim())"))
}

fn it_stands_alone_and_is_filtered(browser: &Browser) {
    let filter = format!("id <> '{} '", HOSTILE.replace('\'', "''"));
    let arguments = ["diff", "shop", r#""<img src=z>""#, "copy", "--map", "price=cost", "-w", &filter];
    let folder = project();
    open_report(
        browser,
        &folder,
        &[&arguments[..], &["--partition", "<img src=y>", "--time-dimension", "loaded_at"]].concat(),
    );
    let headings = "[...document.querySelectorAll('h1, h2')].map(heading => heading.firstChild.data.trim()).join()";
    assert_eq!(
        browser.value(headings),
        "Different,Why,Evidence,Control totals,Distributions,Over time,By partition,Schema and mapping,Audit trail"
    );
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);
    assert_is_text(browser);
    browser.find("//details[summary='The SQL that ran'][contains(., 'full join')]");
    browser.press(&format!("j{ENTER}"));
    assert_eq!(browser.value("document.querySelector('.cause').open"), false);
    // Going back up is when a sticky toolbar would cover the line.
    for key in "jjjjjjjjkkkkkkkk".chars() {
        browser.press(&key.to_string());
        browser.assert_focus_is_seen();
    }
    browser.press("/rounded");
    let mut marked = texts(browser, ".cause:not([hidden]) del");
    marked.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(marked, json!(["4", "78"]));
}

fn many_tables_are_listed_with_what_differs_first(browser: &Browser) {
    let folder = Folder::new();
    for (table, side) in (0..12).flat_map(|table| [(table, "old"), (table, "new")]) {
        folder.write(&format!("{side}/t{table}.csv"), format!("id,v\n1,{}\n", if table == 7 { side } else { "x" }));
    }
    open_report(browser, &folder, &["schemas", "old", "new"]);
    let shown = || texts(browser, ".entry:not([hidden]) > summary b");
    assert_eq!((&shown()[0], shown().as_array().unwrap().len()), (&json!("t7"), 12));
    // The whole list is in sight, with each table's causes.
    assert_eq!(browser.value("document.querySelectorAll('.entry[open]').length"), 0);
    assert_eq!(texts(browser, ".entry .labels")[0], "Unexplained");
    browser.click("//input[@id='differing']");
    assert_eq!(shown(), json!(["t7"]));
    browser.open("about:blank");
    browser.back();
    crate::faults::wait_until("the box and the list agree", || {
        let count = if browser.property("//input[@id='differing']", "checked") == true { 1 } else { 12 };
        (shown().as_array()?.len() == count).then_some(())
    });
}

fn evidence_can_be_followed_up(browser: &Browser) {
    let (folder, arguments) = (example(), ["diff", "old/orders.csv", "new/orders.csv"]);
    open_report(browser, &folder, &arguments);
    browser.click("//p[b='5 of 245 rows.']/button");
    let command = browser.clipboard();
    let words: Vec<&str> = command.as_str().unwrap().split(' ').collect();
    folder.run(&words[1..]);
    assert_eq!(folder.read(words[words.len() - 3]).lines().skip(1).count(), 245);

    browser.click("//input[@id='differing']");
    let columns = texts(browser, "figure:not([hidden]) h3").to_string();
    assert!(columns.contains("placed") && columns.contains("total") && !columns.contains("item"), "{columns}");
    browser.type_into("//input[@id='filter']", "10402");
    browser.text_with("a row that is not found here may still differ");

    open_report(browser, &folder, &[&arguments[..], &["--no-values"]].concat());
    browser.text_with("Values withheld");
    open_report(browser, &folder, &[&arguments[..], &["--algorithm", "profile"]].concat());
    assert_eq!(texts(browser, "section[id^=schema] td.n")[0], "not counted");
}

/// Orders in two months with a gap between them, and with no date. Each kind of difference has rows of its own.
fn awkward_files() -> Folder {
    let folder = Folder::new();
    for (name, is_new) in [("old.csv", false), ("new.csv", true)] {
        let row = |id: usize| {
            let day =
                if id % 50 == 49 { String::new() } else { format!("2031-0{}-{:02}", 1 + id % 2 * 5, id % 28 + 1) };
            let note =
                format!("{}{} end", "some words ".repeat(900), if is_new && id == 1 { "AFTER" } else { "first" });
            let json = format!(r#""{{""a"": [1, {}], ""b"": ""kept""}}""#, if is_new && id == 2 { 7 } else { 2 });
            let (city, cents) =
                if id.is_multiple_of(3) { ("New  York\nEast", if is_new { 100 } else { 1 }) } else { ("Oslo", 1) };
            format!("{id},{day},{note},{json},\"{city}\",{}{}\n", (id * 37 % 101 + 1) * cents, ",x".repeat(20))
        };
        let more: String = (0..20).map(|index| format!(",more_{index}")).collect();
        let rows: String = (1..=200).filter(|id| !is_new || *id != 100).map(row).collect();
        folder.write(name, format!("id,delivery_date,note,payload,city,amount{more}\n{rows}"));
    }
    folder
}

fn edits_and_charts_can_be_read(browser: &Browser) {
    let folder = awkward_files();
    open_report(browser, &folder, &["diff", "old.csv", "new.csv", "--time-dimension", "delivery_date"]);
    browser.click("//details[contains(summary, 'multiplied')]//button[@aria-label='Copy the condition']");
    assert_eq!(browser.clipboard(), "city = 'New  York\nEast'");
    browser.find("//tr[contains(., 'at character 9,901')]//ins[.='AFTER']");
    browser.find("//tr[contains(., '$.a[1]') and not(contains(., 'kept'))]//ins[.='7']");
    browser.find("//td[details[not(@open)]][contains(., 'more columns are left out')]");
    assert_eq!(texts(browser, ".timeline .axis span").as_array().unwrap().last().unwrap(), "NULL");
    let lefts = browser
        .value("[...document.querySelector('.timeline svg').querySelectorAll('rect')].map(bar => bar.x.baseVal.value)");
    let lefts: Vec<f64> = serde_json::from_value(lefts).unwrap();
    assert!(lefts.windows(2).any(|pair| pair[1] - pair[0] > 50.0), "{lefts:?}");
    assert!(texts(browser, ".timeline rect title")[0].as_str().unwrap().contains("changed"));
    browser.choose("Expand all");
    browser.text_with("Collapse all");
}
