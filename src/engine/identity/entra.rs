//! Getting tokens from Microsoft Entra ID for SQL Server, Azure SQL and Fabric.

use std::process::Command;

use url::Url;

use super::{Grant, Token, output_of};
use crate::engine::address::{Address, variable};
use crate::util::error::{Context, Error, Kind, Result};
use crate::util::phrase::suggestion;
use crate::util::stop::Stop;

const RESOURCE: &str = "https://database.windows.net/";
const SCOPE: &str = "https://database.windows.net/.default";
/// The public application by which Microsoft's own SQL drivers sign people in.
const SQL_CLIENT: &str = "2fd908ad-0664-4344-b9be-cd3e8b574c38";

type Method = fn(&Address, &Stop) -> Result<Token>;

const METHODS: [(&str, Method); 7] = [
    ("service-principal", service_principal),
    ("workload-identity", workload_identity),
    ("managed-identity", managed_identity),
    ("cli", cli),
    ("password", password),
    ("token", given_token),
    ("default", default_chain),
];
/// How many of `METHODS`, from the first on, the method `default` tries.
const CHAIN_LENGTH: usize = 4;

/// A token is needed only to log in, so each connection gets a new one.
pub fn sign_in(address: &Address, method: &str, stop: &Stop) -> Result<String> {
    let (_, method) = METHODS.iter().find(|(name, _)| *name == method).ok_or_else(|| {
        let names = [&METHODS.map(|(name, _)| name)[..], &["sql", "windows"]].concat();
        Error::new(format!("there is no way to sign in named `{method}`")).hint(suggestion(method, &names, "ways"))
    })?;
    Ok(method(address, stop).map_err(|error| error.within("cannot sign in with Entra ID"))?.text)
}

fn required(value: Option<String>, what: &str) -> Result<String> {
    value.ok_or_else(|| Error::new(format!("{what} is not given")))
}

fn tenant(address: &Address) -> Option<String> {
    address.setting("tenant_id", "AZURE_TENANT_ID")
}

fn grant(address: &Address, tenant: &str, form: &[(&str, &str)], stop: &Stop) -> Result<Token> {
    let authority =
        address.setting("authority_host", "AZURE_AUTHORITY_HOST").unwrap_or("login.microsoftonline.com".into());
    let scheme = if authority.contains("://") { "" } else { "https://" };
    let endpoint = format!("{scheme}{}/{tenant}/oauth2/v2.0/token", authority.trim_end_matches('/'));
    Grant::new(address, &endpoint, &[form, &[("scope", SCOPE)]].concat())?.request(stop)
}

fn as_application(address: &Address, proof: &[(&str, &str)], stop: &Stop) -> Result<Token> {
    let id = required(
        address.get("client_id").or(address.user()).or_else(|| variable("AZURE_CLIENT_ID")),
        "client_id or AZURE_CLIENT_ID",
    )?;
    let form = [&[("grant_type", "client_credentials"), ("client_id", &id)], proof].concat();
    grant(address, &required(tenant(address), "tenant_id or AZURE_TENANT_ID")?, &form, stop)
}

fn client_secret(address: &Address) -> Option<String> {
    address.password().or_else(|| address.setting("client_secret", "AZURE_CLIENT_SECRET"))
}

fn service_principal(address: &Address, stop: &Stop) -> Result<Token> {
    as_application(
        address,
        &[("client_secret", &required(client_secret(address), "client_secret or AZURE_CLIENT_SECRET")?)],
        stop,
    )
}

fn workload_identity(address: &Address, stop: &Stop) -> Result<Token> {
    let path = required(variable("AZURE_FEDERATED_TOKEN_FILE"), "AZURE_FEDERATED_TOKEN_FILE")?;
    let assertion = std::fs::read_to_string(&path).context(format!("cannot read {path}"))?;
    let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
    as_application(address, &[("client_assertion_type", kind), ("client_assertion", assertion.trim())], stop)
}

/// App Service and Functions name their token endpoint in environment variables. A virtual machine has a fixed one.
fn managed_identity(address: &Address, stop: &Stop) -> Result<Token> {
    let (endpoint, version, header) = match variable("IDENTITY_ENDPOINT").zip(variable("IDENTITY_HEADER")) {
        Some((endpoint, secret)) => (endpoint, "2019-08-01", ("X-IDENTITY-HEADER", secret)),
        None => {
            let host = address
                .setting("identity_host", "AZURE_POD_IDENTITY_AUTHORITY_HOST")
                .unwrap_or("http://169.254.169.254".into());
            (
                format!("{}/metadata/identity/oauth2/token", host.trim_end_matches('/')),
                "2018-02-01",
                ("Metadata", "true".into()),
            )
        }
    };
    let mut query = vec![("api-version", version.to_string()), ("resource", RESOURCE.into())];
    query.extend(address.setting("client_id", "AZURE_CLIENT_ID").map(|id| ("client_id", id)));
    let url = Url::parse_with_params(&endpoint, query).context("the identity endpoint is malformed")?;
    Token::from_platform(&url, (header.0, &header.1), stop)
}

fn cli(address: &Address, _: &Stop) -> Result<Token> {
    let mut command = Command::new(if cfg!(windows) { "az.cmd" } else { "az" });
    command.args(["account", "get-access-token", "--resource", RESOURCE, "--query", "accessToken", "--output", "tsv"]);
    command.args(tenant(address).map(|tenant| format!("--tenant={tenant}")));
    let printed = output_of(&mut command).map_err(|error| error.hint("run `az login`"))?;
    Ok(Token { text: String::from_utf8_lossy(&printed).trim().to_string(), lifetime: None })
}

fn password(address: &Address, stop: &Stop) -> Result<Token> {
    let user = required(address.user(), "the URL's user")?;
    let password = required(address.password().or_else(|| variable("SQLCMDPASSWORD")), "the URL's password")?;
    let client = address.get("client_id").unwrap_or(SQL_CLIENT.into());
    let form = [("grant_type", "password"), ("client_id", &client), ("username", &user), ("password", &password)];
    grant(address, &tenant(address).unwrap_or("organizations".into()), &form, stop)
}

fn given_token(address: &Address, _: &Stop) -> Result<Token> {
    Ok(Token { text: required(address.get("access_token"), "access_token")?, lifetime: None })
}

/// Tries the methods in turn. If a secret or a federated token is set up, only that method is tried, so that a refusal
/// cannot lead to another identity being used by surprise.
fn default_chain(address: &Address, stop: &Stop) -> Result<Token> {
    if client_secret(address).is_some() {
        return service_principal(address, stop);
    }
    if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
        return workload_identity(address, stop);
    }
    let mut failures = Vec::new();
    for (name, method) in &METHODS[..CHAIN_LENGTH] {
        match method(address, stop) {
            Err(error) if error.kind != Kind::Stopped => failures.push(format!("{name}: {}", error.message())),
            result => return result,
        }
    }
    Err(Error::new(format!("no way worked ({})", failures.join("; ")))
        .hint("run `az login`, or choose a way with auth="))
}
