//! What a try may cost: a [`Quote`] before its turn has come, and a [`Reservation`] from then on.

use serde::{Deserialize, Serialize};

use crate::model::price::Rates;
use crate::model::{Route, Terms};
use crate::{Tokens, Usd};

/// Names a model in the account. Models of one name share what is learned of their bills.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::model) struct ModelId(u32);

impl ModelId {
    pub fn of(name: &str) -> Self {
        Self(crc32fast::hash(name.as_bytes()))
    }
}

/// Names the calls that are alike but for their item: those of one step of one variant, under one
/// set of settings. It is stored, so that a later pass knows what such calls have cost.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(in crate::model) struct StepId(u32);

impl StepId {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        parts.iter().for_each(|part| hasher.update(part));
        Self(hasher.finalize())
    }
}

/// The facts of a call from which its reservation is worked out. That is put off until the call is
/// let in, so that it takes in all that was learned while the call waited.
#[derive(Debug, Clone, Copy)]
pub(in crate::model) struct Quote {
    pub model: ModelId,
    pub step: StepId,
    pub route: Route,
    /// Our count of the prompt.
    pub counted: Tokens,
    /// What the provider may add to it: roles, the schema and the tools.
    pub framing: Tokens,
    pub output_limit: Tokens,
    pub rates: Option<Rates>,
    /// The terms that are asked for, and that `rates` are for.
    pub terms: Terms,
}

impl Quote {
    /// The reservation for a prompt and an output of these sizes.
    pub fn sized(&self, prompt: Tokens, output: Tokens) -> Reservation {
        Reservation {
            tokens: prompt + output,
            cost: self.rates.map(|rates| rates.at_most(prompt, output, self.route)),
            output,
            beyond: Tokens(0),
            share: None,
            route: self.route,
            step: self.step,
        }
    }
}

/// The most that one try can be billed. A try counts at this for as long as its bill is unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reservation {
    /// Prompt and output.
    pub tokens: Tokens,
    /// What they cost, if the price is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Usd>,
    /// The part of `tokens` that is output.
    pub(super) output: Tokens,
    /// The part of `output` that lies beyond the output limit, at a server that does not keep to it.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) beyond: Tokens,
    /// The part of all this that the default caps count, once it is known what is likely.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) share: Option<f32>,
    pub(super) route: Route,
    pub(in crate::model) step: StepId,
}

fn is_zero(tokens: &Tokens) -> bool {
    tokens.0 == 0
}

impl Reservation {
    pub(super) fn prompt(&self) -> Tokens {
        self.tokens.saturating_sub(self.output)
    }

    /// Its size by the measure of its default cap.
    pub(super) fn weight(&self) -> f64 {
        self.cost.map_or(self.tokens.0 as f64, |cost| cost.0)
    }

    /// This reservation, of which the default caps count only as much as `likely`.
    pub(super) fn expecting(self, likely: &Self) -> Self {
        let share = likely.weight() / self.weight();
        Self { share: (share < 1.0).then_some(share as f32), ..self }
    }

    pub(super) fn load(&self) -> Load {
        let Load([cost, tokens, real_cost, unpriced]) =
            Load::of(self.tokens, self.cost, self.route);
        let share = self.share.map_or(1.0, f64::from);
        Load([cost, tokens, real_cost * share, unpriced * share])
    }
}

/// What a cap measures. The caps that a user types read the first two, and the default caps the others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Meter {
    Cost,
    Tokens,
    /// The cost of real models, without what stand-ins pretend to cost.
    RealCost,
    /// Tokens of unknown price that left this machine.
    UnpricedTokens,
}

/// A reading of every [`Meter`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Load([f64; 4]);

impl Load {
    pub fn of(tokens: Tokens, cost: Option<Usd>, route: Route) -> Self {
        let unpriced = cost.is_none() && matches!(route, Route::Remote | Route::Batch);
        let (cost, tokens) = (cost.unwrap_or_default().0, tokens.0 as f64);
        let real_cost = if route == Route::StandIn { 0.0 } else { cost };
        Self([cost, tokens, real_cost, if unpriced { tokens } else { 0.0 }])
    }

    pub fn on(self, meter: Meter) -> f64 {
        self.0[meter as usize]
    }
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|meter| self.0[meter] + other.0[meter]);
    }
}

impl std::ops::SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|meter| self.0[meter] - other.0[meter]);
    }
}
