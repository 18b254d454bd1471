//! The driver of SQL Server and Fabric, and Entra ID, against scripted servers.

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use whydiff::testing::Loader;

use crate::signing_in::service;
use crate::support::database::variable;
use crate::support::http::Server;
use crate::support::{Folder, Run};
use crate::tds_server::{Login, Reply, Script, start};

const PLAIN: Script = Script { offers_tls: true, redirect: None, answer };

/// One table of 900 rows, on a server that can compute nothing.
fn answer(sql: &str) -> Reply {
    let rows = |lines: &[&str]| {
        Reply::Rows(lines.iter().map(|line| line.split(' ').map(|cell| Some(cell.into())).collect()).collect())
    };
    match () {
        () if sql.contains("'slow'") => Reply::Silence,
        () if sql.contains("hashbytes") || sql.contains("9007199254740993") => {
            Reply::Error(195, "That is not a recognized function.")
        }
        () if sql.contains("is_masked") => Reply::Rows(Vec::new()),
        () if sql.contains("from sys.objects") => rows(&["dbo orders table"]),
        () if sql.contains("from sys.columns") => rows(&["id int int 1", "note nvarchar(9) nvarchar(9) 0"]),
        () if sql.contains("from sys.indexes") => rows(&["1 1 id"]),
        () if sql.contains("as f1") => {
            Reply::Rows((1..=900).map(|id| vec![Some(id.to_string()), (id > 1).then(|| "é😀".into())]).collect())
        }
        () if sql.contains("count_big") => rows(&["900"]),
        () => Reply::Rows(Vec::new()),
    }
}

fn url(start: &str, port: u16, more: &str) -> String {
    format!("{start}127.0.0.1:{port}/shop?ca={}/ca.pem{more}", variable("WHYDIFF_TEST_CERTIFICATES"))
}

#[test]
fn a_table_is_read_over_tls_in_a_snapshot() {
    let ((port, seen), folder) = (start(PLAIN), Folder::new());
    folder.write("orders.csv", (1..=900).fold("id,note\n".to_string(), |text, id| text + &format!("{id},é😀\n")));
    let run = folder.diff(&[&url("sqlserver://sa:pw@", port, ""), "orders", "orders.csv", "-k", "id"]);
    assert_eq!(run.counts(), [899, 1, 0, 0]);
    let seen = seen.lock().unwrap();
    let Login { has_tls, user, application, database, .. } = &seen.logins[0];
    assert_eq!((*has_tls, [user, application, database].map(String::as_str)), (true, ["sa", "whydiff", "shop"]));
    assert!(seen.statements.iter().any(|sql| sql.contains("isolation level snapshot")));
}

#[test]
fn a_redirect_is_followed_with_the_whole_routed_name() {
    let (port, seen) = start(PLAIN);
    let (gateway, _) = start(Script { redirect: Some(port), ..PLAIN });
    Loader::open(&url("fabric://", gateway, "&access_token=given")).unwrap();
    let login = seen.lock().unwrap().logins[0].clone();
    assert_eq!((login.server, login.token), (format!("127.0.0.1\\instance-7,{port}"), Some("given".into())));
}

#[test]
fn a_password_travels_without_tls_only_if_the_server_has_none_and_a_token_never() {
    let (port, seen) = start(PLAIN);
    Loader::open(&url("sqlserver://", port, "&access_token=given&encrypt=false")).unwrap();
    Loader::open(&format!("sqlserver://sa:pw@127.0.0.1:{port}/shop?encrypt=false")).unwrap();
    assert_eq!(seen.lock().unwrap().logins.iter().map(|login| login.has_tls).collect::<Vec<_>>(), [true, true]);
    let (port, seen) = start(Script { offers_tls: false, ..PLAIN });
    Folder::new()
        .diff(&[&url("sqlserver://", port, "&access_token=given&encrypt=false"), "a", "b"])
        .assert_refused(&["cannot connect"]);
    assert!(seen.lock().unwrap().logins.is_empty());
    Loader::open(&url("sqlserver://sa:pw@", port, "&encrypt=false")).unwrap();
}

