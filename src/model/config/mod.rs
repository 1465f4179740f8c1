//! What the user says about models, in `--variant`, `--set` and `--config`. Nothing here looks at
//! the environment or the pipeline; [`Models::resolve`](super::Models::resolve) does that.

mod file;
mod headers;
mod settings;
mod target;

use std::num::{NonZeroU64, NonZeroUsize};

use indexmap::IndexMap;
use reqwest::Url;
use serde::Deserialize;

pub(super) use headers::Headers;
pub use settings::SETTINGS;
pub(super) use settings::{OpenaiApi, Settings};
pub use target::{Provider, VariantSpec};
pub(super) use target::{Target, parse_url};

use super::CustomProvider;
use super::catalogue::Catalogue;
use super::price::UserPrices;
use crate::{Error, Result, VariantName, bail};

/// The setting that names a model for embeddings, and the role that its calls have.
pub const EMBEDDER: &str = "embedder";

/// The variants of a run with their settings, the endpoints, and the user's prices.
#[derive(Debug, Clone, Default)]
pub struct Config {
    run: Scope,
    variants: IndexMap<VariantName, Scope>,
    from_flags: Vec<VariantName>,
    /// The one that takes nothing from the settings of the whole run.
    apart: Option<VariantName>,
    pub(super) endpoints: IndexMap<String, EndpointConfig>,
    pub(super) prices: UserPrices,
    /// The providers that a variant can name besides svep's own.
    pub custom: Vec<&'static CustomProvider>,
    pub(super) catalogue: Catalogue,
}

/// What is set for the whole run, or for one variant.
#[derive(Debug, Clone, Default)]
struct Scope {
    settings: Settings,
    slots: IndexMap<String, Settings>,
    params: toml::Table,
}

/// A table under `[endpoints]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EndpointConfig {
    #[serde(deserialize_with = "file::url")]
    pub url: Option<Url>,
    #[serde(deserialize_with = "file::variable")]
    pub api_key_env: Option<String>,
    pub concurrency: Option<NonZeroUsize>,
    pub requests_per_minute: Option<NonZeroU64>,
    pub tokens_per_minute: Option<NonZeroU64>,
    pub forwards_to_openai: bool,
    pub api: Option<OpenaiApi>,
    pub stream: Option<bool>,
    pub headers: Headers,
}

impl Config {
    /// Adds a variant after those of the file, or gives one of those another model.
    pub fn add_variant(&mut self, spec: VariantSpec) -> Result<()> {
        if self.from_flags.contains(&spec.name) {
            bail!("two variants are named `{}`", spec.name);
        }
        self.from_flags.push(spec.name.clone());
        let settings = &mut self.variants.entry(spec.name).or_default().settings;
        let top = Settings { model: Some(spec.target), ..Settings::default() };
        *settings = std::mem::take(settings).under(&top);
        Ok(())
    }

    /// Adds a model that has only the settings that are given for it by name, as a judge must.
    pub fn add_apart(&mut self, spec: VariantSpec) -> Result<()> {
        if self.variants.contains_key(&spec.name) {
            bail!("a variant that is judged cannot be named `{}`", spec.name);
        }
        self.apart = Some(spec.name.clone());
        self.add_variant(spec)
    }

    /// Whether a model was added with [`Self::add_apart`].
    pub fn is_apart(&self, variant: &VariantName) -> bool {
        self.apart.as_ref() == Some(variant)
    }

    /// What is set for the whole run, as far as it holds for `variant`.
    fn run_scope(&self, variant: &VariantName) -> &Scope {
        static NONE: std::sync::LazyLock<Scope> = std::sync::LazyLock::new(Scope::default);
        if self.is_apart(variant) { &NONE } else { &self.run }
    }

