//! Asana's REST API: the token, pages, rate limits and retries.

use std::collections::HashSet;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::{Secrets, causes, is_loopback, retry_after};
use crate::{Error, Result};

const TOKEN: &str = "ASANA_ACCESS_TOKEN";
const BASE_URL: &str = "ASANA_BASE_URL";
const ASANA: &str = "https://app.asana.com/api/1.0";
/// The largest page that Asana gives.
const PAGE: &str = "100";
const RETRIES: usize = 5;
const FIRST_WAIT: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(60);
const USUAL_WAIT: Duration = Duration::from_secs(30);
/// Asana's quotas are per minute, so a much longer wait is not one of them.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const MOST_BYTES: usize = 64 << 20;

/// Why a request gave nothing.
#[derive(Debug)]
pub enum Fault {
    /// Asana will not do this for this task. Others may be fine.
    Task(Error),
    /// Nothing was done, and no other request would fare better.
    Board(Error),
    /// No answer says whether it was done.
    Unknown(Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Task(error) | Fault::Board(error) | Fault::Unknown(error)) = fault;
        error
    }
}

/// A connection to Asana. Its methods block.
pub struct Client {
    base: Url,
    secrets: Secrets,
    http: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
    next_page: Option<NextPage>,
}

/// Its `uri` is not followed, so the token goes to the base URL alone.
#[derive(Deserialize)]
struct NextPage {
    offset: String,
}

impl Client {
    /// The client that the environment describes.
    pub fn from_environment() -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let base = base_url(variable(BASE_URL).as_deref().unwrap_or(ASANA))?;
        let token = variable(TOKEN).map(|token| token.trim().to_owned()).ok_or_else(|| {
            Error::new(format!("{TOKEN} is not set"))
                .hint("set it to a personal access token from Asana's developer console")
        })?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::new(format!("{TOKEN} holds characters that no token has")))?;
        bearer.set_sensitive(true);
        let builder = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .tls_built_in_root_certs(base.scheme() == "https")
            .timeout(TIMEOUT);
        let builder = if is_loopback(&base) { builder.no_proxy() } else { builder };
        let http = builder.build().map_err(|error| Error::new(causes(&error)))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { base, secrets: Secrets::from_iter([token]), http, runtime })
    }

    /// One object, with these comma-separated fields.
    pub fn get<T: DeserializeOwned>(&self, path: &[&str], fields: &str) -> Result<T, Fault> {
        Ok(self.request(Method::GET, self.url(path, &[("opt_fields", fields)]), None)?.data)
    }

    /// Every object of a list, page by page.
    pub fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, Fault> {
        let first = self.url(path, &[query, &[("limit", PAGE)]].concat());
        let (mut all, mut offsets, mut url) = (Vec::new(), HashSet::new(), first.clone());
        loop {
            let page: Envelope<Vec<T>> = self.request(Method::GET, url, None)?;
            all.extend(page.data);
            let Some(NextPage { offset }) = page.next_page else { return Ok(all) };
            url = first.clone();
            url.query_pairs_mut().append_pair("offset", &offset);
            if !offsets.insert(offset) {
                return Err(Fault::Board(Error::new("Asana gave the same page twice")));
            }
        }
    }

    /// Changes something. It is sent again only when it is certain that it was not done.
    pub fn write(&self, method: Method, path: &[&str], data: &Value) -> Result<(), Fault> {
        let body = json!({ "data": data }).to_string();
        self.request::<serde::de::IgnoredAny>(method, self.url(path, &[]), Some(&body)).map(drop)
    }

    fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Option<&str>,
    ) -> Result<Envelope<T>, Fault> {
        let once = || async {
            let mut request = self.http.request(method.clone(), url.clone());
            if let Some(body) = body {
                request = request.header(CONTENT_TYPE, "application/json").body(body.to_owned());
            }
            let response = request.send().await.map_err(|error| (self.unanswered(error), None))?;
            let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            let wait = (response.status() == StatusCode::TOO_MANY_REQUESTS)
                .then(|| retry_after(None, asked, chrono::Utc::now()).unwrap_or(USUAL_WAIT));
            self.read(response).await.map_err(|fault| (fault, wait))
        };
        let may_pass = |fault: &Fault| body.is_none() && matches!(fault, Fault::Unknown(_));
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(RETRIES);
        let tries = once
            .retry(backoff)
            .when(|(fault, asked): &(Fault, Option<Duration>)| {
                asked.map_or(may_pass(fault), |wait| wait <= LONGEST_WAIT)
            })
            .adjust(|(_, asked), usual| usual.map(|usual| asked.unwrap_or(usual)));
        self.runtime.block_on(tries).map_err(|(fault, _)| fault)
    }

    async fn read<T: DeserializeOwned>(&self, mut response: Response) -> Result<T, Fault> {
        let (status, mut bytes) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unanswered(error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MOST_BYTES {
                return Err(Fault::Unknown(
                    self.error("Asana's answer is past the limit of 64 MiB"),
                ));
            }
        }
        // What is read here ends up in the journal and in prompts.
        let body = &mut String::from_utf8_lossy(&bytes).into_owned();
        self.secrets.clean_text(body);
        if status.is_success() {
            let unreadable = |error| self.error(&format!("Asana's answer is unreadable: {error}"));
            return serde_json::from_str(body).map_err(|error| Fault::Unknown(unreadable(error)));
        }
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let said = body["errors"][0]["message"].as_str().unwrap_or("no reason given");
        let error = self.error(&format!("Asana answered {status}: {said}"));
        Err(match status.as_u16() {
            401 => Fault::Board(error.hint(format!("check {TOKEN}"))),
            300..=399 => Fault::Board(error.hint(format!("check {BASE_URL}"))),
            429 => Fault::Board(error.hint("try again later")),
            408 | 500.. => Fault::Unknown(error),
            _ => Fault::Task(error),
        })
    }

    fn unanswered(&self, error: reqwest::Error) -> Fault {
        let fault = if error.is_connect() { Fault::Board } else { Fault::Unknown };
        let causes = causes(&error.without_url());
        fault(self.error(&format!("no answer from {}: {causes}", self.base)))
    }

    fn error(&self, message: &str) -> Error {
        Error::new(self.secrets.clean_error(message))
    }
}

/// The value is never shown, as it may hold a password.
fn base_url(text: &str) -> Result<Url> {
    let refuse =
        |why: &str| Error::new(format!("{BASE_URL} {why}")).hint(format!("the default is {ASANA}"));
    let url = Url::parse(text.trim()).map_err(|_| refuse("is not a URL"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(refuse("must have no credentials and no query"));
    }
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err(refuse("must use https, unless it is on this machine")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_travels_in_the_clear_on_this_machine_only() {
        assert!(base_url(ASANA).is_ok() && base_url("http://127.0.0.1:1/api").is_ok());
        for refused in ["http://asana.example", "https://me:secret@asana.example", "mailto:secret"]
        {
            assert!(!base_url(refused).unwrap_err().to_string().contains("secret"));
        }
    }
}
