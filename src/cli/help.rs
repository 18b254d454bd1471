//! The longer texts of the help.

pub const EXAMPLES: &str = "\
Examples:
  whydiff diff old.csv new.parquet
  whydiff diff postgres://me@db/shop orders orders_v2
  whydiff diff postgres://me@db/shop orders mysql://me@copy/shop orders
  whydiff diff export.csv prod 'select * from orders where paid' --key id
  whydiff diff prod orders copy orders --save-rules expected.toml
  whydiff diff prod orders copy orders --accept expected.toml
  whydiff schemas prod public copy shop
  whydiff run --format json -o report.json

Exit status: 0 same, 1 different, 2 trouble.";

pub const SCHEMAS_EXAMPLES: &str = "\
Examples:
  whydiff schemas postgres://me@db/shop public mysql://me@copy/shop shop
  whydiff schemas prod sales sales_v2 --exclude-audit --skip 'tmp_*'
  whydiff schemas old/ new/ --save-spec whydiff.toml
  whydiff schemas prod public copy shop --resume";

pub const REPAIR_EXAMPLES: &str = "\
Examples:
  whydiff repair prod orders copy orders -o fix.sql --undo undo.sql
  whydiff repair prod orders copy orders --cause TimeZoneShift --apply
  whydiff repair export.csv copy orders --delete --apply
  whydiff schemas prod public copy shop --repair --apply

The second side is the one that is changed. -o names the file for the script.

Exit status: 0 nothing to repair, 1 there is a script, 2 trouble.
With --apply: 0 repaired, 1 some rows were skipped or still differ, 2 trouble.";

pub const COMPILE_EXAMPLES: &str = "\
Examples:
  whydiff compile prod orders orders_v2 | psql
  whydiff compile old.parquet new.parquet --dialect postgres
  whydiff compile orders --config checks/whydiff.toml";

pub const EXPLAIN_EXAMPLES: &str = "\
Examples:
  whydiff explain prod orders_diff
  whydiff explain prod orders_diff --source orders_before --save-rules expected.toml";

pub const DBT_EXAMPLES: &str = "\
Examples:
  dbt build --select state:modified+ --defer --state prod-artifacts
  whydiff dbt --state prod-artifacts --format markdown -o comment.md
  whydiff dbt --state prod-artifacts --select orders tag:finance --no-downstream";

pub const SERVE_EXAMPLES: &str = "\
Examples:
  export WHYDIFF_JWT_SECRET=$(openssl rand -hex 32)
  whydiff token
  whydiff serve --listen 127.0.0.1:8734";

pub const SIDES: &str = "\
The source and then the target, in one of these forms:
  FILE FILE
  CONN RELATION RELATION
  CONN RELATION CONN RELATION
  FILE CONN RELATION
  CONN RELATION FILE

FILE is CSV, TSV, Parquet, JSON or a workbook, a folder, a quoted glob, or - for stdin.
CONN is a name from whydiff.toml, or a URL that begins postgres://, mysql://, sqlite://, duckdb://,
clickhouse://, trino://, spark://, databricks://, snowflake://, bigquery://, redshift://, sqlserver://,
fabric://, oracle:// or odbc://.
RELATION is a table or view, a query, or @file.sql.";
