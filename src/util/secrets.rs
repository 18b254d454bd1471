//! Keeping the secrets in URLs out of everything that is shown.
//!
//! No list of secret names can be complete, so a parameter is shown only if it is known to be harmless.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const MASK: &str = "***";

/// The parameters that may be shown, in lower case and without `_` and `-`. A parameter whose name ends in `file` is
/// harmless because it holds a path, and not the file's contents.
const HARMLESS: &str = "applicationname auth authenticator authorityhost authorizationendpoint authtype autocreate \
    billingproject ca catalog clientid clusterid connection connecttimeout database dbgroups dbname dialect driver dsn \
    encrypt endpoint host hostaddr httppath identityhost location maximumbytesbilled port privatekeyfile profile querytag \
    redirecturi region role schema scope secure server servername sid socket ssl sslca sslcert sslmode sslrootcert tenantid \
    tokenendpoint tokenfilepath trustservercertificate uid user userid username usessl walletlocation warehouse workgroup \
    workloadidentityprovider";

/// The endings of names that are certainly secrets.
const SECRET_NAME: &str =
    "(?:password|pwd|token|secret|passphrase|passcode|(?:private|api|access|account|ssl)[_-]?key)";

static QUERY_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"/[^/@?]*(\?)[A-Za-z0-9_\[\]-]+="));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid pattern")
}

/// Finds the `@` that ends the user and password in `rest`, which is the text after a URL's `://`. A password may
/// itself hold `@`, `/` or `?`, since people paste passwords without encoding them.
pub fn credentials_end(rest: &str) -> Option<usize> {
    let end = QUERY_START.captures(rest).and_then(|found| found.get(1)).map_or(rest.len(), |mark| mark.start());
    // In a URL with no path, the parameters start at the first `?` that has a host before it and `name=` after it.
    let end = rest[..end].match_indices('?').map(|(at, _)| at).find(|at| starts_parameters(rest, *at)).unwrap_or(end);
    rest[..end].rfind('@')
}

fn starts_parameters(rest: &str, at: usize) -> bool {
    static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|@)[A-Za-z0-9_.-]*(:[0-9]+)?$"));
    let name = rest[at + 1..].split_once('=').map_or("", |(name, _)| name);
    HOST.is_match(&rest[..at]) && !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_harmless(name: &str, value: &str) -> bool {
    static SESSION_OPTIONS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?: *(?:-c *|--)(?:search_path|role|\w+_timeout|work_mem)=[\w,]+)+$"));
    let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
    match name.to_lowercase().replace(['_', '-'], "").as_str() {
        "options" => SESSION_OPTIONS.is_match(&value.replace('+', " ")),
        // More settings, or another URL's credentials, may be packed into one value.
        _ if value.contains([';', '=']) || (value.contains('@') && value.contains(':')) => false,
        name => HARMLESS.split(' ').any(|known| known == name),
    }
}

pub fn is_known_secret(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){SECRET_NAME}$")));
    NAME.is_match(name)
}

/// Replaces each value in a URL that may be a secret with the result of `replace(name, value)`. The name that is
/// passed for the user's password is `password`.
pub fn masked_with(url: &str, mut replace: impl FnMut(&str, &str) -> String) -> String {
    let Some((scheme, mut rest)) = url.split_once("://") else { return url.to_string() };
    let mut shown = format!("{scheme}://");
    if let Some(at) = credentials_end(rest) {
        match rest[..at].split_once(':') {
            Some((user, password)) => shown += &format!("{user}:{}", replace("password", password)),
            None => shown += &rest[..at],
        }
        rest = &rest[at..];
    }
    let Some(start) = rest.find(['?', ';']) else { return shown + rest };
    let separator = if rest[start..].starts_with('?') { "&" } else { ";" };
    let parameter = |text: &str| match text.split_once('=') {
        _ if text.is_empty() => String::new(),
        Some((name, value)) if is_harmless(name, value) => text.to_string(),
        Some((name, value)) => format!("{name}={}", replace(name, value)),
        // Text without `=` may be the end of a password that has the separator in it.
        None => replace("password", text),
    };
    shown + &rest[..=start] + &rest[start + 1..].split(separator).map(parameter).collect::<Vec<_>>().join(separator)
}

/// Masks the secrets of any URL in `text`, whether or not the URL is well formed.
pub fn without_secrets(text: &str) -> String {
    static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[A-Za-z0-9+]+://\S*[^\s:'`",.)]"#));
    static IN_USER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(:/{1,2}[^:/\s]*):\S*@"));
    static IN_QUERY: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i)([?&;\s`][\w.-]*{SECRET_NAME})\s*=\s*('[^']*'|[^&\s]*[^&\s`])")));
    let text = URL.replace_all(text, |url: &Captures| masked_with(&url[0], |_, _| MASK.to_string()));
    IN_USER.replace_all(&IN_QUERY.replace_all(&text, "$1=***"), "$1:***@").into_owned()
}

/// Replaces everything from the first quote to the last with `?`. That hides the strings in users' SQL, and the values
/// in an engine's message.
pub fn without_literals(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?s)['"].*['"]"#).expect("valid pattern"));
    QUOTED.replace(text, "?").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_parameters_are_shown() {
        for (url, shown) in [
            (
                "odbc://dsn?dialect=postgres&PRIV_KEY_BASE64=a&Sig2=b",
                "odbc://dsn?dialect=postgres&PRIV_KEY_BASE64=***&Sig2=***",
            ),
            ("odbc://?UID=me;Credential=a&x", "odbc://?UID=***&***"),
            ("no `host=db password='a b' port=1 sslpassword=c`", "no `host=db password=*** port=1 sslpassword=***`"),
            ("sqlserver://db;user=me;pass=a", "sqlserver://db;user=me;pass=***"),
            ("postgres://db/s?options=-c%20search_path%3Da,b", "postgres://db/s?options=-c%20search_path%3Da,b"),
            ("postgres://db/s?options=-c%20app.jwt%3Da", "postgres://db/s?options=***"),
            ("cannot reach 'trino://me:a@db?sas=b': no", "cannot reach 'trino://me:***@db?sas=***': no"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
    }
}
