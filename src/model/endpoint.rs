//! An HTTP endpoint: where a model's requests go, which key goes with them, and the exchange itself.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url};

use super::config::{Config, EndpointConfig, Provider, Settings, Target, parse_url};
use super::fault::{Class, Fault};
use super::quota::Quota;
use super::secret::Secrets;
use crate::{Error, Result, bail};

/// Reads an environment variable. An empty one is not set.
pub(super) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

const LARGEST_REPLY: usize = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a provider's requests go when the user gives no URL, and with which key.
struct Vendor {
    url: Option<&'static str>,
    url_variable: &'static str,
    key_variables: &'static [&'static str],
}

impl Vendor {
    fn of(provider: Provider) -> Self {
        let (url, url_variable, key_variables): (_, _, &[_]) = match provider {
            Provider::Azure => {
                (None, "AZURE_OPENAI_ENDPOINT", &["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
            }
            Provider::Anthropic => (
                Some("https://api.anthropic.com"),
                "ANTHROPIC_BASE_URL",
                &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            ),
            _ => (Some("https://api.openai.com/v1"), "OPENAI_BASE_URL", &["OPENAI_API_KEY"]),
        };
        Self { url, url_variable, key_variables }
    }
}

/// What makes an endpoint one: models with equal addresses share slots and rate limits.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Address {
    pub provider: Provider,
    pub base: Url,
    pub key_variable: Option<String>,
    needs_key: bool,
}

impl Address {
    /// The address of `target`, with the table under `[endpoints]` that describes it, if any.
    pub fn find(
        target: &Target,
        settings: &Settings,
        config: &Config,
        env: Env,
    ) -> Result<(Self, EndpointConfig)> {
        let provider = target.provider;
        let described = described(target, settings, config)?;
        let named_key = settings.api_key_env.clone().or(described.api_key_env.clone());
        let mut needs_key = named_key.is_some();
        let (url, key_variable) = match target.url.clone().or(described.url.clone()) {
            Some(own) => (own, named_key),
            None => {
                let vendor = Vendor::of(provider);
                let url = match (env(vendor.url_variable), vendor.url) {
                    (Some(url), _) => parse_url(&url).map_err(|e| e.at(vendor.url_variable))?,
                    (None, Some(_)) if target.name.contains('@') => {
                        bail!("what follows `@` in `{}` is not a URL", target.name)
                    }
                    (None, Some(url)) => parse_url(url)?,
                    (None, None) => bail!("`azure` needs an @URL or {}", vendor.url_variable),
                };
                needs_key |= !is_loopback(&url);
                let mut usual = vendor.key_variables.iter();
                let usual = usual.find(|name| env(name).is_some()).or(vendor.key_variables.first());
                (url, named_key.or(usual.map(|name| (*name).to_owned())))
            }
        };
        Ok((Self { provider, base: base_url(provider, url), key_variable, needs_key }, described))
    }
}

fn described(target: &Target, settings: &Settings, config: &Config) -> Result<EndpointConfig> {
    let endpoints = &config.endpoints;
    let base = |url: &Url| base_url(target.provider, url.clone());
    let is_at =
        |url: &Url, endpoint: &EndpointConfig| endpoint.url.as_ref().map(base) == Some(base(url));
    let found = match (&settings.endpoint, &target.url) {
        (Some(name), url) => match endpoints.get(name) {
            None => return Err(Error::unknown("endpoint", name, endpoints.keys())),
            Some(endpoint) if url.as_ref().is_some_and(|url| !is_at(url, endpoint)) => {
                bail!("the model has a URL of its own, and also the endpoint `{name}`")
            }
            Some(endpoint) if endpoint.url.is_none() && name != target.provider.as_ref() => {
                bail!("the endpoint `{name}` does not serve `{}` models", target.provider)
            }
            found => found,
        },
        (None, Some(url)) => endpoints.values().find(|endpoint| is_at(url, endpoint)),
        (None, None) => endpoints.get(target.provider.as_ref()),
    };
    Ok(found.cloned().unwrap_or_default())
}

/// The URL under which the API's paths lie. Users paste anything from the bare host to the full path.
fn base_url(provider: Provider, mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let path = match provider {
        Provider::Anthropic => {
            format!("{}/v1", path.trim_end_matches("/messages").trim_end_matches("/v1"))
        }
        Provider::Azure => {
            let root = path.split_once("/openai").map_or(path, |(root, _)| root);
            format!("{root}/openai{}", if url.query().is_some() { "" } else { "/v1" })
        }
        _ => path.trim_end_matches("/chat/completions").to_owned(),
    };
    url.set_path(&path);
    url
}

/// Whether `url` is on this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || ip.is_ok_and(|ip| ip.to_canonical().is_loopback() || ip.is_unspecified())
}

pub(super) struct Endpoint {
    pub address: Address,
    pub secrets: Secrets,
    /// Whether OpenAI's own models answer here, which take other fields than compatible servers.
    pub is_openai: bool,
    /// The headers of every request, unless the key is missing or unfit.
    headers: Result<HeaderMap>,
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub fn new(address: Address, described: &EndpointConfig, env: Env) -> Self {
        let key = address.key_variable.as_deref().and_then(env);
        let host = address.base.host_str().unwrap_or_default();
        let is_vendor = [".api.openai.com", ".openai.azure.com"]
            .iter()
            .any(|end| format!(".{host}").ends_with(end));
        Self {
            headers: headers(&address, key.as_deref()),
            secrets: key.into_iter().collect(),
            is_openai: is_vendor
                || address.provider == Provider::Azure
                || described.forwards_to_openai,
            address,
            client: OnceLock::new(),
        }
    }

