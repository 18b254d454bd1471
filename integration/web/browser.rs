//! A headless browser, through WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::faults::wait_until;
use crate::support::Folder;
use crate::support::served::request;

pub const ENTER: &str = "\u{e007}";
const TAB: &str = "\u{e004}";
const DOWN: &str = "\u{e015}";
const HOME: &str = "\u{e011}";
const SHIFT: char = '\u{e008}';
const CONTROL: char = '\u{e009}';
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
/// Lists the short words that are broken over two lines, and whatever is wider than the room that it has.
const MISFITS: &str = r"
    const found = document.documentElement.scrollWidth > innerWidth ? ['the page is too wide'] : [];
    for (const tag of document.querySelectorAll('td > .tag')) {
        if (tag.offsetWidth > tag.parentElement.offsetWidth + 1) found.push(tag.textContent);
    }
    const [texts, range] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range()];
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/(?<![^\s-])\w{3,16}(?![^\s-])/g)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].filter(box => box.width).map(box => box.y)).size > 1) found.push(word[0]);
        }
    }
    return found";

#[derive(Clone, Copy)]
pub struct Setup {
    pub is_firefox: bool,
    pub width: u32,
    /// Without one, every control is reached with Tab, and used with the keys.
    pub has_mouse: bool,
}

pub struct Browser {
    driver: Child,
    session: String,
    setup: Setup,
    profile: Folder,
}

fn chromium_options(profile: &Folder) -> Value {
    let quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync";
    let mut arguments: Vec<String> = quiet.split(' ').map(String::from).collect();
    arguments.push(format!("user-data-dir={}", profile.path().display()));
    // Its sandbox refuses to start as root.
    arguments.extend((profile.path().metadata().unwrap().uid() == 0).then(|| "no-sandbox".into()));
    let preferences = json!({ "download.default_directory": profile.path(), "profile.default_content_setting_values.automatic_downloads": 1 });
    json!({ "goog:chromeOptions": { "args": arguments, "prefs": preferences } })
}

fn firefox_options(profile: &Folder) -> Value {
    // Its window cannot otherwise be as narrow as a phone.
    profile.write("chrome/userChrome.css", ":root { min-width: 0 !important } #navigator-toolbox { display: none }");
    let preferences = json!({
        "toolkit.legacyUserProfileCustomizations.stylesheets": true,
        "browser.download.folderList": 2,
        "browser.download.dir": profile.path(),
        "browser.download.alwaysOpenPanel": false,
        "network.dns.disabled": true,
    });
    json!({ "moz:firefoxOptions": { "args": ["-headless", "-profile", profile.path()], "prefs": preferences } })
}

fn start_driver(is_firefox: bool) -> (Child, String) {
    let gecko = concat!(env!("CARGO_MANIFEST_DIR"), "/.cache/conda/geckodriver/bin/geckodriver");
    let (program, arguments, before_port) = match is_firefox {
        true => (gecko, &["--port=0", "--websocket-port=0"][..], "Listening on 127.0.0.1:"),
        false => ("chromedriver", &["--port=0"][..], "successfully on port "),
    };
    let mut command = Command::new(program);
    let mut driver =
        command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("scripts/test installs it");
    let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port = lines.find_map(|line| Some(line.split_once(before_port)?.1.trim_end_matches('.').to_string())).unwrap();
    std::thread::spawn(move || lines.count());
    (driver, format!("http://127.0.0.1:{port}/session"))
}

