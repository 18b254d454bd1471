//! "Same" is said, and a watermark moves, only for rows that were really compared.

use serde_json::json;

use crate::support::{Engine, Folder};

#[test]
fn times_in_sqlite_are_held_against_the_watermark_in_utc() {
    let later = [
        "2021-03-01 12:00:00-05:00",
        "2021-03-01T10:00:00.500001-0500",
        "2021-03-01 06:00:01-09",
        "2021-03-01T15:01Z",
        "soon",
    ];
    let earlier = ["2021-03-01 20:00:00+09:00", "2021-03-01T15:00:00.4Z"];
    for (moment, changed) in later.map(|moment| (moment, 1)).into_iter().chain(earlier.map(|moment| (moment, 0))) {
        let folder = Folder::new();
        let database = folder.database(Engine::Sqlite);
        let first = "(1, 0, '2021-03-01 10:00:00.5-05:00'), (2, 0, '2021-03-01 18:00:00+09:00')";
        ["a", "b"]
            .into_iter()
            .for_each(|name| database.create(name, "id integer primary key, v int, at timestamp", first));
        let run = || folder.diff(&[&database.url, "a", "b", "--incremental", "at"]).counts();
        assert_eq!(run(), [2, 0, 0, 0]);
        assert!(folder.read("whydiff.watermarks.toml").contains("2021-03-01 15:00:00.5"));
        database.execute(&format!("insert into a values (3, 1, '{moment}'); insert into b values (3, 2, '{moment}')"));
        assert_eq!(run(), [1, changed, 0, 0], "{moment}");
    }
}

#[test]
fn a_row_loaded_twice_and_a_row_that_seems_waived_meet_their_older_rows() {
    let folder = Folder::new();
    folder.write("rules.toml", "[[accept]]\nrows = 'removed'\nwhere = 'v = 0'");
    let run = |source: &str, target: &str| {
        folder.write("a.csv", format!("id,v,ver\n2,2,9\n{source}"));
        folder.write("b.csv", format!("id,v,ver\n2,2,9\n{target}"));
        folder
            .diff(&["a.csv", "b.csv", "-k", "id", "--accept", "rules.toml", "--incremental", "ver", "--since", "5"])
            .counts()
    };
    assert_eq!(run("1,7,10\n", "1,1,1\n1,7,10\n"), [2, 0, 0, 1]);
    assert_eq!(run("1,1,1\n", "1,1,1\n1,1,10\n"), [2, 0, 0, 1]);
    assert_eq!(run("1,0,10\n", "1,1,1\n"), [1, 1, 0, 0]);
}

#[test]
fn each_sheet_and_each_folder_has_its_own_watermark() {
    let folder = Folder::new();
    let compared = |arguments: &[&str]| {
        let run = folder.diff(&[arguments, &["--incremental", "id", "--watermarks", "marks.toml"]].concat());
        assert_eq!(run.status, Some(0), "{run:?}");
        run.stdout.contains("there is no watermark")
    };
    folder.write("a.csv", "id\n1\n2\n");
    assert_eq!([compared(&["a.csv", "a.csv"]), compared(&["a.csv", "a.csv"])], [true, false]);
    assert!(compared(&["a.csv", "a.csv", "--null", "2"]), "a file that is read in another way has other rows");
    folder.write("sub/a.csv", "id\n1\n");
    let mut elsewhere =
        folder.command(&["diff", "a.csv", "a.csv", "--incremental", "id", "--watermarks", "../marks.toml"]);
    let shown = elsewhere.current_dir(folder.path().join("sub")).output().unwrap().stdout;
    assert!(String::from_utf8(shown).unwrap().contains("there is no watermark"));
    folder.write("book.xlsx", include_bytes!("fixtures/two-sheets.xlsx"));
    let sheet = |name: &str| compared(&["book.xlsx", "book.xlsx", "--source-sheet", name, "--target-sheet", name]);
    assert_eq!([sheet("Sales"), sheet("Sales")], [true, false]);
    // The first release's entries do not name a sheet, so they may be another's.
    folder.write(
        "marks.toml",
        "version = 1\n[[watermark]]\nsource = 'book.xlsx'\ntarget = 'book.xlsx'\ncolumn = 'id'\nvalue = '9'",
    );
    assert!(sheet("Sales"));
}

