//! A model with everything about it decided.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::account::{ModelId, Quote, StepId};
use super::code::{Code, Parameter};
use super::command::Program;
use super::config::Settings;
use super::gate::Indexes;
use super::http::{Http, LONG_REPLY};
use super::naming::same_model;
use super::price::Pricing;
use super::scripted::Script;
use super::truncation::{Reading, is_far_short};
use super::wire::{Api, Schemas};
use super::{Call, CustomProvider, Outcome, Provider, Reply, Request, Route, Said, Terms};
use crate::{Hash, Tokens, Usd, VariantName};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_PATIENCE: Duration = Duration::from_secs(1800);
const DEFAULT_TRIES: u32 = 6;

/// What answers a model's calls.
pub(super) enum Backend {
    Http(Http),
    Command(Program),
    Code(Code),
    Custom(&'static CustomProvider),
    Scripted(Script),
    Builtin,
}

/// One variant's model for some phases, with its settings, its endpoint and its prices.
pub struct Model {
    pub(super) variant: VariantName,
    pub(super) provider: Provider,
    pub(super) name: String,
    pub(super) settings: Settings,
    pub(super) backend: Backend,
    pub(super) route: Route,
    pub(super) output_limit: Tokens,
    pub(super) context_window: Option<Tokens>,
    pub(super) fingerprint: Hash,
    pub(super) pricing: Pricing,
    pub(super) indexes: Indexes,
    pub(super) learned: Learned,
}

/// What a model's calls leave behind for the next.
#[derive(Default)]
pub(super) struct Learned {
    pub schemas: Schemas,
    /// For each large shared prefix, whether the provider has seen it.
    pub prefixes: Mutex<HashMap<u64, Arc<tokio::sync::Mutex<bool>>>>,
    reading: Reading,
    /// The last reported name that was found to be this model.
    alias: Mutex<String>,
}

impl Model {
    /// What answers its calls.
    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// Its name, as it is requested.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The base URL of its endpoint.
    pub fn url(&self) -> Option<&str> {
        self.http().map(|http| http.endpoint.address.base.as_str())
    }

    /// The reasoning effort that is asked for, if any.
    pub fn effort(&self) -> Option<&str> {
        self.settings.effort.as_deref()
    }

    /// Whether it answers without any language model.
    pub fn is_stand_in(&self) -> bool {
        self.provider.is_stand_in()
    }

    /// Its name, if it is a `builtin` stand-in.
    pub fn builtin(&self) -> Option<&str> {
        matches!(self.backend, Backend::Builtin).then_some(&self.name)
    }

    /// The names of the `builtin` stand-ins that it uses, itself or through its script.
    pub fn builtins(&self) -> Vec<&str> {
        match &self.backend {
            Backend::Builtin => vec![&self.name],
            Backend::Scripted(script) => script.builtins().collect(),
            Backend::Http(_) | Backend::Command(_) | Backend::Code(_) | Backend::Custom(_) => {
                Vec::new()
            }
        }
    }

    /// The columns that it asks for, if it is the user's own code. They are to be sent as a first message
    /// whose one block is named [`COLUMNS`](super::COLUMNS).
    pub fn columns(&self) -> impl Iterator<Item = &Parameter> {
        let code = if let Backend::Code(code) = &self.backend { Some(code) } else { None };
        code.into_iter().flat_map(Code::columns)
    }

    /// The most that one reply may hold, reasoning included.
    pub fn output_limit(&self) -> Tokens {
        self.output_limit
    }

    /// The most that prompt and reply may hold together, if that is known.
    pub fn context_window(&self) -> Option<Tokens> {
        self.context_window
    }

    /// Its `timeout`, if the user has set one.
    pub fn given_timeout(&self) -> Option<Duration> {
        self.settings.timeout
    }

    /// The hash of all about it that can change an answer.
    pub fn fingerprint(&self) -> Hash {
        self.fingerprint
    }

    /// The [fingerprint](Self::fingerprint) that it would have with this as its `max_output_tokens`.
    pub fn fingerprint_under(&self, max_output_tokens: Option<Tokens>) -> Hash {
        let settings = Settings { max_output_tokens, ..self.settings.clone() };
        let target = settings.model.as_ref().expect("a resolved model has a target");
        self.backend.fingerprint(target, &settings)
    }

