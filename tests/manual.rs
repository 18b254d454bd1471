//! The commands in the docs' `console` blocks print what the docs show.

use std::path::Path;
use std::process::Command;

use crate::support::Folder;

/// Runs a page's commands in turn, in a copy of `examples/ledger` if it needs one.
fn check(page: &str, needs_ledger: bool) {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), Folder::new());
    let binaries = Path::new(env!("CARGO_BIN_EXE_whydiff")).parent().unwrap();
    let shell = |command: &str| {
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(folder.path()).env("PATH", path).env("ROOT", root);
        String::from_utf8(shell.env("XDG_STATE_HOME", folder.path()).output().unwrap().stdout).unwrap()
    };
    if needs_ledger {
        shell("cp -R \"$ROOT\"/examples/ledger/. .");
    }
    let text = std::fs::read_to_string(root.join("docs").join(page)).unwrap();
    let blocks: Vec<&str> = text.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(!blocks.is_empty(), "{page} shows no command");
    for block in blocks {
        let commands = block.lines().filter_map(|line| line.strip_prefix("$ "));
        let printed: String = commands.map(|command| format!("$ {command}\n{}", shell(command))).collect();
        assert!(printed == block, "{page} should show:\n{printed}");
    }
}

#[test]
fn the_docs_show_real_output() {
    check("sign-off.md", true);
    check("files.md", false);
    check("equality.md", false);
}
