//! Who may ask: a page of the viewer's own, or a program on this machine, that has the token.

use std::fmt;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::routes::{FILES, refusal};
use crate::Hash;

/// Any port will do, since a tunnel may have its own. A site that points its name here is refused.
const HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; \
        img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

/// The secret in the printed address. It is no cookie, which every other local port would be sent too.
#[derive(Clone, Copy)]
pub struct Token(u128);

impl Token {
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// Hashes are compared, so that the time taken says nothing of the token.
    fn is(self, given: &str) -> bool {
        Hash::of(given) == Hash::of(self.to_string())
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

pub async fn guard(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = match objection(token, &request) {
        Some((status, reason)) => refusal(status, reason),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

fn objection(token: Token, request: &Request) -> Option<(StatusCode, &'static str)> {
    let header = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
    let host = header(header::HOST).unwrap_or_default();
    if !host.parse::<Authority>().is_ok_and(|it| HOSTS.contains(&it.host())) {
        return Some((StatusCode::FORBIDDEN, "the viewer answers only to 127.0.0.1 and localhost"));
    }
    if header(header::ORIGIN).is_some_and(|it| it.strip_prefix("http://") != Some(host)) {
        return Some((StatusCode::FORBIDDEN, "the viewer answers only to its own pages"));
    }
    let pairs = request.uri().query().unwrap_or_default().split('&');
    let bearer = header(header::AUTHORIZATION).and_then(|it| it.strip_prefix("Bearer "));
    let mut given = pairs.filter_map(|pair| pair.strip_prefix("token=")).chain(bearer);
    // The front end's files are the same in every svep, and a browser imports them without the token.
    let is_allowed = request.uri().path().starts_with(FILES) || given.any(|it| token.is(it));
    (!is_allowed).then_some((
        StatusCode::UNAUTHORIZED,
        "this needs the token: open the whole address that `svep view` printed",
    ))
}
