//! What is served without a token: the web app's files and the OpenAPI document. None of it holds data.

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use serde_json::Value;

use crate::access::open_settings;
use crate::report::{STYLE, inline_sources};
use crate::spec::Settings;

macro_rules! modules {
    ($($name:literal),*) => {
        [$((concat!("/app/", $name, ".js"), include_str!(concat!("../../web/app/", $name, ".js")))),*]
    };
}

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let modules = modules![
        "accept",
        "api",
        "causes",
        "choices",
        "comparison",
        "comparisons",
        "dom",
        "draft",
        "form",
        "mapping",
        "options",
        "repair",
        "rows",
        "run",
        "runs",
        "schedule",
        "side",
        "sign-in",
        "watch",
        "words",
        "written"
    ];
    let files = [
        ("/", "text/html", include_str!("../../web/app.html").to_string()),
        ("/app.js", "text/javascript", include_str!("../../web/app.js").to_string()),
        ("/app.css", "text/css", [STYLE, include_str!("../../web/app.css")].concat()),
        ("/openapi.json", "application/json", openapi()),
    ];
    let modules = modules.map(|(path, text)| (path, "text/javascript", text.to_string()));
    files.into_iter().chain(modules).fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text)))
    })
}

/// Returns the OpenAPI document. The spec's schema in it is generated from the settings, so it cannot go out of date.
fn openapi() -> String {
    let mut document: Value = serde_json::from_str(include_str!("../../web/openapi.json")).unwrap_or_default();
    let schema = schemars::schema_for!(Settings).as_value().to_string().replace("#/$defs/", "#/components/schemas/");
    let mut spec: Value = serde_json::from_str(&schema).unwrap_or_default();
    if let Some(properties) = spec["properties"].as_object_mut() {
        properties.retain(|name, _| open_settings().contains(&name.as_str()));
    }
    spec["required"] = ["source", "target"].as_slice().into();
    let parts = spec.as_object_mut().and_then(|spec| spec.remove("$schema").and(spec.remove("$defs")));
    for (name, part) in parts.iter().filter_map(Value::as_object).flatten().chain([(&"Spec".to_string(), &spec)]) {
        document["components"]["schemas"][name] = part.clone();
    }
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    format!("{document:#}")
}

/// Adds the security headers. The report is shown in a frame that inherits the content security policy, so the policy
/// also allows the report's inline script and style.
pub async fn with_policies(mut response: Response) -> Response {
    let [script, style] = inline_sources();
    let policy = format!(
        "default-src 'none'; script-src 'self' {script}; style-src 'self' {style}; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'"
    );
    let headers = response.headers_mut();
    headers.extend(HeaderValue::from_str(&policy).map(|policy| (header::CONTENT_SECURITY_POLICY, policy)));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
