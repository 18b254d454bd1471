//! Telling another service that a saved comparison has a new cause, or has started to fail.
//!
//! The message has names and counts, and never a summary or an error, since those may hold values from the data.

use std::time::Duration;

use serde_json::{Value, json};
use url::Url;

use super::saved::Comparison;
use crate::report::ListedCause;
use crate::spec::{SpecFile, expand};
use crate::util::error::{Error, Result};
use crate::util::http::{Http, Resend, trusted_url};
use crate::util::phrase::counted;
use crate::util::stop::Stop;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Webhook {
    url: Url,
    public_url: Option<String>,
}

pub enum Event<'a> {
    NewCauses(Vec<&'a ListedCause>),
    Failed,
}

impl Webhook {
    /// The URL is often a secret, so no error shows it.
    pub fn of(file: &SpecFile) -> Result<Option<Self>> {
        let Some(written) = &file.server.webhook else { return Ok(None) };
        let url = trusted_url(&expand(written).map_err(|error| error.within("[server] webhook"))?)
            .map_err(|_| Error::new("[server] webhook must be a URL that begins with https://"))?;
        Ok(Some(Self { url, public_url: file.server.public_url.clone() }))
    }

    pub fn call(&self, comparison: &Comparison, diff: &str, event: &Event, stop: &Stop) -> Result<()> {
        let (http, body) = (Http::new(&self.url, TIMEOUT, None)?, self.message(comparison, diff, event));
        let request = |_| Ok(http.client.post(self.url.clone()).json(&body));
        match http.send(Resend::Freely, &stop.with_timeout(Some(TIMEOUT)), request) {
            Ok(reply) if reply.status.is_success() => Ok(()),
            Ok(reply) => Err(Error::new(format!("the webhook answered with HTTP {}", reply.status.as_u16()))),
            Err(_) => Err(Error::new("the webhook could not be reached")),
        }
    }

    fn message(&self, comparison: &Comparison, diff: &str, event: &Event) -> Value {
        let link = self.public_url.as_ref().map(|root| format!("{}/#run/{diff}", root.trim_end_matches('/')));
        let (name, words, causes) = match event {
            Event::NewCauses(causes) => {
                ("new_causes", format!("has {}", counted(causes.len() as u64, "new cause")), &causes[..])
            }
            Event::Failed => ("failed", "could not be compared".to_string(), &[][..]),
        };
        // Chat services read angle brackets as mentions and links.
        let title = comparison.name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let cause = |own: &&ListedCause| json!({ "id": own.id, "table": own.table, "label": own.label, "columns": own.columns, "rows": own.rows });
        json!({
            "text": format!("whydiff: {title} {words}. {}", link.as_deref().unwrap_or_default()).trim_end(),
            "event": name,
            "comparison": { "id": comparison.id, "name": comparison.name },
            "diff": diff,
            "url": link,
            "causes": causes.iter().map(cause).collect::<Vec<_>>(),
        })
    }
}
