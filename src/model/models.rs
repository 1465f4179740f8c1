//! All the models of a run, behind one gate.

use std::sync::Arc;

use foldhash::HashMap;

use super::account::Budget;
use super::address::Env;
use super::batch::{self, Batches};
use super::gate::Gate;
use super::price::Pricing;
use super::resolve::{Choice, resolve};
use super::resolved::Backend;
use super::sending::Sending;
use super::{Call, Config, Limits, Model, Reply, Route, Spent, Step, Tally, Trail};
use crate::{Error, Halt, Hash, Result, VariantName};

/// Enough calls at once to tell a broken configuration from one bad request.
const FEWEST_SLOTS: usize = 8;

/// Every variant's models, with the limits and the budget that their calls share.
pub struct Models {
    pub(super) models: Vec<Model>,
    pub(super) gate: Arc<Gate>,
    pub(super) batches: Batches,
    choices: HashMap<VariantName, Choice>,
    slots: usize,
}

impl Models {
    /// Decides everything about the models, with no network. `slots` are the pipeline's phases and
    /// roles, and `tally` has the tries of this run's earlier passes.
    pub fn resolve(config: &Config, limits: &Limits, slots: &[&str], tally: Tally) -> Result<Self> {
        Self::resolve_in(&environment, config, limits, slots, tally)
    }

    /// As [`Models::resolve`], with keys and base URLs from `env` and not from the process.
    pub fn resolve_in(
        env: Env,
        config: &Config,
        limits: &Limits,
        slots: &[&str],
        tally: Tally,
    ) -> Result<Self> {
        let resolved = resolve(config, limits, slots, env)?;
        let budget = Budget::new(limits, tally.open(&resolved.models));
        Ok(Self {
            gate: Gate::new(resolved.paces, &resolved.models, budget, limits.shards),
            models: resolved.models,
            batches: Batches::new(config),
            choices: resolved.choices,
            slots: resolved.slots.max(FEWEST_SLOTS),
        })
    }

    /// Version 0.1.0 left a command's files out of its fingerprint. Each command for which `is_unchanged`
    /// holds, given that fingerprint and the hash of its files, goes by it again.
    pub fn keep_first_fingerprints(
        &mut self,
        is_unchanged: impl Fn(crate::Hash, crate::Hash) -> Result<bool>,
    ) -> Result<()> {
        for model in &mut self.models {
            let Backend::Command(program) = &mut model.backend else { continue };
            let Some(files) = program.files.take() else { continue };
            let first = model.fingerprint_under(model.settings.max_output_tokens);
            if is_unchanged(first, files)? {
                model.fingerprint = first;
            } else if let Backend::Command(program) = &mut model.backend {
                program.files = Some(files);
            }
        }
        Ok(())
    }

    /// Sends `call` until it has a final result, which is returned. Else the cell is pending or waiting.
    pub async fn send(
        &self,
        model: &Model,
        call: &Call<'_>,
        trail: &dyn Trail,
    ) -> Result<Reply, Halt> {
        let sending = Sending { models: self, model, call, trail };
        match model.route {
            Route::StandIn => sending.stand_in().await,
            _ if self.is_in_batch(call.key) => Err(batch::waiting()),
            Route::Batch => Box::pin(sending.put_in_batch()).await,
            // Boxed, so that the futures of cells on stand-ins and of replayed cells stay small.
            Route::Local | Route::Remote => Box::pin(sending.until_settled()).await,
        }
    }

    /// Whether the call `key` waits for a batch that has not been collected.
    pub fn is_in_batch(&self, key: Hash) -> bool {
        self.batches.holds(key)
    }

    /// Prices a stored reply of the model `name` anew, if the user has a price for that model.
    pub fn reprice(&self, name: &str, reply: &mut Reply) {
        let is_it =
            |model: &&Model| model.name == name && matches!(model.pricing, Pricing::Fixed(_));
        self.models.iter().find(is_it).inspect(|model| model.price(reply));
    }

    /// Refuses a missing key or program. Planning and replaying need neither.
    pub fn check_keys(&self) -> Result<()> {
        Error::all(self.models.iter().filter_map(|model| match &model.backend {
            Backend::Http(http) => http.endpoint.check_key().err(),
            Backend::Command(program) => program.check().err(),
            Backend::Code(code) => code.endpoint()?.check_key().err(),
            Backend::Custom(_) | Backend::Scripted(_) | Backend::Builtin => None,
        }))
    }

    /// The model of `variant` for a step. What is set for its role goes before its phase.
    ///
    /// # Panics
    /// If `variant` is not one of the configuration's.
    pub fn model(&self, variant: &VariantName, step: &Step) -> &Model {
        &self.models[self.choices[variant].model(&step.role, &step.phase)]
    }

    /// Whether `variant` has a model for embeddings, which the steps of the role `embedder` then get.
    pub fn has_embedder(&self, variant: &VariantName) -> bool {
        self.choices[variant].embedder.is_some()
    }

    /// All the models of `variant`, its default first.
    pub fn of_variant(&self, variant: &VariantName) -> impl Iterator<Item = &Model> {
        self.models.iter().filter(move |model| model.variant == *variant)
    }

    /// How many calls should be on offer at once to keep every endpoint busy.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Sends nothing more. Calls in flight complete and are recorded; all others are pending.
    pub fn interrupt(&self, reason: &str) {
        self.gate.interrupt(reason);
    }

    /// Gives up the calls in flight too. They are pending, with no reply recorded.
    pub fn abandon(&self) {
        self.gate.interrupt("interrupted");
        self.gate.abandon();
    }

    /// Why an endpoint, a variant or the budget stopped, and how to go on.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.gate.notices();
        notices.extend(self.batches.notice());
        notices
    }

    /// What the user should read while the pass goes on. Each piece is given once.
    pub fn take_news(&self) -> Vec<String> {
        self.gate.take_news()
    }

    /// How many calls are in flight, and what keeps more from starting.
    pub fn traffic(&self) -> (usize, Option<&'static str>) {
        self.gate.traffic()
    }

    /// What the run has used so far, earlier passes included.
    pub fn spent(&self) -> Spent {
        self.gate.with_budget(|budget| budget.account.spent())
    }

    /// What the tries of another journal come to, at these models' prices.
    pub fn spent_in(&self, tally: Tally) -> Spent {
        tally.open(&self.models).spent()
    }
}

/// One of the process's variables. An empty one is not set.
pub(super) fn environment(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
