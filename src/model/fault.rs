//! Why a request got no answer, and what follows from that.

use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::time::Duration;

use chrono::{DateTime, Utc};
use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Model, Outcome, Reply, Reservation, Route};
use crate::Tokens;
use crate::table::text_of;

/// What is done about a fault.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Try again.
    Passing,
    /// The server cannot cope: try again, with fewer at once.
    Overload,
    /// A limit on calls at once: the same, and it uses up no try.
    Crowded,
    /// A rate limit: try again more slowly. It uses up no try.
    Limited,
    /// No connection was made.
    Unreachable,
    /// It may pass, but the server asks for no retry.
    Unretried,
    /// This request is invalid, unless all are: then it is the configuration.
    Invalid,
    /// This request is too long.
    TooLong,
    /// A content filter turned this request away.
    Filtered,
    /// Something on the way, such as a firewall, turned this request away, unless it does so with all.
    Forbidden,
    /// The API does not let our key use this model.
    Denied,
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

const SPENT_CODES: &[&str] = &[
    "insufficient_quota",
    "billing_",
    "spend_limit",
    "usage_limit",
    "budget_exceeded",
    "account_deactivated",
];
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
const CROWDED_WORDS: &[&str] = &["concurren", "parallel", "simultaneous"];
const FILTER_CODES: &[&str] =
    &["content_filter", "content_policy", "invalid_prompt", "cyber_policy", "bio_policy"];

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
            (Some("false"), class) if class.may_pass() => Class::Unretried,
            (
                Some("true"),
                Class::Invalid | Class::Model | Class::Access | Class::Forbidden | Class::Denied,
            ) => Class::Passing,
            (_, class) => class,
        };
        let stated = retry_after(header("retry-after-ms"), header("retry-after"), Utc::now());
        fault.wait = stated.or(fault.wait);
        fault
    }

    /// An error object, bare or wrapped. Inside a success or a batch it has no status but its own.
    pub fn of_error(status: Option<u16>, mut error: &Value) -> Self {
        while let Some(inner) = error.get("error").or(error.get(0)).filter(|e| !e.is_null()) {
            error = inner;
        }
        let message = text_of(error.get("message").or(error.get("detail")).unwrap_or(error));
        let codes = [&error["code"], &error["type"], &error["details"]["error_code"]];
        let codes = itertools::join(codes.into_iter().filter_map(Value::as_str), " ");
        // An error inside a success came after the request was taken, and one from a gateway may have.
        let maybe_billed =
            status.is_none_or(|status| matches!(status, 408 | 499 | 502 | 504 | 520 | 524));
        let status = status.unwrap_or_else(|| implied_status(&error["code"], &codes));
        let class = classify(status, &codes.to_lowercase(), &message.to_lowercase());
        let message = match status {
            300..400 => "a redirect, which is not followed; give the final URL",
            _ => &message,
        };
        let label = format!("HTTP {status} {codes}");
        Self {
            wait: class.may_pass().then(|| wait_in(error)).flatten(),
            maybe_billed: maybe_billed && class == Class::Passing,
            ..Self::new(class, format!("{}: {message}", label.trim_end()))
        }
    }

    /// Whether it has this status, and no code of an API's own.
    pub fn is_bare(&self, status: u16) -> bool {
        self.message.starts_with(&format!("HTTP {status}:"))
    }

    /// Whether it is a rejection that a wrong setting or a blocked account would give to every request.
    pub fn may_be_general(&self, prompt: Tokens, output_limit: Tokens) -> bool {
        matches!(self.class, Class::Invalid | Class::Forbidden)
            || self.class == Class::TooLong && prompt.0 < 2 * output_limit.0
    }

    /// Whether it is more likely to be so than to be about its own request.
    pub fn is_likely_general(&self, prompt: Tokens, output_limit: Tokens) -> bool {
        let names_limit = || self.message.contains(&output_limit.0.to_string());
        self.class == Class::Forbidden
            || self.class == Class::TooLong && prompt < output_limit && names_limit()
    }

    /// The record of a try that ended in this fault.
    pub fn reply(&self, model: &Model, route: Route, reserved: &Reservation) -> Reply {
        let outcome = match self.class {
            Class::Invalid | Class::TooLong => Outcome::Rejected,
            Class::Filtered => Outcome::Refused,
            _ => Outcome::Error,
        };
        let mut reply =
            Reply { route, ..Reply::failure(outcome, model.clean_error(&self.message)) };
        if let Some(billed) = &self.billed {
            (reply.usage, reply.invoice) = (billed.usage, billed.invoice.clone());
            model.clean_reply(&mut reply);
            model.price(&mut reply);
        }
        reply.notes.assumed =
            (self.maybe_billed && reply.usage.total().is_none()).then_some(*reserved);
        reply
    }
}

impl Class {
    /// Whether the same request may well be answered later.
    pub fn may_pass(self) -> bool {
        matches!(
            self,
            Self::Passing | Self::Overload | Self::Crowded | Self::Limited | Self::Unreachable
        )
    }
}

/// The wait that an error object asks for, in a field or in words: `"retryDelay": "56s"`, `try again in 1m3.5s`.
fn wait_in(error: &Value) -> Option<Duration> {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        let field = r#"retry_?(?:delay|after)(?:_?seconds)?"\s*:\s*"?"#;
        let words = r"(?:try again|retry) (?:in|after) ";
        let time = r"(?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?) ?(ms|mil|m|h)?";
        Regex::new(&format!("(?i)(?:{field}|{words}){time}")).expect("the pattern is valid")
    });
    let text = error.to_string();
    let found = WAIT.captures(&text)?;
    let number = |group| found.get(group).and_then(|n| n.as_str().parse().ok()).unwrap_or(0.0);
    let unit = match &*found.get(4).map_or("", |unit| unit.as_str()).to_lowercase() {
        "ms" | "mil" => 0.001,
        "m" => 60.0,
        "h" => 3600.0,
        _ => 1.0,
    };
    Duration::try_from_secs_f64(3600.0 * number(1) + 60.0 * number(2) + unit * number(3)).ok()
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
        403 if coded(&["permission"]) || says(&["access to model"]) => Class::Denied,
        403 => Class::Forbidden,
        401 => Class::Access,
        404 => Class::Model,
        413 => Class::TooLong,
        429 if says(CROWDED_WORDS) => Class::Crowded,
        429 => Class::Limited,
        503 | 529 => Class::Overload,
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

/// A message without its numbers and ids, so that two rejections for one cause are equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Wording(u64);

impl Wording {
    pub fn of(message: &str) -> Self {
        let words =
            message.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        Self(foldhash::fast::FixedState::default().hash_one(words.collect::<Vec<_>>()))
    }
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

    #[test]
    fn a_wait_is_also_read_from_the_body() {
        for (error, expected) in [
            (r#"{"details": [{"retryDelay": "56s"}]}"#, Some(56_000)),
            (r#"{"retry_after": 2.5}"#, Some(2500)),
            (r#"{"message": "Limit 3. Please try again in 120ms."}"#, Some(120)),
            (r#"{"message": "Please try again in 1m3.5s."}"#, Some(63_500)),
            (r#"{"message": "Please retry after 6 seconds."}"#, Some(6000)),
            (r#"{"message": "Try again in 2 minutes"}"#, Some(120_000)),
            (r#"{"message": "Limit 30 per minute. Try again later"}"#, None),
        ] {
            let fault = Fault::of_response(429, &HeaderMap::new(), error.as_bytes());
            assert_eq!(fault.wait, expected.map(Duration::from_millis), "{error}");
        }
    }
}