    pub fn check_key(&self) -> Result<()> {
        self.headers.as_ref().map(drop).map_err(Error::clone)
    }

    /// The URL of one of the API's paths.
    pub fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.address.base.clone();
        url.path_segments_mut().expect("it is an HTTP URL").pop_if_empty().extend(segments);
        url
    }

    /// Where the calls to `model` go.
    pub fn chat_url(&self, model: &str) -> Url {
        match (self.address.provider, self.address.base.query()) {
            (Provider::Anthropic, _) => self.url(&["messages"]),
            (Provider::Azure, Some(_)) => self.url(&["deployments", model, "chat", "completions"]),
            _ => self.url(&["chat", "completions"]),
        }
    }

    /// Loading root certificates takes milliseconds, so the client is built for the first request.
    fn client(&self) -> Result<&Client, Fault> {
        let build = || {
            let base = &self.address.base;
            let is_local = is_loopback(base);
            let builder = Client::builder()
                .default_headers(self.headers.clone().map_err(|error| error.to_string())?)
                .redirect(reqwest::redirect::Policy::none())
                // Every try must be in the journal.
                .retry(reqwest::retry::never())
                .referer(false)
                .connect_timeout(CONNECT_TIMEOUT)
                .tls_built_in_root_certs(!is_local || base.scheme() == "https");
            let builder = if is_local { builder.no_proxy() } else { builder };
            builder.build().map_err(|error| causes(&error))
        };
        self.client.get_or_init(build).as_ref().map_err(|why| Fault::new(Class::Access, why))
    }

    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, Fault> {
        Ok(self.client()?.request(method, url))
    }

    /// Posts `body` from a task of its own, so that the caller's thread is woken only once. Gives
    /// the body of a success, the time that it took, and what was said of rate limits.
    pub async fn post(
        self: &Arc<Self>,
        url: Url,
        body: Vec<u8>,
        timeout: Duration,
    ) -> (Result<Bytes, Fault>, Duration, Quota) {
        let endpoint = self.clone();
        let task = tokio::spawn(async move {
            let (started, mut quota) = (Instant::now(), Quota::default());
            let exchange = async {
                let mut request = reqwest::Request::new(Method::POST, url);
                *request.body_mut() = Some(body.into());
                let response = endpoint.client()?.execute(request).await;
                quota = response.as_ref().map_or(quota, |response| Quota::of(response.headers()));
                endpoint.read(endpoint.check(response).await?).await
            };
            let result = tokio::time::timeout(timeout, exchange).await;
            (result.unwrap_or_else(|_| Err(Fault::timeout(timeout))), started.elapsed(), quota)
        });
        let _ends_with_us = Abort(task.abort_handle());
        task.await.unwrap_or_else(|why| {
            (Err(Fault::unanswered(why.to_string())), Duration::ZERO, Quota::default())
        })
    }

    /// Lets only a success through.
    pub async fn check(&self, response: reqwest::Result<Response>) -> Result<Response, Fault> {
        let mut response = response.map_err(|error| self.transport_fault(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let body = self.read(response).await.unwrap_or_default();
        Err(Fault::of_response(status.as_u16(), &headers, &body))
    }

    pub async fn read(&self, mut response: Response) -> Result<Bytes, Fault> {
        let (mut chunks, mut size) = (Vec::with_capacity(1), 0);
        while let Some(chunk) = response.chunk().await.map_err(|e| self.transport_fault(e))? {
            size += chunk.len();
            if size > LARGEST_REPLY {
                return Err(Fault::unanswered("the reply is larger than 64 MiB"));
            }
            chunks.push(chunk);
        }
        Ok(if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() })
    }

    pub fn transport_fault(&self, error: reqwest::Error) -> Fault {
        let is_refused = sources(&error)
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|cause| cause.kind() == std::io::ErrorKind::ConnectionRefused);
        if is_refused {
            Fault::new(Class::Unreachable, "nothing is listening there")
        } else if !error.is_connect() {
            Fault::unanswered(format!("the connection broke: {}", causes(&error)))
        } else {
            Fault::new(Class::Unreachable, format!("cannot connect: {}", causes(&error)))
        }
    }
}

struct Abort(tokio::task::AbortHandle);

impl Drop for Abort {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn sources(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
}

/// The innermost cause, since the outer ones only say that a request failed.
pub(crate) fn causes(error: &reqwest::Error) -> String {
    sources(error).last().map(ToString::to_string).unwrap_or_default()
}

fn headers(address: &Address, key: Option<&str>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let agent = concat!("svep/", env!("CARGO_PKG_VERSION"));
    headers.insert(reqwest::header::USER_AGENT, HeaderValue::from_static(agent));
    if address.provider == Provider::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    let variable = address.key_variable.as_deref().unwrap_or_default();
    let Some(key) = key else {
        if address.needs_key {
            return Err(Error::new(format!(
                "{variable} is not set, and {} needs it",
                address.base
            ))
            .hint("export it, or name another variable with `api_key_env`"));
        }
        return Ok(headers);
    };
    let (name, value) = match (address.provider, variable.ends_with("_TOKEN")) {
        (Provider::Azure, false) => (HeaderName::from_static("api-key"), key.to_owned()),
        (Provider::Anthropic, false) => (HeaderName::from_static("x-api-key"), key.to_owned()),
        _ => (AUTHORIZATION, format!("Bearer {key}")),
    };
    let Ok(mut value) = HeaderValue::try_from(value) else {
        bail!("{variable} holds a line break or another character that no key has");
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(headers)
}
