//! Signing in as people do: through a browser, with a password and a second factor, from a vendor's own files, or by IAM.
//! Every service here is a scripted one, and the test plays the browser.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use whydiff::testing::Loader;

use crate::protocols::plainly;
use crate::support::database::variable;
use crate::support::http::{Answer, Request, Server, ok};
use crate::support::{Engine, Folder, Run};

type Fields = BTreeMap<String, String>;

fn success(data: Value) -> Answer {
    ok(json!({ "success": true, "code": null, "message": null, "data": data }))
}

/// Snowflake's login, its OAuth service, and Databricks' too. Statements succeed, and have no rows.
fn services(request: &Request) -> Answer {
    match request.path.as_str() {
        "/session/authenticator-request" => {
            let port = request.json()["data"]["BROWSER_MODE_REDIRECT_PORT"].as_str().unwrap().to_string();
            success(
                json!({ "ssoUrl": format!("http://{}/sso?port={port}", request.header("host")), "proofKey": "proof" }),
            )
        }
        "/session/v1/login-request" if request.body.contains("wrong") => ok(
            json!({ "success": false, "code": "390100", "message": "Incorrect username or password", "data": { "nextAction": "RETRY_LOGIN" } }),
        ),
        "/session/v1/login-request" => success(json!({ "token": "first", "masterToken": "master" })),
        "/session/token-request" => success(json!({ "sessionToken": "second", "masterToken": "master" })),
        "/oauth/token-request" | "/oidc/v1/token" => {
            ok(json!({ "access_token": request.field("grant_type"), "refresh_token": "again", "expires_in": 600 }))
        }
        path if path.starts_with("/queries/") => success(json!({ "rowset": [], "total": 0 })),
        _ => plainly(request),
    }
}

/// Compares two tables over two connections. `come_back` gives the address to which the link's page sends the browser.
fn with_browser(url: &str, come_back: impl Fn(&Fields) -> String) -> Vec<Fields> {
    let folder = Folder::new();
    folder.write("whydiff.toml", format!("[connections.one]\nurl = '{url}'"));
    let mut command =
        folder.command(&["diff", "one", "a", "one", "b", "--source-at", "2031-01-01", "--timeout", "60s"]);
    let mut child = command.env("BROWSER", "true").stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let follow = |link: String| {
        let fields = url::Url::parse(&link).unwrap().query_pairs().into_owned().collect();
        let back = url::Url::parse(&come_back(&fields)).unwrap();
        for path in
            ["/favicon.ico".to_string(), "/?state=forged&code=forged".into(), format!("/?{}", back.query().unwrap())]
        {
            let (mut socket, mut page) =
                (TcpStream::connect(("127.0.0.1", back.port().unwrap())).unwrap(), String::new());
            write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
            socket.read_to_string(&mut page).unwrap();
            assert!(page.contains("You can close this page"), "{page}");
        }
        fields
    };
    let links = lines.filter(|line| line.starts_with("http://")).map(follow).collect();
    child.wait().unwrap();
    links
}

#[test]
fn snowflake_by_single_sign_on() {
    let server = Server::start(|request, _| services(request));
    let url = format!("snowflake://me@shop.eu-west-1/db?authenticator=externalbrowser&role=r&endpoint={}", server.url);
    assert_eq!(with_browser(&url, |link| format!("http://localhost:{}?token=a%2Bb", link["port"])).len(), 1);
    let login = &server.seen("login-request")[0];
    let data = &login.json()["data"];
    assert_eq!(
        [&data["TOKEN"], &data["PROOF_KEY"], &data["ACCOUNT_NAME"], &data["LOGIN_NAME"]],
        ["a+b", "proof", "SHOP", "me"]
    );
    assert_eq!(
        data["SESSION_PARAMETERS"],
        json!({ "QUERY_TAG": "whydiff", "ROWS_PER_RESULTSET": 0, "TIMEZONE": "UTC" })
    );
    assert_eq!([login.field("databaseName"), login.field("roleName"), login.field("warehouse")], ["db", "r", ""]);
    assert_eq!(server.seen("query-request")[0].header("authorization"), "Snowflake Token=\"first\"");
}

#[test]
fn oauth_through_a_browser_proves_its_code_and_then_refreshes() {
    for (url, client) in [
        ("snowflake://shop?authenticator=oauth_authorization_code", "LOCAL_APPLICATION"),
        (
            "databricks://localhost?http_path=/warehouses/w&auth_type=external-browser&redirect_uri=http://localhost",
            "databricks-cli",
        ),
    ] {
        let server = Server::start(|request, _| match request.header("authorization") {
            "Bearer authorization_code" => (401, "expired".into()),
            _ => services(request),
        });
        let come_back = |link: &Fields| format!("{}?code=given&state={}", link["redirect_uri"], link["state"]);
        let (links, grants) =
            (with_browser(&format!("{url}&endpoint={}", server.url), come_back), server.seen("token"));
        assert_eq!((links.len(), links[0]["client_id"].as_str()), (1, client));
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(grants[0].field("code_verifier")));
        assert_eq!([grants[0].field("code").as_str(), &challenge], ["given", &links[0]["code_challenge"]]);
        assert_eq!(
            [&grants[0].field("redirect_uri"), &grants[1].field("refresh_token")],
            [&links[0]["redirect_uri"], "again"]
        );
    }
}

