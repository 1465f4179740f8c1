//! A model's settings, and how those of the run, a variant and a phase lie over each other.

use std::{str::FromStr, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Headers, Target};
use crate::{Error, Result, Tokens, bail};

/// The keys of `--set` that belong to a model and not to the pipeline. Each can be given for one
/// phase or role as `KEY.PHASE`, and so can `model`.
pub const SETTINGS: &[&str] = &[
    "temperature",
    "max_output_tokens",
    "effort",
    "structured_output",
    "extra_body",
    "logprobs",
    "api",
    "stream",
    "headers",
    "timeout",
    "tries",
    "patience",
    "endpoint",
    "api_key_env",
    "context_window",
    "stands_for",
    "body",
    "answer_path",
    "version",
];

/// The parts of a request's body that svep writes itself.
const OWN_FIELDS: &[&str] = &[
    "model",
    "messages",
    "input",
    "system",
    "tools",
    "stream",
    "n",
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "reasoning_effort",
    "response_format",
    "output_config",
];

/// Which of OpenAI's two APIs a model is called through.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum OpenaiApi {
    Chat,
    Responses,
}

/// What one level sets. `None` leaves the choice to the level below.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub model: Option<Target>,
    /// The phase or role for which `model` was chosen.
    pub model_slot: Option<String>,
    /// Whether the model makes embeddings.
    pub embeds: bool,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<Tokens>,
    pub effort: Option<String>,
    pub structured_output: Option<bool>,
    pub extra_body: Option<Map<String, Value>>,
    pub logprobs: Option<bool>,
    pub api: Option<OpenaiApi>,
    pub stream: Option<bool>,
    pub headers: Option<Headers>,
    pub timeout: Option<Duration>,
    pub tries: Option<u32>,
    pub patience: Option<Duration>,
    pub endpoint: Option<String>,
    pub api_key_env: Option<String>,
    pub context_window: Option<Tokens>,
    pub stands_for: Option<String>,
    pub body: Option<String>,
    pub answer_path: Option<String>,
    pub version: Option<String>,
}

