//! Signing in to Redshift with IAM, which gives a database user and a password that lasts a few minutes.
//! https://docs.aws.amazon.com/redshift/latest/mgmt/generating-user-credentials.html

use quick_xml::events::Event;
use serde_json::{Value, json};

use super::denied;
use crate::engine::address::Address;
use crate::util::error::{Error, Result};
use crate::util::http::{Http, Reply, Resend, trusted_url};
use crate::util::stop::Stop;
use crate::util::storage::AwsIdentity;

pub const PARAMETERS: [&str; 10] = [
    "auth",
    "cluster_id",
    "workgroup",
    "region",
    "profile",
    "access_key_id",
    "secret_access_key",
    "db_groups",
    "autocreate",
    "endpoint",
];

struct Service<'a> {
    address: &'a Address,
    identity: AwsIdentity,
    region: String,
    stop: &'a Stop,
}

/// The user and the password, or `None` if the URL does not ask for IAM.
pub fn sign_in(address: &Address, database: &str, stop: &Stop) -> Result<Option<[String; 2]>> {
    let user = match address.get("auth").as_deref() {
        None if PARAMETERS.iter().all(|name| address.get(name).is_none()) => return Ok(None),
        Some("iam") => address.user().or(address.get("user")),
        Some("iam-role") => None,
        _ => return Err(Error::new("to sign in with IAM, `auth` must be iam or iam-role")),
    };
    request(address, database, user, stop).map(Some).map_err(denied)
}

fn request(address: &Address, database: &str, user: Option<String>, stop: &Stop) -> Result<[String; 2]> {
    // The usual host is `name.id.region.redshift.amazonaws.com`, or the same with `redshift-serverless`.
    let host = address.host()?;
    let (name, region, is_serverless) = match host.split('.').collect::<Vec<_>>()[..] {
        [name, _, region, kind, "amazonaws", ..] => (Some(name.to_string()), Some(region), kind.contains("serverless")),
        _ => (None, None, false),
    };
    let keys = address.get("access_key_id").zip(address.get("secret_access_key"));
    let identity = AwsIdentity::find(address.get("profile"), keys)?;
    let region = address.get("region").or(region.map(str::to_string)).or(identity.region.clone());
    let region = region.ok_or_else(|| Error::new("the host does not show the region").hint("add region=NAME"))?;
    let service = Service { address, identity, region, stop };
    match (address.get("workgroup"), address.get("cluster_id"), name) {
        (Some(workgroup), ..) => service.of_workgroup(&workgroup, database),
        (_, _, Some(workgroup)) if is_serverless => service.of_workgroup(&workgroup, database),
        (_, Some(cluster), _) | (_, _, Some(cluster)) => service.of_cluster(&cluster, database, user),
        _ => Err(Error::new("the host does not show the cluster").hint("add cluster_id=NAME, or workgroup=NAME")),
    }
}

impl Service<'_> {
    fn of_workgroup(&self, workgroup: &str, database: &str) -> Result<[String; 2]> {
        let headers =
            [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", "RedshiftServerless.GetCredentials")];
        let body = json!({ "workgroupName": workgroup, "dbName": database }).to_string();
        let answer: Value = self.post("redshift-serverless", &headers, &body)?.json()?;
        both(["dbUser", "dbPassword"].map(|name| answer[name].as_str().map(str::to_string)))
    }

    /// Without a `user`, Redshift names one after the IAM identity.
    fn of_cluster(&self, cluster: &str, database: &str, user: Option<String>) -> Result<[String; 2]> {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let action = if user.is_some() { "GetClusterCredentials" } else { "GetClusterCredentialsWithIAM" };
        form.extend_pairs([("Action", action), ("Version", "2012-12-01")]);
        form.extend_pairs([("ClusterIdentifier", cluster), ("DbName", database)]);
        if let Some(user) = &user {
            let creates = self.address.flag("autocreate")?.unwrap_or(false);
            form.extend_pairs([("DbUser", user), ("AutoCreate", &creates.to_string())]);
            for (group, number) in self.address.get("db_groups").unwrap_or_default().split_terminator(',').zip(1..) {
                form.append_pair(&format!("DbGroups.DbGroup.{number}"), group);
            }
        }
        let reply = self.post("redshift", &[("content-type", "application/x-www-form-urlencoded")], &form.finish())?;
        if !reply.status.is_success() {
            return Err(element(&reply.body, "Message").map_or_else(|| reply.refusal(), Error::new));
        }
        both(["DbUser", "DbPassword"].map(|name| element(&reply.body, name)))
    }

    fn post(&self, service: &str, headers: &[(&'static str, &str)], body: &str) -> Result<Reply> {
        let country = if self.region.starts_with("cn-") { ".cn" } else { "" };
        let usual = format!("https://{service}.{}.amazonaws.com{country}/", self.region);
        let url = trusted_url(&self.address.get("endpoint").unwrap_or(usual))?;
        let headers = self.identity.sign_post(&url, (service, &self.region), headers, body, self.stop)?;
        let http = Http::new(&url, self.address.connect_timeout, None)?;
        let request = |_| Ok(http.client.post(url.clone()).headers(headers.clone()).body(body.to_string()));
        http.send(Resend::Freely, self.stop, request)
    }
}

fn both([user, password]: [Option<String>; 2]) -> Result<[String; 2]> {
    user.zip(password).map(Into::into).ok_or_else(|| Error::new("AWS sent no user and password"))
}

/// The text of the first element that has this name.
fn element(xml: &[u8], name: &str) -> Option<String> {
    let xml = std::str::from_utf8(xml).ok()?;
    let mut reader = quick_xml::Reader::from_str(xml);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) if tag.local_name().as_ref() == name => {
                let span = reader.read_to_end(tag.name()).ok()?;
                return Some(
                    quick_xml::escape::unescape(xml.get(span.start as usize..span.end as usize)?).ok()?.into(),
                );
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}
