//! How one model is spoken to at its endpoint.

use std::sync::Arc;

use reqwest::Url;

use super::config::{EndpointConfig, OpenaiApi, Provider, Settings, Target};
use super::endpoint::Endpoint;
use super::wire::{Api, Caching, gpt_version};
use crate::{Error, Result, Tokens};

/// Above this output limit a reply may take over ten minutes, and Anthropic wants it streamed.
pub(super) const LONG_REPLY: Tokens = Tokens(21_333);
/// Responses takes no lower output limit.
const SHORTEST_RESPONSE: Tokens = Tokens(16);
/// Fields of `extra_body` that only Chat Completions has.
const CHAT_FIELDS: &[&str] = &[
    "audio",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "modalities",
    "prediction",
    "presence_penalty",
    "seed",
    "stop",
    "verbosity",
    "web_search_options",
];

pub(super) struct Http {
    pub endpoint: Arc<Endpoint>,
    pub url: Url,
    pub api: Api,
    /// The model's name, as the API wants it.
    pub model: String,
    pub caching: Caching,
    pub streams: bool,
}

impl Http {
    pub fn new(
        endpoint: Arc<Endpoint>,
        target: &Target,
        settings: &Settings,
        described: &EndpointConfig,
        is_batch: bool,
    ) -> Result<Self> {
        let api = api(&endpoint, target, settings, described)?;
        let is_long = api == Api::Anthropic && settings.max_output_tokens > Some(LONG_REPLY);
        let can_stream = !is_batch && api != Api::Embeddings;
        let streams = can_stream && settings.stream.or(described.stream).unwrap_or(is_long);
        let name = &*target.name;
        let url = |before: &[&str]| {
            endpoint.url(&before.iter().copied().chain(api.path().split('/')).collect::<Vec<_>>())
        };
        let url = match (target.provider, api) {
            (Provider::Vertex, Api::Anthropic) => {
                let action = if streams { "streamRawPredict" } else { "rawPredict" };
                endpoint.url(&["publishers", "anthropic", "models", &format!("{name}:{action}")])
            }
            (Provider::Vertex, _) => url(&["endpoints", "openapi"]),
            (Provider::Azure, Api::Chat | Api::Embeddings) if is_dated(&endpoint) => {
                url(&["deployments", name])
            }
            _ => url(&[]),
        };
        let lacks_publisher = target.provider == Provider::Vertex && !name.contains('/');
        Ok(Self {
            model: if lacks_publisher { format!("google/{name}") } else { name.to_owned() },
            caching: caching(api, &endpoint, settings.stands_for.as_deref().unwrap_or(name)),
            endpoint,
            url,
            api,
            streams,
        })
    }
}

/// Whether it is Azure's older API, whose URLs have an `api-version`.
fn is_dated(endpoint: &Endpoint) -> bool {
    endpoint.address.base.query().is_some()
}

fn api(
    endpoint: &Endpoint,
    target: &Target,
    settings: &Settings,
    described: &EndpointConfig,
) -> Result<Api> {
    if target.takes_messages() {
        let given = [
            ("api", settings.api.is_some()),
            ("logprobs", settings.logprobs == Some(true)),
            ("embedder", settings.embeds),
        ];
        return match given.into_iter().find(|(_, is_given)| *is_given) {
            Some((key, _)) => Err(Error::new(format!("`{key}` does not go with Anthropic's API"))
                .hint(format!("give it to a model that has it: --set VARIANT.{key}=..."))),
            None => Ok(Api::Anthropic),
        };
    }
    let mut extra = settings.extra_body.iter().flat_map(|extra| extra.keys());
    let needs_chat = settings.max_output_tokens.is_some_and(|limit| limit < SHORTEST_RESPONSE)
        || extra.any(|field| CHAT_FIELDS.contains(&field.as_str()));
    let is_vendor = endpoint.address.is_openai && !described.forwards_to_openai;
    Ok(match settings.api.or(described.api) {
        _ if settings.embeds => Api::Embeddings,
        Some(OpenaiApi::Responses) => Api::Responses,
        None if is_vendor && !needs_chat && !is_dated(endpoint) => Api::Responses,
        Some(OpenaiApi::Chat) | None => Api::Chat,
    })
}

/// A model that does not know a mark refuses the request. OpenRouter names a model by its maker.
fn caching(api: Api, endpoint: &Endpoint, name: &str) -> Caching {
    let reaches_openai =
        endpoint.address.is_openai || api == Api::Responses || name.starts_with("openai/");
    match api {
        Api::Anthropic => Caching::Control,
        Api::Chat if name.trim_start_matches('~').starts_with("anthropic/") => Caching::Control,
        _ if reaches_openai && gpt_version(name) >= Some((5, 6)) => Caching::Breakpoints,
        _ => Caching::Unmarked,
    }
}
