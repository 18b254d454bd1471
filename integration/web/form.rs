//! The web app's form: what runs is what is on screen, and nothing that was typed is lost.

use serde_json::json;

use super::browser::{Browser, ENTER};
use super::{HOSTILE, assert_is_text, example, open_app, pick, project, sign_in};
use crate::support::served::{Served, token};
use crate::support::{Engine, Folder};

in_browsers!(
    names_and_values_stay_text,
    a_pasted_query_keeps_its_lines,
    the_pair_on_screen_is_the_one_that_runs,
    the_ticked_columns_are_the_ones_compared,
    a_default_exclusion_can_be_ticked,
    the_form_outlives_failures,
    settings_reach_the_run,
    whole_folders_are_compared
);

const RUN: &str = "//button[.='Run']";

fn serve(browser: &Browser, more: &str) -> (Served, Folder) {
    let folder = Folder::new();
    let database = folder.database(Engine::Duckdb);
    for (name, rows) in
        [("a", "(1,'x',1.50),(2,'y',2)"), ("twin", "(1,'x',1.50),(2,'y',2)"), ("b", "(1,'x',1.51),(2,'z',2)")]
    {
        database.create(name, "id int primary key, name text, price decimal(9,2)", rows);
    }
    database.create("before", "id int primary key, name text, label text", "(1,'x','old')");
    database.create("after", "id int primary key, title text, name text", "(1,'y','new')");
    database.create("foreign_words", "nr int, wort text", "(1,'x')");
    database.execute("create schema other; create table other.b as select *, 1 as extra from b");
    folder.write("whydiff.toml", format!("[connections.shop]\nurl = 'duckdb://test.duckdb'\n{more}"));
    let server = Served::start(&folder);
    open_app(browser, &server);
    (server, folder)
}

fn partner_of(column: &str) -> String {
    format!("//select[@aria-label='Target column for {column}']")
}

fn names_and_values_stay_text(browser: &Browser) {
    let folder = project();
    let server = Served::start(&folder);
    browser.open(&server.url);
    sign_in(browser, "wrong");
    browser.text_with("the token is not valid");
    sign_in(browser, &server.token);
    pick(browser, r#""<img src=z>""#, "\"<img src=w>\"");
    browser.text_with("there is no such table");
    assert_is_text(browser);
    browser.type_into("//input[@id='target']", &format!("copy{ENTER}"));
    assert!(browser.text_with("The key is declared").contains("It looks like an audit column"));
    assert_is_text(browser);
    browser.select(&partner_of("price"), "cost");
    browser.click(RUN);
    browser.text_with("price was rounded to 2 places");
    assert_is_text(browser);
    browser.choose("Rows");
    browser.text_with(HOSTILE);
    assert_is_text(browser);

    browser.choose("Report");
    browser.enter_frame(Some("//iframe"));
    browser.text_with("price was rounded to 2 places");
    assert!(browser.value("document.body.textContent").as_str().unwrap().contains(HOSTILE));
    let looks = "[document.querySelector('.tools').hidden, getComputedStyle(document.querySelector('.tiles')).display]";
    assert_eq!(browser.value(looks), json!([false, "grid"]));
    assert_is_text(browser);
    browser.enter_frame(None);
    browser.choose("Past runs");
    browser.find("//table//a[contains(., '<img src=z>\" (shop) → copy')]");
    assert_is_text(browser);
    browser.choose("Sign out ci");
    browser.text_with("Token");
}

fn a_pasted_query_keeps_its_lines(browser: &Browser) {
    let _served = serve(browser, "");
    let queries = ["select * from a -- all of them\nwhere id = 1", "-- the second\nselect * from a\nwhere id = 2"];
    browser.paste_into("//input[@id='source']", queries[0]);
    browser.paste_into("//input[@id='target']", queries[1]);
    assert_eq!(
        ["source", "target"].map(|side| browser.property(&format!("//textarea[@id='{side}']"), "value")),
        queries
    );
    browser.choose("Continue");
    browser.click(RUN);
    browser.text_with("1 removed, 1 added");
    browser.choose("Past runs");
    browser.find("//table//a[contains(., 'where id = 1') and contains(., 'where id = 2')]");
}

fn the_pair_on_screen_is_the_one_that_runs(browser: &Browser) {
    let _served = serve(browser, "");
    // The answer for the first pair arrives only after the target has been changed.
    browser.value(
        "void ((real) => { window.fetch = async (url, options) => { const answer = await real(url, options);
            if (url.endsWith('outlines') && !window.release) await new Promise(done => window.release = done);
            return answer } })(fetch.bind(window))",
    );
    pick(browser, "a", "twin");
    crate::faults::wait_until("the answer is held", || {
        (browser.value("Boolean(window.release)") == true).then_some(())
    });
    browser.type_into("//input[@id='target']", "b");
    browser.value("window.release()");
    browser.click("//button[.='Continue' and not(@aria-disabled)]");
    browser.click(RUN);
    assert!(browser.text_with("2 changed").contains("a (shop) → b (shop)"));
}

