//! Iceberg's REST catalog: finding a table's metadata, and listing a namespace.
#![cfg_attr(not(feature = "lake"), expect(dead_code, reason = "such a build lists tables, but reads none"))]

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::engine::Address;
use crate::spec::Connection;
use crate::util::error::{Context, Error, Result};
use crate::util::http::{Http, Resend, is_loopback, trusted_url, under};
use crate::util::names::split_name;
use crate::util::stop::Stop;

const PARAMETERS: [&str; 7] = ["token", "token_endpoint", "scope", "endpoint", "secure", "ca", "warehouse"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

type Properties = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LoadedTable {
    pub metadata: Value,
    /// Settings for the table's storage, which may include credentials for it.
    #[serde(default)]
    config: Option<Properties>,
    #[serde(default)]
    storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: Properties,
}

impl LoadedTable {
    /// The settings for the table's storage. Of several credentials, the one for the longest matching prefix wins.
    pub fn granted(&self) -> Properties {
        let location = format!("{}/", self.metadata["location"].as_str().unwrap_or_default());
        let matching = self.storage_credentials.iter().flatten().filter(|own| location.starts_with(&own.prefix));
        let best = matching.max_by_key(|own| own.prefix.len()).map(|own| &own.config);
        self.config.iter().chain(best).flatten().map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

struct Catalog<'a> {
    http: Http,
    base: Url,
    token: Option<String>,
    /// What comes between `v1/` and a route, with its final slash.
    prefix: String,
    /// The catalog's own settings, which its tables inherit.
    properties: Properties,
    stop: &'a Stop,
}

impl<'a> Catalog<'a> {
    fn open(connection: &Connection, stop: &'a Stop) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(default)]
            defaults: Properties,
            #[serde(default)]
            overrides: Properties,
        }
        let address = Address::new(connection, &PARAMETERS)?;
        let base = match address.get("endpoint") {
            Some(endpoint) => Url::parse(&endpoint).context("`endpoint` is not a URL")?,
            None => address.origin(
                address.flag("secure")?.unwrap_or(!is_loopback(&address.origin(false, [80, 443])?)),
                [80, 443],
            )?,
        };
        let http = Http::new(&base, address.connect_timeout, address.get("ca").as_deref())?;
        let mut catalog = Self { http, base, token: None, prefix: String::new(), properties: Properties::new(), stop };
        catalog.token = catalog.sign_in(&address)?;
        let path = (0..).map_while(|index| address.part(index)).collect::<Vec<_>>().join("/");
        let warehouse = address.get("warehouse").or(Some(path).filter(|path| !path.is_empty()));
        let config: Config =
            catalog.get("config", warehouse.as_deref().map(|name| ("warehouse", name)), "warehouse")?;
        catalog.properties = config.defaults.into_iter().chain(config.overrides).collect();
        catalog.prefix =
            catalog.properties.get("prefix").map(|prefix| format!("{}/", prefix.trim_matches('/'))).unwrap_or_default();
        Ok(catalog)
    }

    /// The URL's user and password are a client's id and secret, which OAuth exchanges for a token.
    fn sign_in(&self, address: &Address) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Token {
            access_token: String,
        }
        let Some(secret) = address.password() else {
            return address.get("token").map(|token| trusted_url(self.base.as_str()).map(|_| token)).transpose();
        };
        trusted_url(self.base.as_str())?;
        let url = trusted_url(&address.get("token_endpoint").unwrap_or_else(|| under(&self.base, "v1/oauth/tokens")))?;
        let (client, scope) = (address.user().unwrap_or_default(), address.get("scope").unwrap_or("catalog".into()));
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &client),
            ("client_secret", &secret),
            ("scope", &scope),
        ];
        let http = Http::new(&url, address.connect_timeout, address.get("ca").as_deref())?;
        let reply = http.send(Resend::Freely, self.stop, |_| Ok(http.client.post(url.clone()).form(&form)))?;
        reply.json().map(|token: Token| Some(token.access_token)).map_err(|error| error.within("cannot sign in"))
    }

    /// `noun` is what a 404 means that there is none of.
    fn get<T: DeserializeOwned>(&self, route: &str, parameter: Option<(&str, &str)>, noun: &str) -> Result<T> {
        let reply = self.http.send(Resend::Freely, self.stop, |_| {
            let request = self.http.client.get(under(&self.base, &format!("v1/{}{route}", self.prefix)));
            let request =
                request.query(parameter.as_slice()).header("X-Iceberg-Access-Delegation", "vended-credentials");
            Ok(self.token.iter().fold(request, |request, token| request.bearer_auth(token)))
        })?;
        if reply.status == StatusCode::NOT_FOUND {
            Err(reply.refusal().within(format!("the catalog has no such {noun}")))
        } else {
            reply.json()
        }
    }
}

/// The route of a namespace's tables. The protocol parts a namespace's levels with the unit separator.
fn tables_route(levels: &[String]) -> String {
    format!("namespaces/{}/tables", utf8_percent_encode(&levels.join("\u{1f}"), ESCAPED))
}

pub fn load(connection: &Connection, name: &str, stop: &Stop) -> Result<LoadedTable> {
    let mut levels = split_name(name);
    let (Some(table), false) = (levels.pop(), levels.is_empty()) else {
        return Err(Error::new("a catalog's table needs its namespace").hint("write NAMESPACE.TABLE"));
    };
    let catalog = Catalog::open(connection, stop).map_err(|error| error.within(connection))?;
    let route = format!("{}/{}", tables_route(&levels), utf8_percent_encode(&table, ESCAPED));
    let mut loaded: LoadedTable = catalog.get(&route, None, "table")?;
    loaded.config = Some(catalog.properties.into_iter().chain(loaded.config.unwrap_or_default()).collect());
    Ok(loaded)
}

/// The names of the tables in a namespace.
pub fn catalog_tables(connection: &Connection, namespace: &str, stop: &Stop) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Page {
        identifiers: Vec<Identifier>,
        next_page_token: Option<String>,
    }
    #[derive(Deserialize)]
    struct Identifier {
        name: String,
    }
    let catalog = Catalog::open(connection, stop).map_err(|error| error.within(connection))?;
    let (mut names, mut token) = (Vec::new(), None::<String>);
    loop {
        let page: Page = catalog.get(
            &tables_route(&split_name(namespace)),
            token.as_deref().map(|own| ("pageToken", own)),
            "namespace",
        )?;
        names.extend(page.identifiers.into_iter().map(|table| table.name));
        match page.next_page_token.filter(|next| !next.is_empty() && Some(next) != token.as_ref()) {
            Some(next) => token = Some(next),
            None => return Ok(names),
        }
    }
}
