//! Classifies a provider's errors. Codes and statuses decide the kind, since free text misleads:
//! one host calls ordinary throttling an exceeded quota. The message counts only in a 4xx without a
//! known code. An unknown error is taken to be about its request alone.

use forge_harness_core::redact;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ProviderError, ProviderErrorKind as Kind};

/// The values of `code` and `type` that tell the kind, whatever the status.
const CODES: [(Kind, &[&str]); 7] = [
    (Kind::Quota, &["insufficient_quota", "billing_error", "billing_hard_limit_reached"]),
    (Kind::Generation, &["tool_use_failed", "json_validate_failed"]),
    (Kind::TooLong, &["context_length_exceeded", "exceed_context_size_error"]),
    (Kind::Server, &["overloaded_error"]),
    (Kind::NotFound, &["model_not_found", "DeploymentNotFound"]),
    (Kind::Auth, &["invalid_api_key", "unsupported_country_region_territory"]),
    (
        Kind::Filtered,
        &[
            "content_filter",
            "content_policy_violation",
            "image_content_policy_violation",
            "misalignment_policy_violation",
            "ResponsibleAIPolicyViolation",
            "bio_policy",
            "cyber_policy",
            "data_inspection_failed",
        ],
    ),
];

/// What servers write, in lower case, when they give no code of their own.
const PHRASES: [(Kind, &[&str]); 4] = [
    (Kind::TooLong, &["prompt is too long", "maximum context length", "exceeds the context"]),
    (Kind::Filtered, &["content filtering policy", "content management policy", "was flagged"]),
    (Kind::Quota, &["credit balance is too low", "specified api usage limits"]),
    (Kind::Auth, &["api key not valid", "incorrect api key"]),
];

/// The error of a reply whose status is not a success.
pub(super) fn from_status(status: u16, body: &str) -> ProviderError {
    let json =
        forge_harness_core::json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
    // Gemini puts its error in a list, and Mistral and vLLM at the top.
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").filter(|error| !error.is_null()).unwrap_or(json);
    classify(Some(status), error).with_body(body)
}

/// Fails if a successful reply, or an event in it, has an `error`.
pub(super) fn check_embedded(error: Option<&Value>) -> Result<(), ProviderError> {
    let Some(error) = error else { return Ok(()) };
    Err(classify(None, error).with_body(&json!({"error": error}).to_string()))
}

fn classify(status: Option<u16>, error: &Value) -> ProviderError {
    let code = &error["code"];
    let inner = || code.as_u64().or_else(|| code.as_str()?.parse().ok())?.try_into().ok();
    let status = status.or_else(|| inner().filter(|status| (400..600).contains(status)));
    let words =
        error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), Into::into);
    let kind = kind(status, error, &words.to_lowercase());
    let cause = match kind {
        Kind::Quota => "the quota is spent; check the account's billing",
        Kind::Auth => "the key is missing or was refused",
        Kind::NotFound => "the model or the path is unknown",
        Kind::RateLimit => "too many requests",
        Kind::TooLong => "the prompt is too long",
        Kind::Filtered => "a content filter refused the call",
        Kind::BadRequest => "the request was refused",
        Kind::Generation => "the model's output is malformed",
        _ => "the server failed",
    };
    let http = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    let generated = error["failed_generation"].as_str();
    let generated = generated.map(|text| format!("; it wrote: {text}")).unwrap_or_default();
    ProviderError::new(kind, format!("{cause}{http}: {}{generated}", excerpt(&words)))
        .with_status(status)
}

fn kind(status: Option<u16>, error: &Value, words: &str) -> Kind {
    let names = [&error["code"], &error["type"], &error["innererror"]["code"]];
    let names: Vec<_> = names.into_iter().filter_map(Value::as_str).collect();
    let named = |any: &[&str]| names.iter().any(|name| any.contains(name));
    if let Some((kind, _)) = CODES.iter().find(|(_, codes)| named(codes)) {
        return *kind;
    }
    let by_status = match status {
        _ if error["failed_generation"].is_string() => Kind::Generation,
        // OpenRouter's moderation.
        _ if error["metadata"]["flagged_input"].is_string() => Kind::Filtered,
        // OpenAI's filter. OpenRouter gives the same code to a request that it can't parse.
        _ if named(&["invalid_prompt"]) && !words.contains("api request") => Kind::Filtered,
        Some(401) => Kind::Auth,
        Some(402) => Kind::Quota,
        // OpenRouter has no host for what this one request needs.
        Some(404) if words.contains("no endpoints found that") => Kind::BadRequest,
        Some(300..=399 | 404 | 405 | 410) => Kind::NotFound,
        Some(413) => Kind::TooLong,
        // One request has more tokens than OpenAI allows in a minute, so waiting can't help.
        Some(429)
            if words.starts_with("request too large") && words.contains("must be reduced") =>
        {
            Kind::TooLong
        }
        Some(429) => Kind::RateLimit,
        Some(408 | 409 | 425 | 498 | 500..) => Kind::Server,
        _ if named(&["authentication_error", "permission_error"]) => Kind::Auth,
        Some(_) => Kind::BadRequest,
        None if named(&["rate_limit_error", "rate_limit_exceeded"]) => Kind::RateLimit,
        None if named(&["not_found_error"]) => Kind::NotFound,
        None if names.iter().any(|it| it.starts_with("invalid_") || it.contains("image")) => {
            Kind::BadRequest
        }
        None => Kind::Server,
    };
    let told = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|it| words.contains(it)));
    told.filter(|_| by_status == Kind::BadRequest).map_or(by_status, |(kind, _)| *kind)
}

/// A refusal, as it is stored in place of a reply's body.
#[derive(Serialize, Deserialize)]
struct StoredRefusal {
    refused_with: u16,
    body: String,
}

pub(super) fn stored(error: &ProviderError) -> String {
    let (refused_with, body) = (error.status().unwrap_or(400), error.body().unwrap_or_default());
    json!(StoredRefusal { refused_with, body: body.into() }).to_string()
}

/// Undoes [`stored`]. `None` if the text is an ordinary reply's body.
pub(super) fn restored(stored: &str) -> Option<ProviderError> {
    let StoredRefusal { refused_with, body } = serde_json::from_str(stored).ok()?;
    Some(from_status(refused_with, &body))
}

/// The start of a server's text, on one line. It is redacted before it is cut, since half a key
/// would not be recognised.
pub(super) fn excerpt(text: &str) -> String {
    redact(text).chars().take(600).map(|char| if char.is_control() { ' ' } else { char }).collect()
}
