//! Every value of `dialects/checks/types.toml` is written over every other, inserted and deleted, by a script in the engine's own
//! client. Each type is repaired from itself, and from the nearest spelling in another engine.

use std::collections::BTreeMap;

use super::{own_database, run_in_client};
use crate::support::database::pairs;
use crate::support::spellings::{Kind, kinds};
use crate::support::{Database, Engine, Folder, check_all};

pub fn check(engines: &[Engine]) {
    let (folder, mine) = (Folder::new(), pairs(engines));
    let servers: BTreeMap<Engine, Database> = engines
        .iter()
        .filter(|engine| **engine >= Engine::Postgres)
        .map(|engine| (*engine, own_database(&folder, *engine)))
        .collect();
    check_all(kinds(engines), |kind| {
        let (folder, count, mut faults) = (Folder::new(), kind.types.len(), Vec::new());
        let database = |index: usize| {
            servers.get(&kind.types[index].engine).cloned().unwrap_or_else(|| folder.database(kind.types[index].engine))
        };
        for index in 0..count {
            kind.create(&database(index), index);
            database(index).execute(&format!("delete from {} where j = 0", kind.table(index, "target")));
        }
        for target in 0..count {
            let other = (target..target + count)
                .map(|index| index % count)
                .find(|index| kind.types[*index].engine != kind.types[target].engine);
            // The values are read back in the same way whatever their source, so one source is enough for `--apply`.
            for source in [target]
                .into_iter()
                .chain(other)
                .filter(|source| mine.contains(&(kind.types[*source].engine, kind.types[target].engine)))
            {
                let [from, to] = [source, target]
                    .map(|index| format!("{:?} {}", kind.types[index].engine, kind.types[index].type_name));
                let fault = round_trip(&folder, &kind, (source, &database(source)), (target, &database(target))).err();
                faults.extend(fault.map(|fault| format!("{} [{from} to {to}]: {fault}", kind.name)));
            }
        }
        faults
    });
}

fn round_trip(
    folder: &Folder,
    kind: &Kind,
    source: (usize, &Database),
    (index, target): (usize, &Database),
) -> Result<(), String> {
    let (from, table) = (kind.table(source.0, "source"), kind.table(index, "target"));
    let expect = |command: &str, options: &[&str], status: i32| {
        let run = folder.run(
            &[&[command, &source.1.url, &from, &target.url, &table, "--source-where", "j <> 1"], options].concat(),
        );
        if run.status == Some(status) {
            Ok(())
        } else {
            Err(format!("{command} {options:?} gave {:?}: {}{}", run.status, run.stdout, run.stderr))
        }
    };
    let exact = if target.engine == Engine::Sqlite {
        "quote(v)"
    } else if target.engine == Engine::Mysql {
        "hex(v)"
    } else {
        "1 as one"
    };
    // Older versions of SQLite store a negative zero as zero.
    let unsigned = |line: String| if target.engine == Engine::Sqlite { line.replace(" -0 ", " 0 ") } else { line };
    let rows =
        || target.lines(&format!("select *, {exact} from {table}")).into_iter().map(unsigned).collect::<Vec<_>>();
    let original = rows();
    let undo = || {
        run_in_client(folder, target, "undo.sql")?;
        if rows() == original { Ok(()) } else { Err(format!("the undo gave {:?} for {original:?}", rows())) }
    };
    expect("repair", &["--delete", "-o", "fix.sql", "--undo", "undo.sql"], 1)?;
    run_in_client(folder, target, "fix.sql")?;
    expect("diff", &[], 0)?;
    undo()?;
    if source.0 != index {
        return Ok(());
    }
    expect("repair", &["--delete", "--apply", "--undo", "undo.sql"], 0)?;
    undo()
}
