//! What a store's refusal means, in words that say what to do about it.

use std::sync::LazyLock;

use regex::Regex;

use crate::util::error::{Error, Kind};
use crate::util::phrase::shortened;

pub(super) const CHANGED: &str = "it changed while it was read";

const SIGN_IN: &str = "check the credentials; docs/object-storage.md says where whydiff looks for them";

/// For each kind of refusal: the codes or phrases by which the clouds name it, its message, its hint and its kind.
const KNOWN: [(&[&str], &str, &str, Kind); 7] = [
    (&[CHANGED], CHANGED, "wait until it is fully written, or compare a copy", Kind::Final),
    (
        &["NoSuchBucket", "ContainerNotFound"],
        "there is no such bucket",
        "check its name, and the endpoint or account",
        Kind::Final,
    ),
    (
        &[
            "ExpiredToken",
            "TokenRefreshRequired",
            "Request has expired",
            "token has expired",
            "token is expired",
            "Signed expiry time",
        ],
        "the credentials have expired",
        "sign in again, or get a new token or link",
        Kind::Denied,
    ),
    (
        &["InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "AuthenticationFailed", "401 Unauthorized"],
        "the credentials were not accepted",
        SIGN_IN,
        Kind::Denied,
    ),
    (
        &["403 Forbidden"],
        "access was denied",
        "reading takes the right to get objects, and for a folder to list them",
        Kind::Denied,
    ),
    (
        &["/latest/api/token", "/computeMetadata/", "/metadata/identity/"],
        "no credentials were found",
        SIGN_IN,
        Kind::Denied,
    ),
    (
        &["without LOCATION", "AuthorizationHeaderMalformed"],
        "the bucket is in another region",
        "set AWS_REGION to the bucket's own",
        Kind::Final,
    ),
];

/// Takes an error of `object_store`, or of a library that holds one. Only the code is kept of a reply's body, which may
/// repeat a key's id or a token.
pub fn explain(cause: &(dyn std::error::Error + 'static)) -> Error {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<Code>(\w+)</Code>").expect("valid pattern"));
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\?\S*=\S*|:? *<\?xml.*|:? *<Error>.*|[^/\s]+:[^/\s]+@").expect("valid pattern")
    });
    let chain: Vec<_> = std::iter::successors(Some(cause), |cause| cause.source()).collect();
    // An error of whydiff's own, such as that it was interrupted, has passed through the library.
    if let Some(own) = chain.iter().find_map(|cause| cause.downcast_ref::<Error>()) {
        return own.clone();
    }
    let text = chain.iter().map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let code = CODE.captures(&text).map(|found| format!(" ({})", &found[1])).unwrap_or_default();
    if let Some((_, message, hint, kind)) =
        KNOWN.iter().find(|(marks, ..)| marks.iter().any(|mark| text.contains(mark)))
    {
        return Error::new(format!("{message}{code}")).hint(hint).of_kind(*kind);
    }
    if chain.iter().any(|cause| cause.downcast_ref::<reqwest::Error>().is_some_and(reqwest::Error::is_connect)) {
        return crate::util::waiting::unreachable(format!("cannot connect: {}", chain[chain.len() - 1]));
    }
    Error::new(format!("{}{code}", shortened(&SECRET.replace_all(&cause.to_string(), ""), 600)))
}

/// One of whydiff's own errors, in the form in which a store returns it.
pub(super) fn as_store_error(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "whydiff", source: Box::new(error) }
}