impl Browser {
    pub fn start(setup: Setup) -> Self {
        let ((driver, root), profile) = (start_driver(setup.is_firefox), Folder::new());
        let options = if setup.is_firefox { firefox_options(&profile) } else { chromium_options(&profile) };
        let wanted = json!({ "capabilities": { "alwaysMatch": options } });
        let started: Value = serde_json::from_str(&request(&format!("POST {root}"), "", Some(&wanted)).1).unwrap();
        let id = started["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{started}"));
        let browser = Self { driver, session: format!("{root}/{id}"), setup, profile };
        browser.resize(800);
        assert_eq!(browser.value("innerWidth"), setup.width);
        browser
    }

    fn resize(&self, height: u64) {
        let size = json!({ "width": self.setup.width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        let emulated = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size });
        if self.setup.is_firefox { self.send("window/rect", size) } else { self.send("goog/cdp/execute", emulated) }
            .unwrap();
    }

    fn send(&self, command: &str, body: Value) -> Result<Value, String> {
        let (status, text) = request(&format!("POST {}/{command}", self.session), "", Some(&body));
        if status == 200 { Ok(serde_json::from_str::<Value>(&text).unwrap()["value"].take()) } else { Err(text) }
    }

    pub fn open(&self, url: &str) {
        self.send("url", json!({ "url": url })).unwrap();
    }

    pub fn back(&self) {
        self.send("back", json!({})).unwrap();
    }

    pub fn value(&self, expression: &str) -> Value {
        self.run(&format!("return {expression}"), json!([])).unwrap()
    }

    fn run(&self, script: &str, arguments: Value) -> Result<Value, String> {
        self.send("execute/sync", json!({ "script": script, "args": arguments }))
    }

    /// A property of an element, such as `value`.
    pub fn property(&self, xpath: &str, name: &str) -> Value {
        self.run(&format!("return arguments[0].{name}"), json!([self.find(xpath)])).unwrap()
    }

    /// The text that can be seen, once it has `words`. It must then fit the window.
    pub fn text_with(&self, words: &str) -> String {
        let text = wait_until(&format!("the page says {words}"), || {
            self.value("document.body?.innerText").as_str().filter(|text| text.contains(words)).map(String::from)
        });
        assert_eq!(self.run(MISFITS, json!([])).unwrap(), json!([]), "{text}");
        text
    }

    pub fn find(&self, xpath: &str) -> Value {
        wait_until(&format!("there is {xpath}"), || {
            self.send("element", json!({ "using": "xpath", "value": xpath })).ok()
        })
    }

    fn act_on(&self, xpath: &str, command: &str) {
        wait_until(&format!("{xpath} takes a {command}"), || {
            self.send(&format!("element/{}/{command}", self.find(xpath)[ELEMENT].as_str().unwrap()), json!({})).ok()
        });
    }

    /// Presses Tab, or Shift and Tab, until the element has the focus. Nothing may then cover it.
    fn tab_to(&self, xpath: &str) {
        let direction = "const [wanted, now] = [arguments[0], document.activeElement];
            return wanted === now || (wanted.type === 'radio' && wanted.name === now.name) ? 0 : now.compareDocumentPosition(wanted) & 4 || -1";
        wait_until(&format!("Tab reaches {xpath}"), || {
            match self.run(direction, json!([self.find(xpath)])).ok()?.as_i64()? {
                0 => return Some(()),
                -1 => self.press_with(SHIFT, TAB),
                _ => self.press(TAB),
            }
            None
        });
        self.assert_focus_is_seen();
    }

    pub fn assert_focus_is_seen(&self) {
        let is_seen = "const box = document.activeElement.getClientRects()[0];
            const middle = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
            return document.activeElement.contains(document.elementFromPoint(box.x + box.width / 2, middle))";
        wait_until("what has the focus can be seen", || {
            (self.run(is_seen, json!([])) == Ok(json!(true))).then_some(())
        });
    }

    pub fn click(&self, xpath: &str) {
        if self.setup.has_mouse {
            return self.act_on(xpath, "click");
        }
        self.tab_to(xpath);
        match self.property(xpath, "type").as_str() {
            Some("checkbox") => self.press(" "),
            // Every group has two.
            Some("radio") => self.press(DOWN),
            _ => self.press(ENTER),
        }
    }

    /// Clicks the first button, link or fold with this text.
    pub fn choose(&self, text: &str) {
        self.click(&format!("//*[self::button or self::a or self::summary][.='{text}']"));
    }

    pub fn select(&self, xpath: &str, value: &str) {
        let option = format!("{xpath}/option[@value='{value}' or .='{value}']");
        if self.setup.has_mouse {
            return self.act_on(&option, "click");
        }
        self.tab_to(xpath);
        self.press(&[HOME, &DOWN.repeat(self.property(&option, "index").as_u64().unwrap() as usize)].concat());
    }

    fn select_text(&self, xpath: &str) {
        if self.setup.has_mouse {
            self.act_on(xpath, "click")
        } else {
            self.tab_to(xpath)
        }
        self.press_with(CONTROL, "a");
    }

    /// Replaces a field's text.
    pub fn type_into(&self, xpath: &str, text: &str) {
        self.select_text(xpath);
        self.press(text);
    }

    pub fn paste_into(&self, xpath: &str, text: &str) {
        self.through_clipboard(text, "c");
        self.select_text(xpath);
        self.press_with(CONTROL, "v");
    }

    pub fn clipboard(&self) -> Value {
        self.through_clipboard("", "v")
    }

    /// Copies from, or pastes into, a field that is there for a moment.
    fn through_clipboard(&self, text: &str, key: &str) -> Value {
        let add = "const field = document.body.appendChild(document.createElement('textarea'));
            field.value = arguments[0]; field.focus(); field.select(); return field";
        let field = self.run(add, json!([text])).unwrap();
        self.press_with(CONTROL, key);
        self.run("arguments[0].remove(); return arguments[0].value", json!([field])).unwrap()
    }

    /// Into whatever has the focus.
    pub fn press(&self, keys: &str) {
        self.strike(keys.chars().flat_map(|key| [("keyDown", key), ("keyUp", key)]));
    }

    fn press_with(&self, modifier: char, key: &str) {
        let key = key.chars().next().unwrap();
        self.strike([("keyDown", modifier), ("keyDown", key), ("keyUp", key), ("keyUp", modifier)].into_iter());
    }

    fn strike(&self, strokes: impl Iterator<Item = (&'static str, char)>) {
        let strokes: Vec<Value> = strokes.map(|(kind, key)| json!({ "type": kind, "value": key })).collect();
        self.send("actions", json!({ "actions": [{ "type": "key", "id": "keys", "actions": strokes }] })).unwrap();
    }

    pub fn confirm(&self) {
        wait_until("a question is asked", || self.send("alert/accept", json!({})).ok());
    }

    pub fn downloaded(&self, name: &str) -> String {
        wait_until(&format!("{name} is downloaded"), || {
            std::fs::read_to_string(self.profile.path().join(name)).ok().filter(|text| !text.is_empty())
        })
    }

    /// With `None`, back to the page itself.
    pub fn enter_frame(&self, xpath: Option<&str>) {
        self.send("frame", json!({ "id": xpath.map(|xpath| self.find(xpath)) })).unwrap();
    }

    /// The whole page, as PNG.
    pub fn picture(&self) -> Vec<u8> {
        self.resize(self.value("Math.ceil(document.body.offsetHeight)").as_u64().unwrap());
        let answer: Value =
            serde_json::from_str(&request(&format!("GET {}/screenshot", self.session), "", None).1).unwrap();
        self.resize(800);
        BASE64_STANDARD.decode(answer["value"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The page said: {:?}", self.run("return document.body.innerText", json!([])));
        }
        request(&format!("DELETE {}", self.session), "", None);
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
