//! All the models of a run, behind one gate.

use std::sync::Arc;

use foldhash::HashMap;

use super::batch::Batches;
use super::budget::Budget;
use super::endpoint::Env;
use super::gate::Gate;
use super::price::Pricing;
use super::resolve::{Choice, resolve};
use super::resolved::Backend;
use super::{Config, Limits, Model, Reply, Spent, Step};
use crate::{Error, Result, VariantName};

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
    /// roles, and `spent` is what earlier passes of this run have used.
    pub fn resolve(config: &Config, limits: &Limits, slots: &[&str], spent: Spent) -> Result<Self> {
        let env = |name: &str| {
            let value = std::env::var(name).ok()?;
            Some(value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        Self::resolve_in(&env, config, limits, slots, spent)
    }

    /// As [`Models::resolve`], with keys and base URLs from `env` and not from the process.
    pub fn resolve_in(
        env: Env,
        config: &Config,
        limits: &Limits,
        slots: &[&str],
        mut spent: Spent,
    ) -> Result<Self> {
        let resolved = resolve(config, limits, slots, env)?;
        spent.reprice(|name, reply| reprice(&resolved.models, name, reply));
        spent.charge_lost(&resolved.models);
        let proven = resolved.models.iter().map(|model| spent.proves(model.fingerprint)).collect();
        Ok(Self {
            gate: Gate::new(resolved.paces, proven, Budget::new(limits, spent)),
            models: resolved.models,
            batches: Batches::default(),
            choices: resolved.choices,
            slots: resolved.slots.max(FEWEST_SLOTS),
        })
    }

    /// Prices a stored reply of the model `name` anew, if the user has a price for that model.
    pub fn reprice(&self, name: &str, reply: &mut Reply) {
        reprice(&self.models, name, reply);
    }

    /// Refuses a missing key or program. Planning and replaying need neither.
    pub fn check_keys(&self) -> Result<()> {
        Error::all(self.models.iter().filter_map(|model| match &model.backend {
            Backend::Http(http) => http.endpoint.check_key().err(),
            Backend::Command(program) => program.check().err(),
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

    /// What the run has used so far, earlier passes included.
    pub fn spent(&self) -> Spent {
        self.gate.with_budget(|budget| budget.spent.clone())
    }
}

fn reprice(models: &[Model], name: &str, reply: &mut Reply) {
    let is_it = |model: &&Model| model.name == name && matches!(model.pricing, Pricing::Fixed(_));
    models.iter().find(is_it).inspect(|model| model.price(reply));
}