    /// Its `max_output_tokens`, if that is set.
    pub fn max_output_tokens(&self) -> Option<Tokens> {
        self.settings.max_output_tokens
    }

    /// What a request of this size would cost at that time, with no prompt cache.
    pub fn cost(&self, prompt: Tokens, output: Tokens, at: DateTime<Utc>) -> Option<Usd> {
        Some(self.pricing.rates(at, prompt, self.terms())?.uncached(prompt, output, self.route))
    }

    /// Sets `cost` and `cost_without_cache` from the reply's usage.
    pub fn price(&self, reply: &mut Reply) {
        self.pricing.price(reply);
    }

    /// Takes a stored `wrong_model` reply as an answer after all, if the user has since said that
    /// this is the model they mean. It then need not be paid for again.
    pub fn reconsider(&self, reply: &mut Reply) {
        let is_meant =
            |_: &mut _| reply.model_reported.as_deref().is_some_and(|name| self.goes_by(name));
        if let Some(ending) = reply.notes.if_meant.take_if(is_meant) {
            (reply.outcome, reply.error) = *ending;
        }
    }

    /// The name of the model itself, behind any deployment or alias.
    pub(super) fn real_name(&self) -> &str {
        self.settings.stands_for.as_ref().unwrap_or(&self.name)
    }

    /// The tier and the place that its requests ask for.
    pub(super) fn terms(&self) -> Terms {
        let asked = |field| self.settings.extra_body.as_ref()?.get(field)?.as_str();
        Terms::new(asked("speed").or(asked("service_tier")), asked("inference_geo"))
    }

    pub(super) fn http(&self) -> Option<&Http> {
        match &self.backend {
            Backend::Http(http) => Some(http),
            _ => None,
        }
    }

    /// The flag that gives this model the setting `key`, up to its `=`.
    pub(super) fn flag(&self, key: &str) -> String {
        let slot = self.settings.model_slot.as_deref();
        format!("--set {}", itertools::join([&*self.variant, key].into_iter().chain(slot), "."))
    }

    pub(super) fn timeout(&self) -> Duration {
        let usual = || DEFAULT_TIMEOUT.mul_f64(self.output_limit.0 as f64 / LONG_REPLY.0 as f64);
        self.settings.timeout.unwrap_or_else(|| usual().max(DEFAULT_TIMEOUT))
    }

    pub(super) fn tries(&self) -> u32 {
        self.settings.tries.unwrap_or(DEFAULT_TRIES)
    }

    pub(super) fn patience(&self) -> Duration {
        self.settings.patience.unwrap_or(DEFAULT_PATIENCE)
    }

    /// What the account needs to know of `call`.
    pub(super) fn quote(&self, call: &Call) -> Quote {
        let Request { schema, tools, .. } = call.request;
        let step = StepId::of(&[
            &self.fingerprint.to_u64().to_le_bytes(),
            self.variant.as_bytes(),
            call.node.as_bytes(),
            call.step.role.as_bytes(),
            &[u8::from(schema.is_some()), u8::from(tools.is_empty())],
        ]);
        let framing = Tokens(if self.is_stand_in() { 0 } else { self.framing(&call.request) });
        Quote { step, framing, ..self.plain_quote(call.counted, self.route) }
    }

    /// The same for a call of which only the prompt's size is known.
    pub(super) fn plain_quote(&self, counted: Tokens, route: Route) -> Quote {
        // A long prompt can be in a dearer tier, and the provider's count may put it there.
        let rates = match &self.pricing {
            Pricing::Unknown => None,
            Pricing::Unlisted(highest) => Some(*highest),
            pricing => pricing.rates(Utc::now(), Tokens(counted.0 * 3 / 2), self.terms()),
        };
        let (model, step, output_limit) =
            (ModelId::of(&self.name), StepId::default(), self.output_limit);
        Quote {
            model,
            step,
            route,
            counted,
            framing: Tokens(0),
            output_limit,
            rates,
            terms: self.terms(),
        }
    }