#[test]
fn a_named_instance_is_not_taken_for_the_default_one() {
    Folder::new().diff(&["sqlserver://sa:pw@127.0.0.1%5Csales/shop", "a", "b"]).assert_refused(&["needs its port"]);
}

#[test]
fn fabric_reads_the_past_and_the_present_in_separate_statements() {
    let as_fabric = |sql: &str| match sql.contains("EngineEdition") {
        true => Reply::Rows(vec![vec![Some("fabric".into())]]),
        false => answer(sql),
    };
    let ((port, seen), folder) = (start(Script { answer: as_fabric, ..PLAIN }), Folder::new());
    let diff = |url: String| folder.diff(&[&url, "orders", "orders", "-k", "id", "--source-at", "2031-01-01"]);
    assert_eq!(diff(url("fabric://", port, "&access_token=given")).counts(), [900, 0, 0, 0]);
    let reads: Vec<String> = seen
        .lock()
        .unwrap()
        .statements
        .iter()
        .filter(|sql| sql.contains("as f1") && sql.contains("orders"))
        .cloned()
        .collect();
    assert_eq!((reads.iter().filter(|sql| sql.contains("for timestamp as of")).count(), reads.len()), (1, 2));
    diff(url("sqlserver://sa:pw@", port, "")).assert_refused(&["fabric://"]);
}

fn one_cell(text: &str) -> Reply {
    Reply::Rows(vec![vec![Some(text.into())]])
}

/// Compares `relation` on a server that answers by `answer` with the table of a plain one.
fn diff_on(answer: fn(&str) -> Reply, relation: &str, more: &[&str]) -> (Run, Vec<String>) {
    let ((port, seen), plain) = (start(Script { answer, ..PLAIN }), start(PLAIN).0);
    let [source, target] = [port, plain].map(|port| url("sqlserver://sa:pw@", port, ""));
    let run = Folder::new().diff(&[&[&source, relation, &target, "orders", "-k", "id"], more].concat());
    let statements = seen.lock().unwrap().statements.clone();
    (run, statements)
}

/// Describes any relation as the table, and lists nothing but a synonym.
fn describing(sql: &str) -> Reply {
    let described = |name: &str, kind: &str| ["0", "1", name, "1", "1", kind].map(|cell| Some(cell.to_string())).into();
    match () {
        () if sql.contains("(with") => Reply::Error(156, "Incorrect syntax near the keyword 'with'."),
        () if sql.starts_with("exec sp_describe") => {
            Reply::Rows(vec![described("id", "int"), described("note", "nvarchar(9)")])
        }
        () if sql.contains("from sys.objects") => {
            Reply::Rows(vec![["dbo", "alias", "synonym"].map(|cell| Some(cell.into())).into()])
        }
        () if sql.contains("from sys.columns") || sql.contains("from sys.indexes") => Reply::Rows(Vec::new()),
        () if sql.contains("count_big(distinct") || sql.contains("group by") => {
            Reply::Rows(vec![vec![Some("900".into()); 2]])
        }
        () => answer(sql),
    }
}

#[test]
fn a_synonym_and_a_query_with_common_tables_are_read() {
    for relation in ["alias", "with recent as (select * from orders) select * from recent order by id"] {
        assert_eq!(diff_on(describing, relation, &[]).0.counts(), [900, 0, 0, 0], "{relation}");
    }
}

#[test]
fn a_column_that_is_masked_for_the_user_is_refused() {
    let masking = |sql: &str| if sql.contains("dm_exec_describe") { one_cell("note") } else { answer(sql) };
    diff_on(masking, "orders", &[]).0.assert_refused(&["the source masks `note`", "UNMASK"]);
    assert_eq!(diff_on(masking, "orders", &["-x", "note"]).0.status, Some(0));
}