    /// Keeps only these variants, each a copy of the one that stands beside its name.
    pub fn replace_variants<'a>(
        &mut self,
        copies: impl Iterator<Item = (&'a VariantName, &'a VariantName)>,
    ) {
        self.variants =
            copies.map(|(name, origin)| (name.clone(), self.variants[origin].clone())).collect();
    }

    /// The variants in order. The first is the baseline.
    pub fn variants(&self) -> Vec<VariantName> {
        self.variants.keys().cloned().collect()
    }

    /// The pipeline parameters that the file sets for one variant, or for the whole run.
    pub fn params(&self, variant: Option<&VariantName>) -> &toml::Table {
        static NONE: std::sync::LazyLock<toml::Table> = std::sync::LazyLock::new(toml::Table::new);
        match variant {
            Some(name) => self.variants.get(name).map_or(&NONE, |scope| &scope.params),
            None => &self.run.params,
        }
    }

    /// Whether any variant has a model for embeddings.
    pub fn has_embedder(&self) -> bool {
        self.variants.keys().any(|variant| self.embedder(variant).is_some())
    }

    /// Whether any model is asked for log probabilities.
    pub fn has_logprobs(&self) -> bool {
        let scopes = self.variants.values().chain([&self.run]);
        scopes.flat_map(Scope::levels).any(|settings| settings.logprobs == Some(true))
    }

    /// Whether `key` is [`EMBEDDER`], one of `SETTINGS`, or one of them or `model` followed by `.PHASE`.
    pub fn is_setting(key: &str) -> bool {
        match key.split_once('.') {
            Some((name, _)) => name == "model" || SETTINGS.contains(&name),
            None => key == EMBEDDER || SETTINGS.contains(&key),
        }
    }

    /// Sets a model setting for one variant, or for the whole run.
    pub fn set(&mut self, variant: Option<&VariantName>, key: &str, value: &str) -> Result<()> {
        let scope = match variant {
            None => &mut self.run,
            Some(name) if self.variants.contains_key(name) => &mut self.variants[name],
            Some(name) => return Err(Error::unknown("variant", name, self.variants.keys())),
        };
        let (settings, key) = scope.level(key);
        settings.set(key, value)
    }

    /// The phases and roles for which `variant` has settings of their own.
    pub(super) fn slots(&self, variant: &VariantName) -> Vec<&str> {
        let names = self.run_scope(variant).slots.keys().chain(self.variants[variant].slots.keys());
        let names = names.map(String::as_str).filter(|name| *name != EMBEDDER);
        itertools::Itertools::unique(names).collect()
    }

    /// The settings of the model that makes embeddings for `variant`, if any are given. Those of its
    /// language models say nothing about it.
    pub(super) fn embedder(&self, variant: &VariantName) -> Option<Settings> {
        let levels = [self.run_scope(variant), &self.variants[variant]]
            .map(|scope| scope.slots.get(EMBEDDER));
        let settings =
            levels.into_iter().flatten().cloned().reduce(|below, top| below.under(&top))?;
        Some(Settings { model_slot: Some(EMBEDDER.into()), embeds: true, ..settings })
    }

    /// The settings of `variant` in `slots`, of which the last counts most.
    pub(super) fn settings(&self, variant: &VariantName, slots: &[&str]) -> Settings {
        let (run, own) = (self.run_scope(variant), &self.variants[variant]);
        let (mut general, mut special) = (own.settings.clone(), Settings::default());
        for slot in slots {
            for (scope, is_run_wide) in [(run, true), (own, false)] {
                let Some(level) = scope.slots.get(*slot) else { continue };
                if level.model.is_some() {
                    // A variant's model for a phase lives where the variant's own does. One for the
                    // whole run must be the same in every variant.
                    general = own.settings.clone();
                    if is_run_wide {
                        general.forget_model();
                    }
                    if special.model.is_some() {
                        special.forget_model();
                    }
                    special.model_slot = Some((*slot).to_owned());
                }
                special = special.under(level);
            }
        }
        run.settings.clone().under(&general).under(&special)
    }

    /// The `version` of the whole run's code.
    pub fn version(&self) -> Option<&str> {
        self.run.settings.version.as_deref()
    }

    /// The `timeout` of what belongs to no variant.
    pub fn timeout(&self) -> std::time::Duration {
        self.run.settings.timeout.unwrap_or(super::resolved::DEFAULT_TIMEOUT)
    }

    /// Every variable that is named as holding a key.
    pub(super) fn key_variables(&self) -> impl Iterator<Item = &str> {
        let of_endpoints = self.endpoints.values().flat_map(|endpoint| {
            endpoint.api_key_env.as_deref().into_iter().chain(endpoint.headers.variables())
        });
        self.variants.values().flat_map(Scope::keys).chain(self.run.keys()).chain(of_endpoints)
    }

    /// The key variables that are set without saying for which variant.
    pub(super) fn run_wide_keys(&self) -> impl Iterator<Item = &str> {
        self.run.keys()
    }
}

impl Scope {
    fn levels(&self) -> impl Iterator<Item = &Settings> {
        self.slots.values().chain([&self.settings])
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.levels().flat_map(Settings::variables)
    }

    /// The settings that `KEY` or `KEY.PHASE` belongs to, and the bare key.
    fn level<'k>(&mut self, key: &'k str) -> (&mut Settings, &'k str) {
        match key.split_once('.').or((key == EMBEDDER).then_some(("model", EMBEDDER))) {
            Some((key, slot)) => (self.slots.entry(slot.to_owned()).or_default(), key),
            None => (&mut self.settings, key),
        }
    }
}
