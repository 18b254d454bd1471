//! Getting and renewing tokens. Every token service and metadata address here is a scripted one.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use whydiff::testing::Loader;

use crate::protocols::plainly;
use crate::support::Folder;
use crate::support::http::{Server, ok};

/// Grants `token-0`, `token-1` and so on at any path with `token` in it. The API refuses the first `refused` of them.
pub fn service(lifetime: u64, refused: usize) -> Server {
    Server::start(move |request, earlier| match request.header("authorization").strip_prefix("Bearer token-") {
        _ if request.path.contains("token") => {
            ok(json!({ "access_token": format!("token-{earlier}"), "expires_in": lifetime }))
        }
        Some(number) if number.parse::<usize>().unwrap() < refused => (401, "expired".into()),
        _ => plainly(request),
    })
}

/// OpenSSL makes the keys, and is the judge of their fingerprint.
fn openssl(folder: &Folder, arguments: &str) -> Vec<u8> {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

fn key_pair() -> Folder {
    let folder = Folder::new();
    openssl(&folder, "genrsa -out plain.p8 2048");
    openssl(&folder, "pkcs8 -topk8 -v2 des3 -in plain.p8 -out sealed.p8 -passout pass:open");
    openssl(&folder, "rsa -in plain.p8 -pubout -out public.pem");
    folder
}

fn claims(folder: &Folder, token: &str) -> Value {
    let mut validation = Validation::new(Algorithm::RS256);
    validation.validate_aud = false;
    jsonwebtoken::decode(token, &DecodingKey::from_rsa_pem(folder.read("public.pem").as_bytes()).unwrap(), &validation)
        .unwrap()
        .claims
}

#[test]
fn snowflake_by_key_pair() {
    let (folder, server) = (key_pair(), service(0, 0));
    let url = |key: &str| {
        format!(
            "snowflake://ci@shop.eu-west-1?endpoint={}&private_key_file={}/{key}",
            server.url,
            folder.path().display()
        )
    };
    for key in ["plain.p8", "sealed.p8&private_key_password=open"] {
        Loader::open(&url(key)).unwrap();
    }
    openssl(&folder, "rsa -pubin -in public.pem -outform DER -out public.der");
    let fingerprint = BASE64_STANDARD.encode(openssl(&folder, "dgst -sha256 -binary public.der"));
    assert_eq!(server.seen("statements").len(), 4);
    for request in server.seen("statements") {
        let claims = claims(&folder, request.header("authorization").trim_start_matches("Bearer "));
        assert_eq!([&claims["sub"], &claims["iss"]], ["SHOP.CI", &format!("SHOP.CI.SHA256:{fingerprint}")]);
        assert_eq!(request.header("x-snowflake-authorization-token-type"), "KEYPAIR_JWT");
    }
    for (key, words) in [
        ("sealed.p8", "no password"),
        ("sealed.p8&private_key_password=x", "is wrong"),
        ("public.pem", "not an RSA private key"),
    ] {
        assert!(Loader::open(&url(key)).err().unwrap().contains(words), "{key}");
    }
}

#[test]
fn oauth_tokens_are_renewed_when_refused_and_before_they_expire() {
    let urls = [
        ("snowflake://shop?refresh_token=r", "/oauth/token-request", "refresh_token"),
        ("databricks://localhost?http_path=/warehouses/w", "/oidc/v1/token", "client_credentials"),
    ];
    for (url, path, grant) in urls {
        let grants = |server: Server| {
            Loader::open(&format!("{url}&client_id=app&client_secret=s&endpoint={}", server.url))?.query("select 2")?;
            let sent = server.seen(path);
            assert_eq!(
                (sent[0].field("grant_type").as_str(), sent[0].header("authorization")),
                (grant, "Basic YXBwOnM=")
            );
            Ok::<_, String>(sent.len())
        };
        assert_eq!([grants(service(3600, 0)), grants(service(3600, 1))], [Ok(1), Ok(2)]);
        assert!(grants(service(0, 0)).unwrap() >= 2);
        assert!(grants(service(3600, 99)).unwrap_err().contains("expired (HTTP 401)"));
    }
}

#[test]
fn bigquery_by_application_default_credentials() {
    let (folder, server) = (key_pair(), service(3600, 0));
    let token_uri = format!("{}/token", server.url);
    let account = json!({ "type": "service_account", "client_email": "ci@shop", "private_key": folder.read("plain.p8"), "token_uri": token_uri });
    let person =
        json!({ "type": "authorized_user", "refresh_token": "r", "token_uri": token_uri, "quota_project_id": "bills" });
    let sign_in = |variables: &[(&str, &str)]| {
        let mut command = folder.command(&["doctor", &format!("bigquery://shop/sales?endpoint={}", server.url)]);
        command
            .env_remove("GOOGLE_APPLICATION_CREDENTIALS")
            .env_remove("CLOUDSDK_CONFIG")
            .envs(variables.iter().copied());
        command.env("GCE_METADATA_HOST", server.url.trim_start_matches("http://")).output().unwrap();
        (server.seen("token").pop().unwrap(), server.seen("/jobs").pop().unwrap())
    };
    let (grant, job) = sign_in(&[]);
    assert_eq!([grant.header("metadata-flavor"), job.header("authorization")], ["Google", "Bearer token-0"]);
    folder.write(".config/gcloud/application_default_credentials.json", person.to_string());
    let (grant, job) = sign_in(&[]);
    assert_eq!([grant.field("refresh_token").as_str(), job.header("x-goog-user-project")], ["r", "bills"]);
    folder.write("account.json", account.to_string());
    let (grant, job) = sign_in(&[("GOOGLE_APPLICATION_CREDENTIALS", "account.json")]);
    assert_eq!(
        (&claims(&folder, &grant.field("assertion"))["iss"], job.header("authorization")),
        (&"ci@shop".into(), "Bearer token-1")
    );
}

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

#[test]
fn snowflake_by_a_key_in_the_url() {
    let (folder, server) = (key_pair(), service(0, 0));
    let bare = |name: &str| folder.read(name).lines().filter(|line| !line.starts_with('-')).collect::<String>();
    for key in [folder.read("plain.p8"), bare("plain.p8"), bare("sealed.p8")] {
        let url = format!(
            "snowflake://ci@shop?endpoint={}&private_key_password=open&private_key={}",
            server.url,
            encoded(&key)
        );
        Loader::open(&url).unwrap();
        let request = server.seen("statements").pop().unwrap();
        assert_eq!(claims(&folder, request.header("authorization").trim_start_matches("Bearer "))["sub"], "SHOP.CI");
    }
}

#[test]
fn bigquery_by_federation_and_impersonation() {
    let server = Server::start(|request, _| match request.path.as_str() {
        "/subject" => ok(json!({ "value": request.header("x-proof") })),
        "/exchange" => ok(json!({ "access_token": format!("for-{}", request.field("subject_token")) })),
        path if path.contains("denied") => (403, json!({ "error": { "message": "no such right" } }).to_string()),
        path if path.ends_with(":generateAccessToken") => {
            assert!(request.json()["scope"].to_string().contains("auth/drive"));
            ok(
                json!({ "accessToken": format!("robot-{}", request.header("authorization").trim_start_matches("Bearer ")) }),
            )
        }
        _ => plainly(request),
    });
    let (folder, host) = (Folder::new(), &server.url);
    let token = |credentials: &Value, more: &str| {
        let secret = encoded(&credentials.to_string());
        Loader::open(&format!(
            "bigquery://shop/sales?endpoint={host}&iam_endpoint={host}&credentials_secret={secret}{more}"
        ))?;
        Ok::<_, String>(server.seen("/jobs").pop().unwrap().header("authorization").to_string())
    };
    folder.write("subject", "file\n");
    let federated = |source: Value| json!({ "type": "external_account", "token_url": format!("{host}/exchange"), "credential_source": source });
    let by_file = federated(json!({ "file": folder.path().join("subject") }));
    let format = json!({ "type": "json", "subject_token_field_name": "value" });
    let by_url =
        federated(json!({ "url": format!("{host}/subject"), "headers": { "x-proof": "url" }, "format": format }));
    let account = format!("{host}/robot:generateAccessToken");
    let wrapped = json!({ "type": "impersonated_service_account", "service_account_impersonation_url": account, "source_credentials": by_url });
    assert_eq!(token(&by_file, "").unwrap(), "Bearer for-file");
    assert_eq!(token(&by_file, "&impersonate=robot").unwrap(), "Bearer robot-for-file");
    assert_eq!(token(&wrapped, "").unwrap(), "Bearer robot-for-url");
    assert!(
        token(&by_file, "&impersonate=denied")
            .unwrap_err()
            .contains("cannot impersonate the service account: no such right")
    );
    assert!(token(&federated(json!({ "environment_id": "aws1" })), "").unwrap_err().contains("from AWS"));
}
