//! What a response's headers say of a model's rate limits.

use reqwest::header::{HeaderMap, HeaderName};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Allowance {
    pub limit: f64,
    pub remaining: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Quota {
    pub requests: Option<Allowance>,
    pub tokens: Option<Allowance>,
}

const fn names(limit: &'static str, remaining: &'static str) -> [HeaderName; 2] {
    [HeaderName::from_static(limit), HeaderName::from_static(remaining)]
}

static REQUESTS: [[HeaderName; 2]; 2] = [
    names("x-ratelimit-limit-requests", "x-ratelimit-remaining-requests"),
    names("anthropic-ratelimit-requests-limit", "anthropic-ratelimit-requests-remaining"),
];
static TOKENS: [[HeaderName; 2]; 2] = [
    names("x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens"),
    names("anthropic-ratelimit-tokens-limit", "anthropic-ratelimit-tokens-remaining"),
];

impl Quota {
    pub fn of(headers: &HeaderMap) -> Self {
        let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok().map(|n| n as f64);
        let allowance = |[limit, remaining]: &'static [HeaderName; 2]| {
            let limit = number(limit).filter(|limit| *limit > 0.0)?;
            Some(Allowance { limit, remaining: number(remaining)? })
        };
        Self {
            requests: REQUESTS.iter().find_map(allowance),
            tokens: TOKENS.iter().find_map(allowance),
        }
    }
}