#[test]
fn a_database_that_refuses_the_snapshot_is_read_without_one() {
    thread_local!(static IS_IN_SNAPSHOT: Cell<bool> = const { Cell::new(false) });
    let refusing = |sql: &str| {
        if sql.contains("isolation level") {
            IS_IN_SNAPSHOT.set(sql.contains("snapshot"));
        }
        match IS_IN_SNAPSHOT.get() && sql.contains("\"orders\"") && !sql.contains("sys.") {
            true => Reply::Error(3952, "Snapshot isolation transaction failed accessing database 'archive'."),
            false => answer(sql),
        }
    };
    let run = diff_on(refusing, "orders", &[]).0;
    assert_eq!(run.counts(), [900, 0, 0, 0]);
    assert!(run.stdout.contains("source: no snapshot"), "{run:?}");
}

#[test]
fn a_server_without_utf8_joins_its_own_tables() {
    let old = |sql: &str| match () {
        () if sql.contains("EngineEdition") => one_cell("sqlserver-2016"),
        () if sql.contains("UTF8") => Reply::Error(448, "Invalid collation 'Latin1_General_100_BIN2_UTF8'."),
        () if sql.contains("hashbytes") && !sql.contains("from") => {
            Reply::Rows(vec![vec![Some("1".into()), Some("2".into())]])
        }
        // These are the known values of its two types, their digests, and the check of `=`.
        () if sql.contains("9007199254740993") => {
            Reply::Rows(vec![["aé€😀 ", "-9007199254740993", "3", "4", "1"].map(|cell| Some(cell.into())).into()])
        }
        () => answer(sql),
    };
    let (port, seen) = start(Script { answer: old, ..PLAIN });
    let run = Folder::new().run(&["compile", &url("sqlserver://sa:pw@", port, ""), "orders", "orders", "-k", "id"]);
    assert!(run.stdout.contains(" join ") && !run.stdout.contains("UTF8"), "{run:?}");
    assert!(seen.lock().unwrap().statements.iter().any(|sql| sql.contains("needs SQL Server 2016")));
}

/// The realm is a real one, of MIT Kerberos.
#[test]
fn windows_authentication_takes_the_users_ticket() {
    let ((port, seen), folder) = (start(PLAIN), Folder::new());
    let doctor = |user: &str| folder.run(&["doctor", &url(&format!("sqlserver://{user}"), port, "&auth=windows")]);
    doctor("").assert_refused(&["not found in Kerberos database", "kinit"]);
    for action in [&["addprinc", "-randkey"][..], &["ktadd", "-k", &variable("KRB5_KTNAME")]] {
        assert!(
            Command::new("kadmin.local")
                .args(action)
                .arg(format!("MSSQLSvc/127.0.0.1:{port}"))
                .status()
                .unwrap()
                .success()
        );
    }
    let run = doctor("");
    assert_eq!(seen.lock().unwrap().logins.first().map(|login| &*login.user), Some("analyst@SHOP.TEST"), "{run:?}");
    doctor("SHOP%5Cother:pw@").assert_refused(&["no user or password"]);
}

#[test]
fn refusals_name_their_cause() {
    let (port, folder) = (start(PLAIN).0, Folder::new());
    let diff = |url: String| folder.diff(&[&url, "orders", "orders"]);
    diff(url("sqlserver://stranger:pw@", port, "")).assert_refused(&["Login failed", "check the user"]);
    diff(url("sqlserver://sa:pw@", port, "").replace("/ca.pem", "/other-ca.pem")).assert_refused(&["TLS failed"]);
    diff(url("sqlserver://", port, "&auth=managed")).assert_refused(&["managed-identity"]);
    let other = Server::start(|_, _| (400, "This is HTTP.".into()));
    diff(format!("sqlserver://sa:pw@{}?connect_timeout=1", &other.url[7..])).assert_refused(&["cannot connect"]);
}