fn the_ticked_columns_are_the_ones_compared(browser: &Browser) {
    let _served = serve(browser, "exclude = ['price']");
    pick(browser, "a", "b");
    browser.text_with("connection always leaves it out");
    let price = "//input[@aria-label='Compare: price']";
    assert_eq!(["disabled", "checked"].map(|name| browser.property(price, name)), [true, false]);

    pick(browser, "a", "foreign_words");
    browser.text_with("These columns are only in the target");
    browser.find(&format!("{}/option[@value='wort']", partner_of("name")));

    pick(browser, "before", "after");
    browser.select(&partner_of("name"), "title");
    browser.select(&partner_of("label"), "name");
    browser.click("//input[@aria-label='Compare: name']");
    browser.click(RUN);
    browser.text_with("1 changed");
    browser.choose("Rows");
    assert!(!browser.text_with("label old → new").contains("x → y"));
}

fn a_default_exclusion_can_be_ticked(browser: &Browser) {
    let _served = serve(browser, "[defaults]\nexclude = ['name', 'price']");
    pick(browser, "a", "b");
    browser.click("//input[@aria-label='Compare: name']");
    browser.click("//input[@aria-label='Compare: price']");
    browser.choose("As TOML, and as a command");
    assert!(browser.text_with("exclude = []").contains("whydiff run comparison"));
    browser.click(RUN);
    browser.text_with("2 changed");
}

fn the_form_outlives_failures(browser: &Browser) {
    let (server, folder) = serve(browser, "");
    let assert_kept = |filter: &str| {
        assert_eq!(browser.property("//input[@id='target']", "value"), "b");
        assert_eq!(browser.property("//textarea[@id='where']", "value"), filter);
        assert_eq!(browser.property("//input[@aria-label='Compare: price']", "checked"), false);
    };
    pick(browser, "a", "b");
    browser.click("//input[@aria-label='Compare: price']");
    browser.choose("Filter, tolerances and other settings");
    browser.type_into("//textarea[@id='where']", "name::int > 0");
    browser.click(RUN);
    browser.find("//h1/*[.='failed']");
    browser.back();
    assert_kept("name::int > 0");

    let brief = token(&folder, &["--expires", "1s"]);
    crate::faults::wait_until("it expires", || {
        (server.call_as(&brief, "GET /v1/session", None).0 == 401).then_some(())
    });
    browser.type_into("//textarea[@id='where']", "id > 0");
    browser.value(&format!("sessionStorage.token = '{brief}'"));
    browser.click(RUN);
    browser.text_with("expired");
    sign_in(browser, &server.token);
    assert_kept("id > 0");

    browser.choose("Add another setting");
    browser.select("//label[starts-with(., 'Setting')]/select", "settle");
    browser.type_into("//label[.='Value']/input", &format!("10m{ENTER}"));
    browser.click(RUN);
    browser.choose("Cancel");
    browser.text_with("It was cancelled");
    browser.back();
    assert_kept("id > 0");
}

fn settings_reach_the_run(browser: &Browser) {
    let _served = serve(browser, "");
    browser.click("//fieldset[2]//summary");
    browser.choose("Add an expression to the target");
    browser.press("name\u{e004}replace(name, 'z', 'y')");
    browser.type_into("//textarea[@id='target_where']", "id < 9");
    browser.choose("Filter, tolerances and other settings");
    browser.choose("Add a tolerance");
    browser.press("price\u{e004}0.02");
    pick(browser, "a", "other.b");
    browser.find("//datalist/option[.='other.b']");
    browser.click("//input[@aria-label='Only in the target: extra']");
    browser.choose("As TOML, and as a command");
    let text = browser.text_with("--exclude extra");
    assert!(text.contains(r#"target_where = "id < 9""#) && text.contains("--tolerance price=0.02"), "{text}");
    browser.click("(//button[.='Copy'])[2]");
    assert!(browser.clipboard().as_str().unwrap().starts_with("whydiff diff shop a shop other.b --"));
    browser.click(RUN);
    browser.text_with("No difference is left");
}

fn whole_folders_are_compared(browser: &Browser) {
    let folder = example();
    folder.write("old/lone.csv", "id\n1\n");
    folder.write("whydiff.toml", "[server]\nfolders = ['old', 'new']");
    let server = Served::start(&folder);
    open_app(browser, &server);
    browser.click("//input[@value='all']");
    browser.text_with("Leave these tables out");
    pick(browser, "old", "new");
    assert!(browser.text_with("orders: total was rounded").contains("lone: the table is"));
    browser.click("//section[contains(., 'rounded')]//a[.='Rows']");
    browser.text_with("The first 100 rows");
}
