//! Making and checking JSON Web Tokens, which are signed with the shared secret or by an issuer with a key set.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};

use super::roles::{Caller, ROLES_CLAIM, Role};
use crate::spec::SpecFile;
use crate::util::error::{Context, Error, Result};
use crate::util::http::{Http, Resend, trusted_url};
use crate::util::stop::Stop;

const SECRET_VARIABLE: &str = "WHYDIFF_JWT_SECRET";
const SECRET_HINT: &str = "export WHYDIFF_JWT_SECRET=$(openssl rand -hex 32)";
/// RFC 7518 asks for a key as long as the hash.
const MIN_SECRET_BYTES: usize = 32;
/// A key set is read again this often, so that a withdrawn key stops working.
const REFRESH: Duration = Duration::from_secs(600);
/// A key set is read again after only this long if a token needs a key that the set lacks.
const EARLY_REFRESH: Duration = Duration::from_secs(10);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

fn secret() -> Result<Option<String>> {
    match std::env::var(SECRET_VARIABLE).ok() {
        Some(secret) if secret.len() < MIN_SECRET_BYTES => {
            Err(Error::new(format!("{SECRET_VARIABLE} must have at least {MIN_SECRET_BYTES} characters"))
                .hint(SECRET_HINT))
        }
        secret => Ok(secret),
    }
}

pub fn mint(subject: &str, roles: &[Role], lifetime: Duration) -> Result<String> {
    let secret = secret()?
        .ok_or_else(|| Error::new(format!("{SECRET_VARIABLE} is not set")).hint("give it the server's own value"))?;
    let now = jsonwebtoken::get_current_timestamp();
    let claims =
        json!({ "sub": subject, "iat": now, "exp": now.saturating_add(lifetime.as_secs()), ROLES_CLAIM: roles });
    let key = EncodingKey::from_secret(secret.as_bytes()).context("cannot use the secret")?;
    jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key).context("cannot sign the token")
}

pub struct Verifier {
    secret: Option<DecodingKey>,
    issuer: Option<Issuer>,
}

struct Issuer {
    name: String,
    audience: String,
    roles_claim: Option<String>,
    /// The URL or path of the key set.
    place: String,
    /// The keys, and when they were last requested.
    keys: Mutex<(Vec<Jwk>, Instant)>,
}

impl Verifier {
    pub fn new(file: &SpecFile, stop: &Stop) -> Result<Self> {
        let secret = secret()?
            .map(|secret| DecodingKey::from_secret(secret.as_bytes()))
            .transpose()
            .context("cannot use the secret")?;
        let issuer = file.server.keys.as_ref().map(|place| Issuer::new(place, file, stop)).transpose();
        match (secret, issuer.map_err(|error| error.within("[server] keys"))?) {
            (None, None) => Err(Error::new(format!(
                "there is no way to check tokens: {SECRET_VARIABLE} is not set, and [server] names no keys"
            ))
            .hint(SECRET_HINT)),
            (secret, issuer) => Ok(Self { secret, issuer }),
        }
    }

    /// Checks a token, and returns its holder. The algorithm that the token claims only chooses among our keys. It
    /// cannot make a key be used as another kind of key.
    pub fn verify(&self, token: &str, stop: &Stop) -> Result<Caller> {
        let refused = || Error::new("the token is not valid");
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused())?;
        let mut validation = Validation::new(header.alg);
        (validation.leeway, validation.validate_nbf) = (0, true);
        let key = match (header.alg, &self.issuer) {
            (Algorithm::HS256, _) => self.secret.clone(),
            (_, Some(issuer)) => {
                validation.set_issuer(&[&issuer.name]);
                validation.set_audience(&[&issuer.audience]);
                validation.set_required_spec_claims(&["exp", "iss", "aud"]);
                issuer.key(&header, stop)
            }
            _ => None,
        };
        let roles_claim = match &self.issuer {
            Some(issuer) if header.alg != Algorithm::HS256 => issuer.roles_claim.as_deref(),
            _ => None,
        };
        match jsonwebtoken::decode::<Value>(token, &key.ok_or_else(refused)?, &validation) {
            Ok(data) => Ok(Caller::of(&data.claims, roles_claim)),
            Err(cause) if *cause.kind() == ErrorKind::ExpiredSignature => Err(Error::new("the token has expired")),
            Err(_) => Err(refused()),
        }
    }
}

impl Issuer {
    fn new(place: &str, file: &SpecFile, stop: &Stop) -> Result<Self> {
        let names = file.server.issuer.clone().zip(file.server.audience.clone());
        let (name, audience) = names
            .ok_or_else(|| Error::new("it needs `issuer` and `audience`, or any token of that provider would do"))?;
        let place =
            if place.contains("://") { place.to_string() } else { file.beside(place).to_string_lossy().into_owned() };
        let roles_claim = file.server.roles_claim.clone();
        Ok(Self { name, audience, roles_claim, keys: Mutex::new((read_keys(&place, stop)?, Instant::now())), place })
    }

    fn key(&self, header: &Header, stop: &Stop) -> Option<DecodingKey> {
        let fits = |key: &&Jwk| {
            let suits_algorithm =
                key.common.key_algorithm.is_none_or(|own| format!("{own:?}") == format!("{:?}", header.alg));
            key.common.key_id == header.kid
                && suits_algorithm
                && key.common.public_key_use != Some(PublicKeyUse::Encryption)
        };
        let mut cached = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let max_age = if cached.0.iter().any(|key| fits(&key)) { REFRESH } else { EARLY_REFRESH };
        if cached.1.elapsed() > max_age {
            // While the issuer cannot be reached, the keys that were last read stay in use.
            *cached = (read_keys(&self.place, stop).unwrap_or_else(|_| cached.0.clone()), Instant::now());
        }
        DecodingKey::from_jwk(cached.0.iter().find(fits)?).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)
    }
}

fn read_keys(place: &str, stop: &Stop) -> Result<Vec<Jwk>> {
    let set: Value = if place.contains("://") {
        let url = trusted_url(place).map_err(|_| Error::new("a key set's URL must begin with https://"))?;
        let http = Http::new(&url, FETCH_TIMEOUT, None)?;
        http.send(Resend::Never, &stop.with_timeout(Some(FETCH_TIMEOUT)), |_| Ok(http.client.get(url.clone())))?
            .json()?
    } else {
        serde_json::from_slice(&std::fs::read(place).context(format!("cannot read {place}"))?).context(place)?
    };
    let keys = set["keys"].as_array().ok_or_else(|| Error::new("it is not a JSON Web Key Set"))?;
    Ok(keys.iter().filter_map(|key| serde_json::from_value(key.clone()).ok()).collect())
}