    fn framing(&self, request: &Request) -> u64 {
        let schema = request.schema.map_or(0, |schema| self.learned.schemas.of(schema).words.len());
        let tools = request.tools.iter().map(|tool| {
            200 + tool.description.len()
                + serde_json::to_vec(&tool.parameters).map_or(0, |j| j.len())
        });
        (64 + 8 * request.messages.len() + (schema + tools.sum::<usize>()) / 2) as u64
    }

    /// Rejects a reply whose bill shows that the server did not read all of the prompt, and
    /// marks one as cut off whose bill shows that it ran to the output limit.
    pub(super) fn check_reading(&self, call: &Call, reply: &mut Reply) {
        // llama.cpp calls such a response completed.
        let may_hide_it =
            |http: &Http| http.api == Api::Responses && !http.endpoint.address.is_openai;
        let is_at_limit = reply.usage.output == Some(self.output_limit);
        if is_at_limit && reply.outcome == Outcome::Ok && self.http().is_some_and(may_hide_it) {
            let cut = Reply::saying(Outcome::CutOff, Said::default());
            (reply.outcome, reply.error) = (cut.outcome, cut.error);
        }
        let (counted, request) = (call.counted, &call.request);
        let Some(billed) = reply.usage.prompt().filter(|_| !request.has_files()) else { return };
        let is_cut = match self.pricing {
            // An application makes prompts of its own.
            _ if matches!(self.backend, Backend::Code(_)) => false,
            // A vendor refuses what does not fit.
            Pricing::Listed { .. } | Pricing::Unlisted(_) => is_far_short(counted, billed),
            _ => self.learned.reading.is_cut(counted, billed, || self.framing(request)),
        };
        if is_cut {
            reply.outcome = Outcome::Rejected;
            reply.error = Some(format!(
                "the server read only {billed} of the prompt's {counted} tokens; raise its context \
                 length (OLLAMA_CONTEXT_LENGTH for Ollama)"
            ));
        }
    }

    /// Checks and prices what a provider answered to a prompt of `counted` tokens.
    pub(super) fn accept(&self, mut reply: Reply, counted: Tokens, route: Route) -> Reply {
        reply.route = route;
        self.clean_reply(&mut reply);
        if let Some(other) = reply.model_reported.as_deref().filter(|name| !self.goes_by(name)) {
            let asked = self.real_name();
            let error = self.clean_error(&format!("`{other}` answered in place of `{asked}`"));
            let outcome = std::mem::replace(&mut reply.outcome, Outcome::WrongModel);
            reply.notes.if_meant = Some(Box::new((outcome, reply.error.replace(error))));
        }
        self.price(&mut reply);
        if let (Pricing::Unlisted(_), None) = (&self.pricing, reply.cost) {
            let at_most = |(prompt, output)| self.plain_quote(counted, route).sized(prompt, output);
            reply.notes.assumed = reply.usage.prompt().zip(reply.usage.output).map(at_most);
        }
        reply
    }

    fn goes_by(&self, reported: &str) -> bool {
        let asked = match &self.backend {
            Backend::Command(program) => program.model(),
            _ => Some(&*self.name),
        };
        if asked == Some(reported) || *self.learned.alias.lock() == reported {
            return true;
        }
        let is_it = match (&self.settings.stands_for, &self.backend) {
            (Some(real), _) => same_model(real, reported),
            (None, Backend::Command(program)) => program.accepts(reported),
            (None, _) => same_model(&self.name, reported),
        };
        if is_it {
            reported.clone_into(&mut self.learned.alias.lock());
        }
        is_it
    }

    fn secrets(&self) -> Option<&super::secret::Secrets> {
        match &self.backend {
            Backend::Http(http) => Some(&http.endpoint.secrets),
            Backend::Command(program) => Some(&program.secrets),
            Backend::Code(code) => Some(code.secrets()),
            Backend::Custom(_) | Backend::Scripted(_) | Backend::Builtin => None,
        }
    }

    pub(super) fn clean_reply(&self, reply: &mut Reply) {
        self.secrets().inspect(|secrets| secrets.clean_reply(reply));
    }

    /// What a provider said about a fault, made fit to store and show.
    pub(super) fn clean_error(&self, message: &str) -> String {
        self.secrets().map_or_else(|| message.to_owned(), |secrets| secrets.clean_error(message))
    }
}
