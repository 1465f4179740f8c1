//! Why a request got no answer, and what follows from that.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Reply;

/// What is done about a fault.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Try again.
    Passing,
    /// Try again, and send less.
    Overload,
    /// It may pass, but the server asks for no retry.
    Unretried,
    /// This request is invalid, unless all are: then it is the configuration.
    Invalid,
    /// This request is too long.
    TooLong,
    /// A content filter turned this request away.
    Filtered,
    /// The endpoint does not serve this model.
    Model,
    /// The endpoint does not take our key.
    Access,
    /// The endpoint serves nothing to us.
    Endpoint,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Fault {
    pub class: Class,
    pub message: String,
    /// How long the server asks us to wait.
    pub wait: Option<Duration>,
    /// Whether the model may have done the work all the same.
    pub maybe_billed: bool,
    /// Holds the usage that came with the fault.
    pub billed: Option<Box<Reply>>,
}

const SPENT_CODES: &[&str] =
    &["insufficient_quota", "billing_", "spend_limit", "usage_limit", "budget_exceeded"];
const SPENT_WORDS: &[&str] = &["credit balance", "insufficient credit", "api usage limits"];
const MODEL_CODES: &[&str] = &["model_not_found", "deploymentnotfound", "invalid_model"];
const MODEL_WORDS: &[&str] = &["not a valid model", "invalid model", "unknown model"];
const LENGTH_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size", "too_large"];
const LENGTH_WORDS: &[&str] = &[
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "request too large",
];
const FILTER_CODES: &[&str] = &["content_filter", "content_policy", "invalid_prompt"];

impl Fault {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), wait: None, maybe_billed: false, billed: None }
    }

    /// The request went out, and nothing readable came back.
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self { maybe_billed: true, ..Self::new(Class::Passing, message) }
    }

    pub fn billed(self, reply: Reply) -> Self {
        Self { billed: Some(Box::new(reply)), ..self }
    }

    pub fn timeout(limit: Duration) -> Self {
        Self::unanswered(format!("no reply within the `timeout` of {} s", limit.as_secs_f64()))
    }

    /// A success whose body is not what the API promises.
    pub fn garbled(body: &[u8]) -> Self {
        Self::unanswered(format!("the reply is not the API's JSON: {}", body_text(body)))
    }

    /// A response whose status is no success.
    pub fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let json = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(body_text(body)));
        let mut fault = Self::of_error(Some(status), &json);
        let header = |name: &str| headers.get(name)?.to_str().ok();
        fault.class = match (header("x-should-retry"), fault.class) {
            (Some("false"), Class::Passing | Class::Overload) => Class::Unretried,
            (Some("true"), Class::Invalid | Class::Model | Class::Access) => Class::Passing,
            (_, class) => class,
        };
        fault.wait = retry_after(header("retry-after-ms"), header("retry-after"), Utc::now());
        fault
    }

    /// An error object, bare or wrapped. Inside a success or a batch it has no status but its own.
    pub fn of_error(status: Option<u16>, mut error: &Value) -> Self {
        while let Some(inner) = error.get("error").or(error.get(0)).filter(|e| !e.is_null()) {
            error = inner;
        }
        let message = match error.get("message").or(error.get("detail")).unwrap_or(error) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let codes = [&error["code"], &error["type"], &error["details"]["error_code"]];
        let codes = itertools::join(codes.into_iter().filter_map(Value::as_str), " ");
        let status = status.unwrap_or_else(|| implied_status(&error["code"], &codes));
        let class = classify(status, &codes.to_lowercase(), &message.to_lowercase());
        let message = match status {
            300..400 => "a redirect, which is not followed; give the final URL",
            _ => &message,
        };
        let label = format!("HTTP {status} {codes}");
        Self::new(class, format!("{}: {message}", label.trim_end()))
    }
}

fn body_text(body: &[u8]) -> String {
    // Written anew, so that no escape hides an echoed key from redaction.
    let json = serde_json::from_slice::<Value>(body);
    json.map_or_else(|_| String::from_utf8_lossy(body).into_owned(), |json| json.to_string())
}

fn implied_status(code: &Value, codes: &str) -> u16 {
    const BY_TYPE: [(&str, u16); 6] = [
        ("rate_limit", 429),
        ("overloaded", 529),
        ("authentication", 401),
        ("permission", 403),
        ("not_found", 404),
        ("invalid_request", 400),
    ];
    let number = code.as_u64().or_else(|| code.as_str()?.parse().ok());
    let stated = number.filter(|number| (400..600).contains(number)).map(|number| number as u16);
    let by_type = || BY_TYPE.iter().find(|(kind, _)| codes.contains(kind)).map(|entry| entry.1);
    stated.or_else(by_type).unwrap_or(500)
}

fn classify(status: u16, codes: &str, message: &str) -> Class {
    let coded = |known: &[&str]| known.iter().any(|code| codes.contains(code));
    let says = |known: &[&str]| known.iter().any(|words| message.contains(words));
    match status {
        _ if coded(SPENT_CODES) => Class::Endpoint,
        400 if says(SPENT_WORDS) => Class::Endpoint,
        _ if coded(MODEL_CODES) => Class::Model,
        _ if coded(FILTER_CODES) => Class::Filtered,
        _ if coded(LENGTH_CODES) => Class::TooLong,
        400 | 422 | 429 | 500 if says(LENGTH_WORDS) => Class::TooLong,
        400 if says(MODEL_WORDS) => Class::Model,
        400 if says(&["api key"]) => Class::Access,
        403 if says(&["flagged"]) => Class::Filtered,
        401 | 403 => Class::Access,
        404 => Class::Model,
        413 => Class::TooLong,
        429 | 503 | 529 => Class::Overload,
        408 | 409 | 425 | 499.. => Class::Passing,
        400 | 422 => Class::Invalid,
        _ => Class::Endpoint,
    }
}

/// The wait that the headers `retry-after-ms` and `retry-after` ask for.
pub(crate) fn retry_after(
    millis: Option<&str>,
    after: Option<&str>,
    now: DateTime<Utc>,
) -> Option<Duration> {
    let number = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let date = |text: &str| {
        let until = DateTime::parse_from_rfc2822(text).ok()?.to_utc() - now;
        Some(until.to_std().unwrap_or_default())
    };
    let exact = millis.and_then(number).map(|wait| wait / 1000);
    exact.or_else(|| after.and_then(|text| number(text).or_else(|| date(text))))
}

/// A message without its request ids and times, so that two rejections for one cause are equal.
pub(super) fn without_ids(message: &str) -> String {
    let is_id = |word: &&str| word.len() >= 8 && word.contains(|c: char| c.is_ascii_digit());
    itertools::join(message.split_whitespace().filter(|word| !is_id(word)), " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_milliseconds_or_seconds_or_a_date() {
        let now = "2027-01-02T09:00:00Z".parse().unwrap();
        for (millis, after, expected) in [
            (Some("250"), Some("9"), Some(250)),
            (Some("soon"), Some("1.5"), Some(1500)),
            (None, Some("Sat, 02 Jan 2027 09:00:07 GMT"), Some(7000)),
            (None, Some("Fri, 01 Jan 2027 09:00:00 GMT"), Some(0)),
            (Some("-1"), Some("NaN"), None),
        ] {
            assert_eq!(retry_after(millis, after, now), expected.map(Duration::from_millis));
        }
    }
}
