//! A table against what its own engine's client writes of it.

use std::process::Command;

use crate::support::{Engine, Folder, algorithms};

fn export(folder: &Folder, command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    folder.write("export.txt", output.stdout);
}

#[track_caller]
fn assert_counts(folder: &Folder, arguments: &[&str], counts: [u64; 4]) {
    for algorithm in algorithms(false) {
        let run = folder.diff(&[arguments, &["export.txt", "-k", "id"], algorithm].concat());
        assert_eq!(run.counts(), counts, "{algorithm:?}: {}", run.report()["clusters"]);
    }
}

#[test]
fn a_postgres_table_equals_its_copy() {
    let folder = Folder::new();
    let database = folder.database(Engine::Postgres);
    database.execute(
        r#"drop type if exists export_line, export_order cascade; drop table if exists exported;
        create type export_line as (price numeric, sold timestamptz, tags text[], paid boolean);
        create type export_order as (lines export_line[], note text, doc jsonb);
        create table exported (id int primary key, l int[], t text[], j jsonb[], b bytea[], f real[], m money, o export_order,
          r tstzrange, p point, n cidr, s text, c char(3)[] default '{a}');
        insert into exported values
          (1, '{{1,2},{3,NULL}}', array['a,b', 'NULL', '', 'q"\', null], array['{"a": 1}', 'null', null]::jsonb[], '{"\\x00ff"}',
           '{0.1,NaN}', 1234.5, row(array[row(1.50, '2031-01-01 12:00+02', '{"x y"}', true)::export_line], '', '{"k": [1]}'),
           '[2031-01-01 12:00+02,)', '(1.5,2)', '10.0.0.1', e'tab\there\nand \\ there'),
          (2, '[0:1]={1,2}', '{}', '{}', '{}', '{}', -0.5, row(null, 'null', 'null'), 'empty', null, null, ''),
          (3, null, null, null, null, null, null, null, null, null, null, null)"#,
    );
    for (format, options) in [("csv", &[][..]), ("text", &["--quote", "backslash"])] {
        let copy = format!("set datestyle = iso; copy exported to stdout (format {format}, header)");
        export(&folder, Command::new("psql").args(["-qX", &database.url, "-c", &copy]));
        assert_counts(&folder, &[options, &[&database.url, "exported"]].concat(), [3, 0, 0, 0]);
        assert_counts(&folder, &[options, &[&database.url, "select * from exported"]].concat(), [3, 0, 0, 0]);
    }
    database.execute("update exported set o.note = null where id = 1; update exported set l = '{1,2}' where id = 2");
    assert_counts(&folder, &["--quote", "backslash", &database.url, "exported"], [1, 2, 0, 0]);
}

#[test]
fn a_mysql_table_equals_what_its_client_prints() {
    let folder = Folder::new();
    let database = folder.database(Engine::Mysql);
    database.execute(
        r"drop table if exists exported;
        create table exported (id int(4) zerofill primary key, d decimal(8,2) zerofill, y year, n int, e set('a', 'b'), s text);
        insert into exported values (7, 1.5, 0, 7, 'a,b', 'tab\there\nand \\ there'), (0, 0, 2031, null, '', null)",
    );
    let url = url::Url::parse(&database.url).unwrap();
    let (port, password) = (url.port().unwrap().to_string(), format!("-p{}", url.password().unwrap()));
    let client =
        ["--no-defaults", "-B", "-h", "127.0.0.1", "-P", &port, "-u", url.username(), &password, &url.path()[1..]];
    export(&folder, Command::new("mariadb").args(client).args(["-e", "select * from exported"]));
    let arguments = ["--quote", "backslash", "--null", "NULL", &database.url, "exported"];
    assert_counts(&folder, &arguments, [2, 0, 0, 0]);
    folder.write("export.txt", folder.read("export.txt").replace("\t7\t", "\t007\t"));
    assert_counts(&folder, &arguments, [1, 1, 0, 0]);
}
