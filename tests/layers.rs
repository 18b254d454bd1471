//! The modules of `src/` are layers, as `docs/architecture.md` lists them. That table is what is checked here.

use std::path::Path;

use regex::Regex;

/// These may name only the modules below, and each other in the table's order. All else they reach through `api`.
const FRONT_ENDS: [&str; 6] = ["access", "dbt", "server", "mcp", "cli", "bindings"];
const FOR_FRONT_ENDS: [&str; 4] = ["util", "spec", "report", "api"];

/// Each module in the page's table, with its layer.
fn layers() -> Vec<(String, u32)> {
    let row = Regex::new(r"(?m)^\| (\d+) \| `(?:core/)?src/(\w+)").unwrap();
    let rows = row.captures_iter(include_str!("../docs/architecture.md"));
    rows.map(|row| (row[2].to_string(), row[1].parse().unwrap())).collect()
}

/// Each source file's path under `src/`, its module, and its code without comments and unit tests.
fn sources() -> Vec<(String, String, String)> {
    let sources = [sources_in("src"), sources_in("core/src")].concat();
    assert!(sources.len() > 100, "the sources were not found");
    sources
}

fn sources_in(folder: &str) -> Vec<(String, String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let comment = Regex::new(r"(?m)^\s*//.*").unwrap();
    let mut sources = Vec::new();
    for path in glob::glob(&format!("{}/**/*.rs", folder.display())).unwrap().map(Result::unwrap) {
        let name = path.strip_prefix(&folder).unwrap().display().to_string();
        let module = name.split(['/', '.']).next().unwrap().to_string();
        let text = std::fs::read_to_string(&path).unwrap();
        let code = comment.replace_all(text.split("#[cfg(test)]\nmod tests {").next().unwrap(), "").into_owned();
        if !["lib", "main", "testing"].contains(&module.as_str()) && !name.ends_with("/tests.rs") {
            sources.push((name, module, code));
        }
    }
    sources
}

/// The modules at the top of the crate that a file names. A path that climbs to the top with `super` counts too, and
/// `crate::{…}` is reported as a module that does not exist.
fn imports(name: &str, code: &str) -> Vec<String> {
    let depth = name.matches('/').count() + usize::from(!name.ends_with("/mod.rs"));
    let path = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w*)")).unwrap();
    path.captures_iter(code).map(|found| found[1].to_string()).collect()
}

#[test]
fn a_module_imports_only_from_earlier_layers() {
    let layers = layers();
    let layer = |module: &str| layers.iter().find(|(name, _)| name == module).map(|(_, layer)| *layer);
    let mut faults = Vec::new();
    for (name, module, code) in sources() {
        let own = layer(&module).unwrap_or_else(|| panic!("docs/architecture.md gives `{module}` no layer"));
        for import in imports(&name, &code).into_iter().filter(|import| *import != module) {
            let is_open = FOR_FRONT_ENDS.iter().chain(&FRONT_ENDS).any(|open| *open == import);
            if layer(&import).is_none_or(|other| other >= own) || (FRONT_ENDS.contains(&module.as_str()) && !is_open) {
                faults.push(format!("src/{name} imports `{import}`"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// What a layer could import by its place, but has no business with.
#[test]
fn some_layers_know_nothing_of_others() {
    let unknown: [(&str, &[&str]); 3] = [
        ("engine", &["schema", "plan", "sql", "expr"]),
        ("explain", &["engine", "db", "files", "sql"]),
        ("report", &["engine", "db", "files"]),
    ];
    for (name, module, code) in sources() {
        let barred = unknown.iter().filter(|(own, _)| *own == module).flat_map(|(_, barred)| barred.iter());
        let imports = imports(&name, &code);
        for other in barred {
            assert!(!imports.iter().any(|import| import == other), "src/{name} imports `{other}`");
        }
    }
}

#[test]
fn the_steps_of_a_comparison_get_only_groups_of_the_spec() {
    let (layers, whole_spec) = (layers(), Regex::new(r"\bSpec\b").unwrap());
    let layer = |module: &str| layers.iter().find(|(name, _)| name == module).unwrap().1;
    for (name, module, code) in sources() {
        let may_see_all = module == "spec" || layer(&module) >= layer("report");
        assert!(may_see_all || !whole_spec.is_match(&code), "src/{name} takes the whole `Spec`");
    }
}
