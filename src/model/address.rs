//! Where a model's requests go, and which key and headers go with them.

use std::net::IpAddr;

use reqwest::Url;
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT,
};

use super::config::{Config, EndpointConfig, Headers, OpenaiApi, Provider, Settings, Target};
use super::google::Google;
use super::preset::{GOOGLE_CREDENTIALS, in_project};
use super::secret::Secrets;
use super::wire::gpt_version;
use crate::{Error, Result, bail};

/// Reads an environment variable. An empty one is not set.
pub(super) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What makes an endpoint one: models with equal addresses share slots and rate limits.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Address {
    pub provider: Provider,
    pub base: Url,
    pub key_variable: Option<String>,
    /// Whether OpenAI's own models answer here, which take other fields than compatible servers.
    pub is_openai: bool,
    needs_key: bool,
    headers: Headers,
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
        let mut described = described(target, settings, config)?;
        let named_key = settings.api_key_env.clone().or(described.api_key_env.clone());
        let mut needs_key = named_key.is_some();
        let (url, key_variable) = match target.url.clone().or(described.url.clone()) {
            Some(own) => (own, named_key),
            None => {
                let (url, usual) = (target.usual_url(env)?, target.key_variables());
                needs_key |= !is_loopback(&url);
                let usual = usual.iter().find(|name| env(name).is_some()).or(usual.first());
                (url, named_key.or(usual.map(|name| (*name).to_owned())))
            }
        };
        described.api = described.api.or(pasted_api(&url));
        let base = target.base_url(url);
        let base = if provider == Provider::Vertex { in_project(base, env)? } else { base };
        let host = format!(".{}", base.host_str().unwrap_or_default());
        let is_openai =
            [".api.openai.com", ".openai.azure.com"].iter().any(|end| host.ends_with(end))
                || provider == Provider::Azure
                || provider == Provider::Bedrock && gpt_version(&target.name).is_some()
                || described.forwards_to_openai;
        let mut headers = described.headers.clone();
        headers.0.extend(settings.headers.iter().flat_map(|own| own.0.clone()));
        Ok((Self { provider, base, key_variable, is_openai, needs_key, headers }, described))
    }

    /// The variables whose values are sent here.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.key_variable.as_deref().into_iter().chain(self.headers.variables())
    }

    /// What its requests carry that must never be stored.
    pub fn secrets(&self, env: Env) -> Secrets {
        let values = self.variables().filter(|name| *name != GOOGLE_CREDENTIALS).filter_map(env);
        // A server may echo a token without the word that stood before it.
        let with_token = |value: String| {
            let token = value.rsplit_once(' ').map(|(_, token)| token.to_owned());
            [value].into_iter().chain(token)
        };
        values.flat_map(with_token).collect()
    }

    /// The source of its tokens, if it takes Google's. Only Vertex itself has them looked for.
    pub fn google(&self, env: Env) -> Option<Google> {
        self.key_variable.as_deref().filter(|name| *name == GOOGLE_CREDENTIALS)?;
        let is_vertex = self.base.host_str().is_some_and(|host| host.ends_with(".googleapis.com"));
        let file = env(GOOGLE_CREDENTIALS);
        (file.is_some() || is_vertex).then(|| Google::new(file))
    }

    /// The headers of every request.
    pub fn header_map(&self, env: Env) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let agent = concat!("svep/", env!("CARGO_PKG_VERSION"));
        headers.insert(USER_AGENT, HeaderValue::from_static(agent));
        let is_claude =
            self.provider == Provider::Bedrock && self.base.path().ends_with("/anthropic/v1");
        if self.provider == Provider::Anthropic || is_claude {
            // The later version takes no `temperature`.
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let missing =
            |variable| Error::new(format!("{variable} is not set, and {} needs it", self.base));
        let variable = self.key_variable.as_deref().filter(|_| self.google(env).is_none());
        match variable.map(|variable| (variable, env(variable))) {
            Some((variable, Some(key))) => {
                let (name, value) = match (self.provider, variable.ends_with("_TOKEN")) {
                    (Provider::Azure, false) => (HeaderName::from_static("api-key"), key),
                    (Provider::Anthropic, false) => (HeaderName::from_static("x-api-key"), key),
                    _ => (AUTHORIZATION, format!("Bearer {key}")),
                };
                headers.insert(name, sensitive(value, variable)?);
            }
            Some((variable, None)) if self.needs_key => {
                return Err(missing(variable)
                    .hint("export it, or name another variable with `api_key_env`"));
            }
            _ => {}
        }
        for (name, variable) in &self.headers.0 {
            let value = env(variable).ok_or_else(|| {
                missing(variable).hint(format!("export it with the value of the header `{name}`"))
            })?;
            headers.insert(name, sensitive(value, variable)?);
        }
        Ok(headers)
    }
}

fn sensitive(value: String, variable: &str) -> Result<HeaderValue> {
    let Ok(mut value) = HeaderValue::try_from(value) else {
        bail!("{variable} holds a line break or another character that no key has");
    };
    value.set_sensitive(true);
    Ok(value)
}

/// The API that a URL names by its whole path.
fn pasted_api(url: &Url) -> Option<OpenaiApi> {
    match url.path().trim_end_matches('/') {
        path if path.ends_with("/chat/completions") => Some(OpenaiApi::Chat),
        path => path.ends_with("/responses").then_some(OpenaiApi::Responses),
    }
}

fn described(target: &Target, settings: &Settings, config: &Config) -> Result<EndpointConfig> {
    let endpoints = &config.endpoints;
    let base = |url: &Url| target.base_url(url.clone());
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

/// Whether `url` is on this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || ip.is_ok_and(|ip| ip.to_canonical().is_loopback() || ip.is_unspecified())
}
