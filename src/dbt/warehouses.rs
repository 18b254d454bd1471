//! From a warehouse's dbt target to a connection's URL.

use super::profile::{Output, encoded};
use crate::util::error::{Error, Result};
use crate::util::phrase::suggestion;

/// Where an adapter keeps each part of a URL. Of several settings, the first that is given counts.
struct Adapter {
    name: &'static str,
    host: Settings,
    user: Settings,
    password: Settings,
    /// The parts of the URL's path. `DATABASE` stands for the model's database.
    path: &'static [Settings],
    parameters: &'static [(&'static str, Settings)],
}

type Settings = &'static [&'static str];

const DATABASE: Settings = &["database"];
const DEFAULTS: Adapter = Adapter {
    name: "",
    host: &["host"],
    user: &["user"],
    password: &["password"],
    path: &[DATABASE, &["schema"]],
    parameters: &[],
};
const TDS: Adapter = Adapter {
    host: &["server", "host"],
    user: &["user", "UID", "username"],
    password: &["password", "PWD"],
    path: &[DATABASE],
    parameters: &[
        ("auth", &["authentication"]),
        ("tenant_id", &["tenant_id"]),
        ("client_id", &["client_id"]),
        ("client_secret", &["client_secret"]),
        ("access_token", &["access_token"]),
        ("encrypt", &["encrypt"]),
        ("trust_server_certificate", &["trust_cert"]),
    ],
    ..DEFAULTS
};

const ADAPTERS: [Adapter; 8] = [
    Adapter {
        name: "bigquery",
        host: DATABASE,
        path: &[&["dataset", "schema"]],
        parameters: &[
            ("impersonate", &["impersonate_service_account"]),
            ("maximum_bytes_billed", &["maximum_bytes_billed"]),
            ("location", &["location"]),
            // dbt bills the target's own project, also for a model that is in another.
            ("billing_project", &["execution_project", "project", "database"]),
            ("endpoint", &["api_endpoint"]),
        ],
        ..DEFAULTS
    },
    Adapter { name: "clickhouse", path: &[], parameters: &[("secure", &["secure"])], ..DEFAULTS },
    Adapter {
        name: "databricks",
        password: &["token"],
        parameters: &[
            ("http_path", &["http_path"]),
            ("client_id", &["client_id"]),
            ("client_secret", &["client_secret"]),
            ("redirect_uri", &["oauth_redirect_url"]),
        ],
        ..DEFAULTS
    },
    Adapter { name: "fabric", ..TDS },
    Adapter {
        name: "oracle",
        password: &["password", "pass"],
        path: &[&["service"]],
        parameters: &[("ssl", &["protocol"])],
        ..DEFAULTS
    },
    Adapter {
        name: "snowflake",
        host: &["account"],
        parameters: &[
            ("warehouse", &["warehouse"]),
            ("role", &["role"]),
            ("private_key_file", &["private_key_path"]),
            ("private_key", &["private_key"]),
            ("endpoint", &["host"]),
            ("private_key_password", &["private_key_passphrase"]),
            ("authenticator", &["authenticator"]),
            ("token", &["token"]),
            ("workload_identity_provider", &["workload_identity_provider"]),
            ("client_id", &["oauth_client_id"]),
            ("client_secret", &["oauth_client_secret"]),
        ],
        ..DEFAULTS
    },
    Adapter { name: "sqlserver", ..TDS },
    Adapter { name: "trino", parameters: &[("access_token", &["jwt_token"]), ("ssl", &["http_scheme"])], ..DEFAULTS },
];

/// Values that dbt and whydiff spell differently. Each entry is a parameter, dbt's value and whydiff's value.
const TRANSLATIONS: [(&str, &str, &str); 11] = [
    ("ssl", "tcps", "true"),
    ("ssl", "tcp", "false"),
    ("ssl", "https", "true"),
    ("ssl", "http", "false"),
    ("auth", "serviceprincipal", "service-principal"),
    ("auth", "activedirectoryserviceprincipal", "service-principal"),
    ("auth", "activedirectorypassword", "password"),
    ("auth", "activedirectoryaccesstoken", "token"),
    ("auth", "msi", "managed-identity"),
    ("auth", "auto", "default"),
    ("auth", "environment", "default"),
];

