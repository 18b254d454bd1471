//! Delta and Iceberg tables that Trino wrote. whydiff reads each table's folder, and must find the rows that Trino does.

use crate::support::database::variable;
use crate::support::{Database, Engine, Folder};

struct Table {
    trino: Database,
    folder: Folder,
    name: String,
    path: String,
}

impl Table {
    fn create(catalog: &str, properties: &str) -> Self {
        let url = variable("WHYDIFF_TEST_ICEBERG").replace("/iceberg/", &format!("/{catalog}/"));
        let (trino, folder) = (Database { engine: Engine::Trino, url }, Folder::new());
        let (path, name) = (folder.path().join("orders").display().to_string(), format!("lake_{}", fastrand::u32(..)));
        trino.execute("create schema if not exists test");
        trino.execute(&format!(
            "create table {name} with (location = 'file://{path}', {properties}) as \
             select n as id, n % 2 as part, 'name ' || cast(n as varchar) as name from unnest(sequence(1, 9000)) t(n)"
        ));
        Self { trino, folder, name, path }
    }

    /// The folder's rows, and how many of them were changed, removed and added in `target`.
    fn against(&self, target: &[&str]) -> [u64; 4] {
        let run = self.folder.run(&[&["diff", "--format=json", "-k", "id", &self.path], target].concat());
        let report = run.report();
        assert_eq!(report["schema"], serde_json::json!([]));
        ["source", "changed", "removed", "added"].map(|name| report["rows"][name].as_u64().unwrap())
    }
}

/// Trino deletes and updates Iceberg's rows by files of positions, and leaves the data files as they are.
#[test]
fn iceberg_with_position_deletes() {
    let table = Table::create("iceberg", "format_version = 2, partitioning = array['part']");
    let Table { trino, name, path, .. } = &table;
    trino.execute(&format!("insert into {name} select id + 9000, part, name from {name}"));
    trino.execute(&format!("insert into {name} values (0, 2, 'kept')"));
    let before = jiff::Timestamp::now().to_string();
    trino.execute(&format!("delete from {name} where id % 1000 = 7"));
    trino.execute(&format!("update {name} set name = 'new' where id in (4, 17001)"));
    let delete_files = format!(r#"select max(element_at(summary, 'total-position-deletes')) from "{name}$snapshots""#);
    assert_eq!(trino.value(&delete_files), "20");
    assert_eq!(table.against(&[path, "--source-at", &before]), [18_001, 2, 18, 0]);
    assert_eq!(table.against(&[path]), [17_983, 0, 0, 0]);
    trino.execute(&format!("alter table {name} rename column name to title"));
    assert_eq!(table.against(&[&trino.url, name]), [17_983, 0, 0, 0]);
}

/// On a disk, this Trino can create a Delta table, but not change it.
#[test]
fn delta_with_mapped_columns() {
    for mode in ["name", "id"] {
        let table = Table::create("delta", &format!("column_mapping_mode = '{mode}', partitioned_by = array['part']"));
        assert_eq!(table.against(&[&table.trino.url, &table.name]), [9000, 0, 0, 0]);
    }
}
