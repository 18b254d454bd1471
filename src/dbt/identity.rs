//! The way in which a dbt target signs in. whydiff signs in the same way or refuses, since another identity may see
//! other rows.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::profile::{Output, rendered_text};
use crate::util::error::{Error, Result};

/// For each adapter with a choice: the setting that makes it, and the values that whydiff can follow.
const METHODS: [(&str, &str, &[&str]); 6] = [
    ("bigquery", "method", &["oauth", "oauth-secrets", "service-account", "service-account-json"]),
    ("redshift", "method", &["database", "iam", "iam_role"]),
    ("trino", "method", &["none", "ldap", "jwt"]),
    (
        "snowflake",
        "authenticator",
        &[
            "snowflake",
            "snowflake_jwt",
            "username_password_mfa",
            "externalbrowser",
            "oauth",
            "programmatic_access_token",
            "workload_identity",
        ],
    ),
    ("databricks", "auth_type", &["oauth", "pat", "token"]),
    ("oracle", "protocol", &["tcp", "tcps"]),
];

/// Settings that choose an identity or a server, and that whydiff has nothing for.
const UNSUPPORTED: [&str; 5] = ["impersonation_user", "azure_client_id", "proxy_host", "connection_string", "tns_name"];

pub fn require_supported(kind: &str, output: Output) -> Result<()> {
    let refusal = |what: String| {
        Error::new(format!("whydiff cannot sign in with `{what}`")).hint("add a target that signs in another way")
    };
    for name in UNSUPPORTED {
        if is_on(output, &[name])? {
            return Err(refusal(name.to_string()));
        }
    }
    for (_, setting, known) in METHODS.iter().filter(|(adapter, ..)| *adapter == kind) {
        if let Some(method) = output.text(&[setting])?.filter(|method| !known.contains(&method.to_lowercase().as_str()))
        {
            return Err(refusal(format!("{setting}: {method}")));
        }
    }
    Ok(())
}

/// The parameter that makes whydiff sign in as dbt would, where the target does not name the way in whydiff's words.
/// Without it, whydiff could take another identity's credentials from the environment.
pub fn method_parameter(kind: &str, output: Output) -> Result<Option<(&'static str, String)>> {
    let has = |names: &[&str]| Ok::<_, Error>(output.text(names)?.is_some_and(|text| !text.is_empty()));
    let named = |name: &'static str, value: &str| Some((name, value.to_string()));
    Ok(match kind {
        "bigquery" => bigquery_parameter(output)?,
        "snowflake" if !has(&["authenticator"])? && has(&["password"])? => named("authenticator", "snowflake"),
        "databricks" if has(&["token"])? => None,
        "databricks" if has(&["client_secret"])? => named("auth_type", "oauth-m2m"),
        "databricks" => named("auth_type", "external-browser"),
        "sqlserver" | "fabric" if is_on(output, &["windows_login", "trusted_connection"])? => named("auth", "windows"),
        _ => None,
    })
}

fn is_on(output: Output, names: &[&str]) -> Result<bool> {
    Ok(output.text(names)?.is_some_and(|value| !value.eq_ignore_ascii_case("false")))
}

/// The parameters for signing in to Redshift with IAM, if the target's `method` asks for that.
pub fn redshift_parameters(output: Output) -> Result<Vec<(&'static str, String)>> {
    let method = output.text(&["method"])?.unwrap_or_default().to_lowercase();
    if !method.starts_with("iam") {
        return Ok(Vec::new());
    }
    let mut parameters = vec![("auth", method.replace('_', "-"))];
    for (name, setting) in [
        ("cluster_id", "cluster_id"),
        ("workgroup", "serverless_work_group"),
        ("region", "region"),
        ("profile", "iam_profile"),
        ("access_key_id", "access_key_id"),
        ("secret_access_key", "secret_access_key"),
        ("autocreate", "autocreate"),
    ] {
        parameters.extend(output.text(&[setting])?.map(|value| (name, value)));
    }
    let groups =
        output.0["db_groups"].as_array().into_iter().flatten().filter_map(|group| rendered_text(group).transpose());
    let groups = groups.collect::<Result<Vec<_>>>()?.join(",");
    parameters.extend((!groups.is_empty()).then_some(("db_groups", groups)));
    Ok(parameters)
}

fn bigquery_parameter(output: Output) -> Result<Option<(&'static str, String)>> {
    let required = |name: &str| output.text(&[name])?.ok_or_else(|| Error::new(format!("its method needs `{name}`")));
    Ok(Some(match output.text(&["method"])?.as_deref() {
        Some("service-account") => ("credentials", required("keyfile")?),
        Some("service-account-json") => ("credentials_secret", inline_key(output)?),
        Some("oauth-secrets") if output.0["refresh_token"].is_null() => ("access_token", required("token")?),
        Some("oauth-secrets") => {
            let mut user = json!({ "type": "authorized_user", "token_uri": output.text(&["token_uri"])? });
            for name in ["refresh_token", "client_id", "client_secret"] {
                user[name] = required(name)?.into();
            }
            ("credentials_secret", user.to_string())
        }
        Some(_) => return Ok(None),
        None if output.0["keyfile"].is_null() => {
            return Ok(output.text(&["token"])?.map(|token| ("access_token", token)));
        }
        None => ("credentials", required("keyfile")?),
    }))
}

/// `keyfile_json` is a table whose values may be templates, or else JSON text that may be in Base64.
fn inline_key(output: Output) -> Result<String> {
    let key = &output.0["keyfile_json"];
    let Some(fields) = key.as_object() else {
        let text = output.text(&["keyfile_json"])?.ok_or_else(|| Error::new("its method needs `keyfile_json`"))?;
        return Ok(BASE64_STANDARD
            .decode(text.trim())
            .map_or(text, |bytes| String::from_utf8_lossy(&bytes).into_owned()));
    };
    // A variable often holds the key with its line ends written as `\n`.
    let field =
        |name: &String| Ok((name.clone(), json!(Output(key).text(&[name])?.unwrap_or_default().replace("\\n", "\n"))));
    Ok(Value::Object(fields.keys().map(field).collect::<Result<Map<_, _>>>()?).to_string())
}
