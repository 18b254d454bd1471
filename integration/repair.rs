//! Repairs that only one of the servers can get wrong.

use crate::support::Engine;
use crate::support::database::variable;
use crate::support::repairs::Target;

#[test]
fn a_column_that_mysql_updates_by_itself_is_left_alone() {
    let target = Target::new(Engine::Mysql);
    target.database.execute(
        "create table t (id int primary key, name text, touched datetime default '2001-01-01' on update current_timestamp);
         insert into t (id, name) values (1, 'x')",
    );
    target.folder.write("source.csv", "id,name\n1,a\n");
    target.check_round_trip(&[], &["1 a 2001-01-01 00:00:00"]);
}

#[test]
fn mysql_refuses_nothing_that_was_not_refused_first() {
    let target = Target::new(Engine::Mysql);
    target.database.execute("create table t (id int primary key, a varchar(9) character set latin1, b enum('x', 'y'), c timestamp null, d int unsigned, e tinytext)");
    target.folder.write("source.csv", format!("id,a,b,c,d,e\n1,😀,z,1950-01-01 00:00:00,-1,{}\n", "é".repeat(200)));
    target.against_file("repair", &[]).assert_refused(&["`a` is", "utf8mb4", "`b` is", "`c` is", "`d` is", "`e` is"]);
}

#[test]
fn local_times_become_the_right_instants() {
    for (engine, type_name, in_utc) in [
        (Engine::Postgres, "timestamptz", "extract(epoch from at)::bigint"),
        (Engine::Mysql, "timestamp null", "unix_timestamp(at)"),
    ] {
        let target = Target::new(engine);
        target.database.execute(&format!("create table t (id int primary key, at {type_name})"));
        target.folder.write("source.csv", "id,at\n1,1970-07-01 09:00:00\n");
        target.apply(&["--assume-timezone", "Asia/Tokyo"]);
        assert_eq!(target.database.lines(&format!("select {in_utc} from t")), [(181 * 86_400).to_string()]);
        assert_eq!(target.against_file("diff", &["--assume-timezone", "Asia/Tokyo"]).status, Some(0));
    }
}

#[test]
fn a_repair_goes_through_a_pooler() {
    let mut target = Target::new(Engine::Postgres);
    target.database.create("t", "id int primary key, name text", "(1, 'x')");
    target.folder.write("source.csv", "id,name\n1,a\n2,b\n");
    let direct = target.database.url.clone();
    let name = direct.rsplit_once('/').unwrap().1;
    target.database.url = format!("{}/{name}", variable("WHYDIFF_TEST_PGBOUNCER").rsplit_once('/').unwrap().0);
    target.apply(&[]);
    target.database.url = direct;
    assert_eq!(target.rows("t"), ["1 a", "2 b"]);
}