fn by_password(server: &Server, more: &str) -> String {
    format!("snowflake://me:s3cret@shop?authenticator=username_password_mfa&endpoint={}{more}", server.url)
}

#[test]
fn a_passcode_is_used_once_for_all_connections() {
    let server = Server::start(|request, _| services(request));
    let _both = [0, 1].map(|_| Loader::open(&by_password(&server, "&passcode=123456")).unwrap());
    let logins: Vec<Value> =
        server.seen("login-request").iter().map(|request| request.json()["data"].clone()).collect();
    assert_eq!(logins.len(), 1);
    assert_eq!(
        [&logins[0]["PASSWORD"], &logins[0]["PASSCODE"], &logins[0]["EXT_AUTHN_DUO_METHOD"]],
        ["s3cret", "123456", "passcode"]
    );
    let refused = Folder::new().diff(&[&by_password(&server, "&passcode=wrong"), "a", "b"]);
    refused.assert_refused(&["cannot sign in", "Incorrect username"]);
    assert!(!refused.stderr.contains("s3cret") && !refused.stderr.contains("wrong"), "{refused:?}");
}

#[test]
fn a_snowflake_session_polls_renews_its_token_and_reads_chunks() {
    let server = Server::start(|request, earlier| match (request.path.as_str(), earlier) {
        ("/queries/v1/query-request", 1..) | ("/result", 0) => {
            ok(json!({ "success": true, "code": "333333", "data": { "getResultUrl": "/result" } }))
        }
        ("/result", _) if request.header("authorization").contains("first") => {
            ok(json!({ "success": false, "code": "390112" }))
        }
        ("/result", turn) => success(json!({
            "rowset": [["a"]], "total": turn + 1, "qrmk": "key",
            "chunks": [{ "url": format!("http://{}/chunk", request.header("host")) }],
        })),
        ("/chunk", _) => (200, "[null],\n[\"é\"]".into()),
        _ => services(request),
    });
    let mut loader = Loader::open(&by_password(&server, "")).unwrap();
    assert_eq!(loader.query("x").unwrap().concat(), [Some("a".into()), None, Some("é".into())]);
    assert_eq!(server.seen("token-request")[0].header("authorization"), "Snowflake Token=\"master\"");
    let chunk = &server.seen("/chunk")[0];
    assert_eq!([chunk.header("authorization"), chunk.header("x-amz-server-side-encryption-customer-key")], ["", "key"]);
    assert!(loader.query("x").unwrap_err().contains("announced 4 rows, and sent 3"));
}

#[test]
fn a_timeout_aborts_a_statement_of_a_snowflake_session() {
    let server = Server::start(|request, _| match request.path.as_str() {
        "/queries/v1/query-request" | "/result" => {
            ok(json!({ "code": "333334", "data": { "getResultUrl": "/result" } }))
        }
        _ => services(request),
    });
    Folder::new().diff(&[&by_password(&server, ""), "a", "b", "--timeout", "2s"]).assert_refused(&["2s"]);
    assert_eq!(server.seen("abort-request")[0].json()["requestId"], server.seen("query-request")[0].field("requestId"));
}

