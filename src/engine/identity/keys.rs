//! RSA private keys, and the tokens that they sign.

use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{KeyPair, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef, SecretDocument};
use serde_json::Value;

use super::Token;
use crate::util::error::{Context, Error, Result};

/// The services accept a lifetime of an hour at most. This is shorter, because their clocks may differ from ours.
const LIFETIME: Duration = Duration::from_secs(50 * 60);
const NOT_A_KEY: &str = "it is not an RSA private key in PEM";

pub struct PrivateKey {
    /// The key in PKCS #1 format.
    der: Vec<u8>,
}

impl PrivateKey {
    /// Reads PEM, or PKCS #8 in bare Base64, as dbt allows.
    pub fn read(text: &str, password: Option<&str>) -> Result<Self> {
        let bare = || {
            let document =
                SecretDocument::try_from(BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?)
                    .ok()?;
            let is_plain = document.decode_msg::<PrivateKeyInfoRef>().is_ok();
            Some((if is_plain { "PRIVATE KEY" } else { "ENCRYPTED PRIVATE KEY" }, document))
        };
        let (label, document) =
            SecretDocument::from_pem(text.trim()).ok().or_else(bare).ok_or_else(|| Error::new(NOT_A_KEY))?;
        let unwrapped = |document: &SecretDocument| {
            let info: PrivateKeyInfoRef = document.decode_msg().map_err(|_| Error::new(NOT_A_KEY))?;
            Ok(Self { der: info.private_key.as_bytes().to_vec() })
        };
        match (label, password) {
            ("RSA PRIVATE KEY", _) => Ok(Self { der: document.as_bytes().to_vec() }),
            ("ENCRYPTED PRIVATE KEY", None) => {
                Err(Error::new("the key is encrypted, and no password was given for it"))
            }
            ("ENCRYPTED PRIVATE KEY", Some(password)) => {
                let encrypted: EncryptedPrivateKeyInfoRef =
                    document.decode_msg().context("its encryption is not PBES2")?;
                unwrapped(&encrypted.decrypt(password).map_err(|_| Error::new("the key's password is wrong"))?)
            }
            _ => unwrapped(&document),
        }
    }

    /// The public key, encoded as a SubjectPublicKeyInfo.
    pub fn public_der(&self) -> Result<Vec<u8>> {
        let pair = RsaKeyPair::from_der(&self.der).context(NOT_A_KEY)?;
        Ok(pair.public_key().as_der().context(NOT_A_KEY)?.as_ref().to_vec())
    }

    /// Signs a JSON Web Token with these claims, which is valid from the current time for `LIFETIME`.
    pub fn sign(&self, mut claims: Value) -> Result<Token> {
        let now = jsonwebtoken::get_current_timestamp();
        (claims["iat"], claims["exp"]) = (now.into(), (now + LIFETIME.as_secs()).into());
        let text = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &EncodingKey::from_rsa_der(&self.der));
        Ok(Token { text: text.context("cannot sign with the key")?, lifetime: Some(LIFETIME) })
    }
}