impl Settings {
    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        let word = || parse(key, text, "a name", |word: &String| !word.is_empty());
        let count = || parse(key, text, "a whole number above 0", |count: &u32| *count > 0);
        let flag = || parse(key, text, "true or false", |_: &bool| true);
        match key {
            "model" => self.model = Some(text.parse()?),
            "temperature" => {
                let valid = |value: &f64| (0.0..=2.0).contains(value);
                self.temperature = Some(parse(key, text, "a number from 0 to 2", valid)?);
            }
            "max_output_tokens" => self.max_output_tokens = Some(Tokens(count()?.into())),
            "effort" => self.effort = Some(word()?),
            "structured_output" => self.structured_output = Some(flag()?),
            "logprobs" => self.logprobs = Some(flag()?),
            "api" => self.api = Some(parse(key, text, "`chat` or `responses`", |_| true)?),
            "stream" => self.stream = Some(flag()?),
            "headers" => self.headers = Some(text.parse()?),
            "extra_body" => self.extra_body = Some(extra_body(text)?),
            "timeout" => {
                let valid = |seconds: &f64| *seconds > 0.0 && *seconds <= 86_400.0;
                let seconds = parse(key, text, "a number of seconds, up to a day", valid)?;
                self.timeout = Some(Duration::from_secs_f64(seconds));
            }
            "tries" => self.tries = Some(count()?),
            "patience" => {
                let valid = |seconds: &f64| (0.0..=604_800.0).contains(seconds);
                let seconds = parse(key, text, "a number of seconds, up to a week", valid)?;
                self.patience = Some(Duration::from_secs_f64(seconds));
            }
            "endpoint" => self.endpoint = Some(word()?),
            "api_key_env" => self.api_key_env = Some(variable_name(text)?),
            "context_window" => self.context_window = Some(Tokens(count()?.into())),
            "body" => {
                let file =
                    text.strip_prefix('@').map(|file| crate::table::read::text(file.as_ref()));
                self.body = Some(file.transpose()?.unwrap_or_else(|| text.to_owned()));
            }
            "answer_path" => self.answer_path = Some(word()?),
            "version" => self.version = Some(word()?),
            "stands_for" => self.stands_for = Some(word()?),
            _ => return Err(Error::unknown("setting", key, SETTINGS.iter().chain(&["model"]))),
        }
        Ok(())
    }

    /// Removes the model, with all that describes it or says where it lives.
    pub fn forget_model(&mut self) {
        (self.model, self.stands_for, self.context_window) = (None, None, None);
        self.forget_place();
    }

    fn forget_place(&mut self) {
        (self.endpoint, self.api_key_env, self.extra_body) = (None, None, None);
        (self.api, self.headers) = (None, None);
    }

    /// The variables that it names as holding a key or a header.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let of_headers = self.headers.iter().flat_map(Headers::variables);
        self.api_key_env.as_deref().into_iter().chain(of_headers)
    }

    /// These settings with `top` laid over them. Where `top` changes the model, what described the
    /// old one is left behind, and so is its key unless the new one lives in the same place.
    pub fn under(mut self, top: &Self) -> Self {
        if let (Some(old), Some(new)) = (&self.model, &top.model) {
            (self.stands_for, self.context_window) = (None, None);
            if (old.provider, &old.url) != (new.provider, &new.url) {
                self.forget_place();
            }
        }
        if self.model.is_some() && top.endpoint.is_some() && top.endpoint != self.endpoint {
            (self.api_key_env, self.headers) = (None, None);
        }
        let top = top.clone();
        Self {
            model: top.model.or(self.model),
            model_slot: top.model_slot.or(self.model_slot),
            embeds: top.embeds,
            temperature: top.temperature.or(self.temperature),
            max_output_tokens: top.max_output_tokens.or(self.max_output_tokens),
            effort: top.effort.or(self.effort),
            structured_output: top.structured_output.or(self.structured_output),
            extra_body: top.extra_body.or(self.extra_body),
            logprobs: top.logprobs.or(self.logprobs),
            api: top.api.or(self.api),
            stream: top.stream.or(self.stream),
            headers: top.headers.or(self.headers),
            timeout: top.timeout.or(self.timeout),
            tries: top.tries.or(self.tries),
            patience: top.patience.or(self.patience),
            endpoint: top.endpoint.or(self.endpoint),
            api_key_env: top.api_key_env.or(self.api_key_env),
            context_window: top.context_window.or(self.context_window),
            stands_for: top.stands_for.or(self.stands_for),
            body: top.body.or(self.body),
            answer_path: top.answer_path.or(self.answer_path),
            version: top.version.or(self.version),
        }
    }
}

fn parse<T: FromStr>(key: &str, text: &str, wanted: &str, valid: fn(&T) -> bool) -> Result<T> {
    let value = text.trim().parse().ok().filter(valid);
    value.ok_or_else(|| Error::new(format!("`{key}` must be {wanted}, not `{text}`")))
}

fn extra_body(text: &str) -> Result<Map<String, Value>> {
    let fields: Map<String, Value> = serde_json::from_str(text)
        .map_err(|why| Error::new(format!("`extra_body` must be a JSON object: {why}")))?;
    if let Some(own) = fields.keys().find(|field| OWN_FIELDS.contains(&field.as_str())) {
        bail!("`extra_body` cannot set `{own}`, which svep decides from its own settings");
    }
    Ok(fields)
}

/// Capitals only, so that a key pasted here by mistake is refused and never repeated.
pub(super) fn is_variable(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    !text.is_empty() && text.chars().all(allowed)
}

pub(super) fn variable_name(text: &str) -> Result<String> {
    if !is_variable(text) {
        bail!("`api_key_env` takes the name of an environment variable, in capitals, not a key");
    }
    Ok(text.to_owned())
}