/// Another identity's tokens are in the environment, and only the folder's own programs are found.
fn doctor(folder: &Folder, url: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = folder.command(&["doctor", url]);
    command.env_clear().env("HOME", folder.path()).env("PATH", folder.path()).env("AWS_EC2_METADATA_DISABLED", "true");
    command.envs(
        ["SNOWFLAKE_TOKEN", "DATABRICKS_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
            .map(|name| (name, "other")),
    );
    Run::from(command.envs(variables.iter().copied()).output().unwrap())
}

#[test]
fn snowflake_by_its_own_files() {
    let (folder, server) = (Folder::new(), Server::start(|request, _| services(request)));
    let place = format!(
        "account = 'shop'\nhost = '127.0.0.1'\nprotocol = 'http'\nport = {}",
        server.url.rsplit(':').next().unwrap()
    );
    let connections = format!(
        "[dev]\n{place}\nuser = 'me'\npassword = 'p'\ndatabase = 'db'\nwarehouse = 'small'\n\
         [ci]\n{place}\nauthenticator = 'WORKLOAD_IDENTITY'\nworkload_identity_provider = 'OIDC'\ntoken_file_path = 'proof'\n\
         [okta]\n{place}\nauthenticator = 'https://shop.okta.example'\n[bare]\n{place}\nuser = 'me'"
    );
    folder.write(".snowflake/connections.toml", connections);
    folder.write(".snowflake/config.toml", "default_connection_name = 'dev'");
    folder.write("proof", "signed\n");
    let login = |url: &str, variables: &[(&str, &str)]| {
        doctor(&folder, url, variables);
        server.seen("login-request").pop().unwrap()
    };
    let first = login("snowflake://?warehouse=large", &[]);
    assert_eq!([first.field("databaseName"), first.field("warehouse")], ["db", "large"]);
    assert_eq!(first.json()["data"]["PASSWORD"], "p");
    assert_eq!(login("snowflake://", &[("SNOWFLAKE_DEFAULT_CONNECTION_NAME", "ci")]).json()["data"]["TOKEN"], "signed");
    for (url, words) in [
        ("snowflake://?connection=dve", "`dev`"),
        ("snowflake://?connection=okta", "okta.example"),
        ("snowflake://?connection=bare", "no password"),
        ("snowflake://elsewhere?connection=dev", "another account"),
    ] {
        doctor(&folder, url, &[]).assert_refused(&[words]);
    }
}

#[test]
fn databricks_by_a_profile() {
    let (folder, server) = (Folder::new(), Server::start(|request, _| services(request)));
    let profile = |name: &str, rest: &str| format!("[{name}]\nhost = https://localhost/\nwarehouse_id = w\n{rest}\n");
    let profiles =
        [("DEFAULT", "token = own"), ("person", "auth_type = databricks-cli"), ("azure", "azure_client_id = a")];
    folder.write(".databrickscfg", profiles.map(|(name, rest)| profile(name, rest)).concat());
    let run = |rest: &str| doctor(&folder, &format!("databricks://{rest}endpoint={}", server.url), &[]);
    let token = |rest: &str| {
        run(rest);
        server.seen("/statements").pop().unwrap().header("authorization").to_string()
    };
    assert_eq!(token("?"), "Bearer own");
    run("?profile=person&").assert_refused(&["databricks auth login --profile=person"]);
    let command = folder.write("databricks", "#!/bin/sh\necho \"{\\\"access_token\\\": \\\"$*\\\"}\"");
    std::fs::set_permissions(command, std::fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(token("localhost?profile=person&"), "Bearer auth token --profile=person");
    run("?profile=azure&").assert_refused(&["auth_type `azure`"]);
    run("127.0.0.1?profile=person&").assert_refused(&["another workspace"]);
}

/// botocore, AWS's own library, signs the same request.
fn signature_by_aws(request: &Request, service: &str) -> String {
    let script = "import json, sys\nfrom botocore import auth, awsrequest, credentials\n\
        service, headers, body = json.loads(sys.argv[1])\n\
        request = awsrequest.AWSRequest('POST', 'http://' + headers['host'] + '/', headers, body)\n\
        request.context['timestamp'] = headers['x-amz-date']\n\
        signer = auth.SigV4Auth(credentials.Credentials('own', 'secret'), service, 'eu-west-1')\n\
        print(signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request))";
    let names = request.header("authorization").split(['=', ',']).nth(3).unwrap().split(';');
    let headers: BTreeMap<&str, &str> = names.map(|name| (name, request.header(name))).collect();
    let python = variable("WHYDIFF_TEST_SQLGLOT").split(' ').next().unwrap().to_string();
    let output = Command::new(python)
        .args(["-c", script, &json!([service, headers, request.body]).to_string()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_string()
}

#[test]
fn redshift_by_iam() {
    let server = Server::start(|request, _| match request.field("ClusterIdentifier").as_str() {
        "" => ok(json!({ "dbUser": "whydiff", "dbPassword": "whydiff" })),
        "denied" => {
            (403, "<ErrorResponse><Error><Message>not &quot;authorized&quot;</Message></Error></ErrorResponse>".into())
        }
        _ => (
            200,
            "<R xmlns='a'><Result><DbUser>whydiff</DbUser><DbPassword>why&#100;iff</DbPassword></Result></R>".into(),
        ),
    });
    let folder = Folder::new();
    folder.write(
        ".aws/credentials",
        "[analyst]\naws_access_key_id = own\naws_secret_access_key = secret\nregion = eu-west-1\n[empty]\nregion = a",
    );
    let place = folder.database(Engine::Redshift).url.split_once('@').unwrap().1.to_string();
    let run = |rest: &str| {
        doctor(&folder, &format!("redshift://me@{place}?endpoint={}&profile=analyst&{rest}", server.url), &[])
    };
    for (rest, service, sent) in [
        (
            "auth=iam&cluster_id=c&db_groups=a,b",
            "redshift",
            "DbUser=me&AutoCreate=false&DbGroups.DbGroup.1=a&DbGroups.DbGroup.2=b",
        ),
        ("auth=iam-role&cluster_id=c", "redshift", "Action=GetClusterCredentialsWithIAM"),
        ("auth=iam&workgroup=w", "redshift-serverless", r#"{"workgroupName":"w","dbName":"redshift"}"#),
    ] {
        let (checked, request) = (run(rest), server.seen("").pop().unwrap());
        assert!(checked.status == Some(0) && request.body.contains(sent), "{checked:?} {request:?}");
        assert!(
            request.header("authorization").ends_with(&format!("Signature={}", signature_by_aws(&request, service)))
        );
    }
    run("auth=iam&cluster_id=denied").assert_refused(&["cannot sign in: not \"authorized\""]);
    run("auth=iam&cluster_id=c&profile=empty").assert_refused(&["`empty` has no credentials"]);
    run("auth=iam").assert_refused(&["cluster_id"]);
}