#[test]
fn a_timeout_sends_attention() {
    let (port, seen) = start(PLAIN);
    let arguments =
        [&url("sqlserver://sa:pw@", port, ""), "orders", "orders", "-w", "note = 'slow'", "--timeout", "3s"];
    Folder::new().diff(&arguments).assert_refused(&["3s"]);
    assert_eq!(seen.lock().unwrap().statements.last().unwrap(), "attention");
}

/// Returns the token that reached the server. Every address of Entra ID is that of `entra`, and only a scripted `az` is found.
fn sign_in(
    folder: &Folder,
    entra: &Server,
    user: &str,
    method: &str,
    variables: &[(&str, &str)],
) -> Result<String, Run> {
    let (port, seen) = start(PLAIN);
    let more = format!("&auth={method}&authority_host={0}&identity_host={0}", entra.url);
    let mut command = folder.command(&["doctor", &url(&format!("sqlserver://{user}"), port, &more)]);
    let run =
        Run::from(command.env_clear().env("PATH", folder.path()).envs(variables.iter().copied()).output().unwrap());
    seen.lock().unwrap().logins.first().and_then(|login| login.token.clone()).ok_or(run)
}

#[test]
fn entra_id_by_each_way() {
    let folder = Folder::new();
    folder.write("assertion", "federated\n");
    let application = [("AZURE_TENANT_ID", "shop"), ("AZURE_CLIENT_ID", "app")];
    let with = |more| [&application[..], &[more]].concat();
    for (user, method, variables, path, field) in [
        ("ci:pw@", "password", vec![], "/organizations/oauth2/v2.0/token", ("password", "pw")),
        ("app:s@", "service-principal", application.to_vec(), "/shop/oauth2/v2.0/token", ("client_secret", "s")),
        (
            "",
            "managed-identity",
            vec![],
            "/metadata/identity/oauth2/token",
            ("resource", "https://database.windows.net/"),
        ),
        (
            "",
            "default",
            with(("AZURE_CLIENT_SECRET", "s")),
            "/shop/oauth2/v2.0/token",
            ("scope", "https://database.windows.net/.default"),
        ),
        (
            "",
            "default",
            with(("AZURE_FEDERATED_TOKEN_FILE", "assertion")),
            "/shop/oauth2/v2.0/token",
            ("client_assertion", "federated"),
        ),
        ("", "default", application.to_vec(), "/metadata/identity/oauth2/token", ("client_id", "app")),
    ] {
        let entra = service(3600, 0);
        assert_eq!(sign_in(&folder, &entra, user, method, &variables).unwrap(), "token-0");
        assert_eq!(entra.seen(path)[0].field(field.0), field.1, "{method}");
    }
    let entra = service(3600, 0);
    let app_service = [("IDENTITY_ENDPOINT", &*format!("{}/msi/token", entra.url)), ("IDENTITY_HEADER", "h")];
    assert_eq!(sign_in(&folder, &entra, "", "managed-identity", &app_service).unwrap(), "token-0");
    assert_eq!(entra.seen("/msi")[0].header("x-identity-header"), "h");
}

#[test]
fn the_default_chain_ends_with_the_command_line_unless_credentials_are_refused() {
    let (folder, entra) =
        (Folder::new(), Server::start(|_, _| (400, r#"{"error_description": "AADSTS7000215"}"#.into())));
    sign_in(&folder, &entra, "", "default", &[]).unwrap_err().assert_refused(&["no way worked", "az login"]);
    std::fs::set_permissions(folder.write("az", "#!/bin/sh\necho from-az"), std::fs::Permissions::from_mode(0o755))
        .unwrap();
    assert_eq!(sign_in(&folder, &entra, "", "default", &[]).unwrap(), "from-az");
    let refused = [("AZURE_TENANT_ID", "shop"), ("AZURE_CLIENT_ID", "app"), ("AZURE_CLIENT_SECRET", "wrong")];
    sign_in(&folder, &entra, "", "default", &refused).unwrap_err().assert_refused(&["AADSTS7000215"]);
}
