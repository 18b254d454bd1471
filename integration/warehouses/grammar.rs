//! The dialects whose engines cannot run here, held against parsers. This shows grammar, and not behaviour.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::Folder;
use crate::support::database::variable;

const SPEC: &str = r#"
[diffs.all]
source = { table = "shop.orders", columns = COLUMNS }
target = { query = "with a (x) as (select 1 from t), b as (select * from a) select o.* from shop.orders_v2 o join b on 1 = 1 order by 1", columns = COLUMNS }
key = ["id"]
where = "id > 0"
tolerance = { amount = "1%", placed = "2s" }
"#;
const COLUMNS: &str = r#"{ id = "bigint", amount = "decimal(10,2)", ratio = "double", "odd name" = "text", code = "char(3)", flag = "boolean", day = "date", placed = "timestamp", zoned = "timestamptz", bytes = "blob" }"#;

/// Every algorithm's SQL, and then the dialect's other snippets.
fn statements(dialect: &str) -> Vec<String> {
    let folder = Folder::new();
    folder.write("whydiff.toml", SPEC.replace("COLUMNS", COLUMNS));
    let script = |algorithm: &str| {
        let run = folder.run(&["compile", "all", "--dialect", dialect, "-a", algorithm]);
        assert_eq!(run.status, Some(0), "{run:?}");
        run.stdout
    };
    [
        ["joindiff", "hashdiff", "localdiff", "cascade"].map(script).to_vec(),
        whydiff::testing::statements(dialect).unwrap(),
    ]
    .concat()
}

fn complaints(parser: &str, statements: &[String]) -> String {
    let words: Vec<&str> = parser.split(' ').collect();
    let mut child =
        Command::new(words[0]).args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(statements.join("\0").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn check(parser: &str, statements: &[String]) {
    assert_ne!(complaints(parser, &["select (a from t".into()]), "", "the parser finds fault with nothing");
    let found = complaints(parser, statements);
    assert!(found.is_empty(), "{found}");
}

/// `unknown` marks the statements for which sqlglot has no grammar. Nothing checks those.
fn check_by_sqlglot(dialect: &str, unknown: &[&str]) {
    let mut known = statements(dialect);
    known.retain(|sql| !unknown.iter().any(|words| sql.contains(words)));
    assert!(known.len() > 60, "too much was left out");
    check(&format!("{} {dialect}", variable("WHYDIFF_TEST_SQLGLOT")), &known);
}

#[test]
fn sql_server() {
    check(&variable("WHYDIFF_TEST_TSQL_PARSER"), &statements("sqlserver"));
    check(&variable("WHYDIFF_TEST_TSQL_PARSER"), &whydiff::testing::statements("sqlserver-2016").unwrap());
}

#[test]
fn fabric() {
    // The parser is SQL Server's, which lacks these two.
    let (own, shared): (Vec<_>, Vec<_>) = statements("fabric")
        .into_iter()
        .partition(|sql| sql.contains("option (for timestamp") || sql.contains(" as\nwith "));
    assert_eq!(own.len(), 2);
    check(&variable("WHYDIFF_TEST_TSQL_PARSER"), &shared);
}

#[test]
fn oracle() {
    let unknown =
        ["begin execute", "alter s", "json_serialize", "xmlserialize", " as of ", "to_timestamp(c default null"];
    check_by_sqlglot("oracle", &unknown);
}

/// Their stand-ins accept more than they do.
#[test]
fn snowflake_redshift_and_databricks() {
    check_by_sqlglot("snowflake", &[]);
    check_by_sqlglot("redshift", &["begin read only"]);
    check_by_sqlglot("databricks", &["describe query", "show t"]);
}