#[test]
fn a_recheck_passes_only_rows_that_are_wholly_fixed() {
    let folder = Folder::new();
    folder.write("a.csv", "id,x,y\n1,a,b\n2,c,d\n");
    folder.write("b.csv", "id,x,y\n1,A,B\n");
    folder.diff(&["a.csv", "b.csv", "-k", "id", "--rows", "rows.jsonl"]);
    let recheck = |target: &str| {
        folder.write("b.csv", format!("id,x,y\n{target}"));
        let run = folder.diff(&["a.csv", "b.csv", "-k", "id", "--recheck", "rows.jsonl"]);
        (run.status.unwrap(), run.counts())
    };
    assert_eq!(recheck("1,a,B\n2,c,d\n"), (1, [1, 1, 0, 0]), "one of two cells is fixed");
    assert_eq!(recheck("1,aa,b\n2,c,d\n"), (1, [1, 1, 0, 0]), "a cell is wrong in another way");
    assert_eq!(recheck("1,a,b\n2,c,X\n"), (1, [1, 1, 0, 0]), "the missing row came, but wrong");
    assert_eq!(recheck("2,c,d\n"), (1, [1, 0, 1, 0]), "the wrong row was deleted");
    assert_eq!(recheck("1,a,b\n2,c,d\n"), (0, [2, 0, 0, 0]));
}

#[test]
fn an_inconclusive_comparison_is_not_kept_as_the_same() {
    let folder = Folder::new();
    ["old/t.csv", "new/t.csv"].into_iter().for_each(|name| drop(folder.write(name, "id,v\n1,2\n")));
    let run = |more: &[&str]| {
        folder.run(&[&["schemas", "old", "new", "-a", "profile", "--format", "json"], more].concat()).report()
    };
    assert_eq!(run(&[])["verdict"], "inconclusive");
    assert_eq!(run(&["--resume=different"])["comparisons"][0]["run"]["resumed"], json!(null));
}

#[test]
fn an_exclusion_means_the_sources_column_and_a_run_without_columns_says_so() {
    let folder = Folder::new();
    folder.write("a.csv", "id,name,label\n1,a,x\n2,b,y\n");
    folder.write("b.csv", "id,title,name\n1,a,x\n2,b,z\n");
    let run =
        |excluded: &str| folder.diff(&["a.csv", "b.csv", "-k", "id", "--map", "name=title,label=name", "-x", excluded]);
    assert_eq!(run("name").counts(), [1, 1, 0, 0]);
    let report = run("name,label").report();
    assert_eq!(report["qualifier"], "by key alone, with 2 columns left out");
    assert!(report["warnings"][0].as_str().unwrap().starts_with("no column was compared but the key"));
}

/// The source is a pipe, so the run has stamped both files and is still waiting when the target is rewritten.
#[test]
fn a_file_that_changes_during_a_run_is_an_error() {
    let folder = Folder::new();
    folder.write("b.csv", "id,v\n1,a\n");
    assert!(std::process::Command::new("mkfifo").arg(folder.path().join("a.csv")).status().unwrap().success());
    let child = folder.command(&["diff", "a.csv", "b.csv", "-a", "joindiff"]).spawn().unwrap();
    let mut pipe = std::fs::File::create(folder.path().join("a.csv")).unwrap();
    folder.write("b.csv", "id,v\n1,bb\n");
    std::io::Write::write_all(&mut pipe, b"id,v\n1,a\n").unwrap();
    drop(pipe);
    crate::support::Run::from(child.wait_with_output().unwrap()).assert_refused(&["b.csv changed while it was read"]);
}
