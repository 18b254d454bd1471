//! The report and the web app in real browsers, and the servers through real clients.

/// Makes a test of each function for each browser. Between them, each is tried at both widths and without a mouse.
macro_rules! in_browsers {
    ($($name:ident),*) => {
        in_browsers!(chromium_desktop (false, 1100, true): $($name),*);
        in_browsers!(chromium_phone_keyboard (false, 390, false): $($name),*);
        in_browsers!(firefox_desktop_keyboard (true, 1100, false): $($name),*);
        in_browsers!(firefox_phone (true, 390, true): $($name),*);
    };
    ($setup:ident ($is_firefox:expr, $width:expr, $has_mouse:expr): $($name:ident),*) => {
        mod $setup {
            use crate::web::browser::{Browser, Setup};
            const SETUP: Setup = Setup { is_firefox: $is_firefox, width: $width, has_mouse: $has_mouse };
            $(#[test]
            fn $name() {
                super::$name(&Browser::start(SETUP));
            })*
        }
    };
}

mod browser;
mod clients;
mod form;
mod report;
mod runs;

use serde_json::json;

use crate::support::served::Served;
use crate::support::{Engine, Folder};
use browser::{Browser, ENTER};

const HOSTILE: &str =
    r#""'><img src=x onerror=window.struck=1></pre></script><script>window.struck=1</script>{{ 7*7 }}"#;

/// Markup in a table's name, a column's, a key and cells.
fn project() -> Folder {
    let (folder, text) = (Folder::new(), HOSTILE.replace('\'', "''"));
    let database = folder.database(Engine::Duckdb);
    let columns =
        |price: &str| format!(r#"id text primary key, {price} decimal(9,3), "<img src=y>" text, loaded_at timestamp"#);
    database.create(
        r#""<img src=z>""#,
        &columns("price"),
        &format!("('a',1.234,'x','2031-01-01'),('b',5.678,NULL,'2031-01-01'),('{text}',1,'{text}',NULL)"),
    );
    database.create(
        "copy",
        &columns("cost"),
        &format!("('a',1.23,'{text}','2031-02-02'),('b',5.68,NULL,'2031-02-02')"),
    );
    database.create("patients", "id int, name text", "(1,'Quillon')");
    folder.write("whydiff.toml", "[connections.shop]\nurl = 'duckdb://test.duckdb'\n");
    folder
}

fn assert_is_text(browser: &Browser) {
    assert_eq!(
        browser.value("[window.struck ?? 0, document.querySelectorAll('img').length, document.scripts.length]"),
        json!([0, 0, 1])
    );
}

fn sign_in(browser: &Browser, token: &str) {
    browser.paste_into("//input[@id='token']", token);
    browser.press(ENTER);
}

fn open_app(browser: &Browser, server: &Served) {
    browser.open(&server.url);
    sign_in(browser, &server.token);
    browser.text_with("Two whole schemas");
}

/// Names both tables in the form, and goes on to the mapping.
fn pick(browser: &Browser, source: &str, target: &str) {
    browser.type_into("//input[@id='source']", source);
    browser.type_into("//input[@id='target']", &format!("{target}{ENTER}"));
}

/// The repository's example of orders, as `old/orders.csv` and `new/orders.csv`.
fn example() -> Folder {
    let folder = Folder::new();
    folder.write("old/orders.csv", include_str!("../../examples/orders_old.csv"));
    folder.write("new/orders.csv", include_str!("../../examples/orders_new.csv"));
    folder
}