pub fn url(kind: &str, output: Output, database: Option<&str>) -> Result<String> {
    let adapter = ADAPTERS.iter().find(|adapter| adapter.name == kind).ok_or_else(|| {
        let names = [&["duckdb", "postgres", "redshift"], &ADAPTERS.map(|adapter| adapter.name)[..]].concat();
        Error::new(format!("whydiff cannot connect to its type, `{kind}`")).hint(suggestion(kind, &names, "types"))
    })?;
    let text = |settings: Settings| {
        if settings == DATABASE {
            Ok(database.map(str::to_string).or(output.database()?))
        } else {
            Ok::<_, Error>(output.text(settings)?.filter(|text| !text.is_empty()))
        }
    };
    let host = text(adapter.host)?.ok_or_else(|| Error::new(format!("it has no {}", adapter.host[0])))?;
    let password = text(adapter.password)?.map(|text| format!(":{}", encoded(text))).unwrap_or_default();
    let user = text(adapter.user)?.map(encoded).unwrap_or_default() + &password;
    let port = text(&["port"])?.map(|port| format!(":{port}")).unwrap_or_default();
    let path =
        adapter.path.iter().map(|part| Ok(text(part)?.map(encoded).unwrap_or_default())).collect::<Result<Vec<_>>>()?;
    let of_method = super::identity::method_parameter(kind, output)?;
    let chosen = of_method.as_ref().map(|(name, _)| *name);
    let mut parameters = Vec::from_iter(of_method.map(|(name, value)| format!("{name}={}", encoded(value))));
    for (name, settings) in adapter.parameters.iter().filter(|(name, _)| Some(*name) != chosen) {
        // With an OAuth client, dbt's `token` is a refresh token.
        let name = if *name == "token" && !output.0["oauth_client_id"].is_null() { "refresh_token" } else { name };
        if let Some(value) = text(settings)? {
            parameters.push(format!("{name}={}", encoded(translated(name, value))));
        }
    }
    let (at, mark) = (if user.is_empty() { "" } else { "@" }, if parameters.is_empty() { "" } else { "?" });
    // dbt-sqlserver writes a named instance as `host\instance`.
    let host = host.trim_start_matches("https://").trim_end_matches('/').replace('\\', "%5C");
    Ok(format!("{kind}://{user}{at}{host}{port}/{}{mark}{}", path.join("/").replace("%5F", "_"), parameters.join("&")))
}

fn translated(parameter: &str, value: String) -> String {
    if parameter == "endpoint" && !value.contains("://") {
        return format!("https://{value}");
    }
    let own = TRANSLATIONS.iter().find(|(name, word, _)| *name == parameter && word.eq_ignore_ascii_case(&value));
    own.map_or(if parameter == "auth" { value.to_lowercase() } else { value }, |(.., own)| own.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn targets_become_urls() {
        for (kind, target, expected) in [
            (
                "snowflake",
                json!({"account": "org-shop", "user": "ci", "database": "dev", "schema": "a", "private_key_path": "k.p8", "role": "r"}),
                "snowflake://ci@org-shop/prod/a?role=r&private_key_file=k%2Ep8",
            ),
            (
                "bigquery",
                json!({"project": "dev", "dataset": "a_b", "location": "EU"}),
                "bigquery://prod/a_b?location=EU&billing_project=dev",
            ),
            (
                "bigquery",
                json!({"method": "oauth", "project": "dev", "keyfile": "unused", "maximum_bytes_billed": 1000, "impersonate_service_account": "ci"}),
                "bigquery://prod/?impersonate=ci&maximum_bytes_billed=1000&billing_project=dev",
            ),
            (
                "bigquery",
                json!({"method": "service-account-json", "execution_project": "p", "keyfile_json": "e30="}),
                "bigquery://prod/?credentials_secret=%7B%7D&billing_project=p",
            ),
            (
                "snowflake",
                json!({"account": "shop", "host": "private", "private_key": "k"}),
                "snowflake://shop/prod/?private_key=k&endpoint=https%3A%2F%2Fprivate",
            ),
            (
                "databricks",
                json!({"host": "https://shop.example/", "token": "t@", "schema": "a", "http_path": "p"}),
                "databricks://:t%40@shop.example/prod/a?http_path=p",
            ),
            (
                "snowflake",
                json!({"account": "shop", "user": "me", "password": "p"}),
                "snowflake://me:p@shop/prod/?authenticator=snowflake",
            ),
            (
                "databricks",
                json!({"host": "h", "auth_type": "oauth"}),
                "databricks://h/prod/?auth_type=external%2Dbrowser",
            ),
            (
                "sqlserver",
                json!({"server": "db", "windows_login": true, "authentication": "sql"}),
                "sqlserver://db/prod?auth=windows",
            ),
            (
                "fabric",
                json!({"server": "shop.example", "authentication": "CLI"}),
                "fabric://shop.example/prod?auth=cli",
            ),
            (
                "sqlserver",
                json!({"server": "db", "port": 1444, "authentication": "ServicePrincipal", "client_id": "c"}),
                "sqlserver://db:1444/prod?auth=service%2Dprincipal&client_id=c",
            ),
        ] {
            assert_eq!(url(kind, Output(&target), Some("prod")).unwrap(), expected);
        }
    }

    #[test]
    fn a_target_never_falls_back_to_another_identity() {
        for (kind, target, named) in [
            ("bigquery", json!({"method": "external-oauth-wif"}), "method: external-oauth-wif"),
            ("bigquery", json!({"method": "oauth-secrets", "refresh_token": "r"}), "client_id"),
            ("bigquery", json!({"method": "service-account"}), "keyfile"),
            ("redshift", json!({"method": "browser_identity_center"}), "method: browser_identity_center"),
            ("trino", json!({"method": "kerberos"}), "method: kerberos"),
            ("snowflake", json!({"authenticator": "https://shop.okta.example"}), "okta"),
            ("databricks", json!({"auth_type": "oauth", "azure_client_id": "a"}), "azure_client_id"),
        ] {
            let made = crate::dbt::identity::require_supported(kind, Output(&target))
                .and_then(|()| url(kind, Output(&target), Some("prod")));
            assert!(made.unwrap_err().message().contains(named), "{target}");
        }
    }
}
