//! What a run's replies have shown of how its models bill, and the reservations that follow from it.

use foldhash::{HashMap, HashSet};

use super::reservation::{ModelId, Quote, Reservation, StepId};
use crate::model::fault::Wording;
use crate::model::{Reply, Route};
use crate::{Tokens, Usd};

/// How many of a provider's tokens are expected per hundred of ours, until a reply shows more.
const FIRST_PERCENTAGE: u64 = 150;
/// Past this the excess is a fixed preamble, which does not grow with the prompt.
const LAST_PERCENTAGE: u64 = 800;
/// The replies from which a step's next ones can be foretold.
const ENOUGH_REPLIES: u64 = 24;
/// What has been seen is taken this many times, to leave room for what has not.
const SPARE: u64 = 2;

/// How far a model's bills have gone past what was asked of it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Excess {
    percentage: u64,
    preamble: u64,
    /// Output beyond the limit, such as reasoning that the limit does not cover.
    pub output: Tokens,
}

impl Excess {
    /// The most that some tries are billed for prompts that we count as `counted` in all.
    pub fn prompt(&self, counted: Tokens, tries: u64) -> Tokens {
        let percentage = self.percentage.max(FIRST_PERCENTAGE);
        Tokens((counted.0 * percentage).div_ceil(100) + tries * self.preamble)
    }

    fn learn(&mut self, counted: Tokens, reserved: &Reservation, reply: &Reply) {
        if let Some(billed) = reply.usage.prompt().filter(|billed| *billed > reserved.prompt()) {
            let percentage = billed.0 * 100 / counted.0.max(1) + 10;
            self.percentage = self.percentage.max(percentage.min(LAST_PERCENTAGE));
            let preamble = billed.0.saturating_sub(counted.0 * LAST_PERCENTAGE / 100);
            self.preamble = self.preamble.max(preamble);
        }
        let limit = reserved.output.saturating_sub(reserved.beyond);
        if let Some(billed) = reply.usage.output.filter(|billed| *billed > limit) {
            let over = billed.saturating_sub(limit).max(reply.usage.reasoning.unwrap_or_default());
            self.output = self.output.max(Tokens(SPARE * over.0));
        }
        self.output = self.output.max(reply.notes.assumed.unwrap_or_default().beyond);
    }
}

#[derive(Debug, Clone, Default)]
struct ModelHabit {
    answers: u64,
    excess: Excess,
    dearest: Option<Usd>,
    /// The price of the dearest tier that it has been served in, as a multiple of the standard one.
    tier: f64,
}

#[derive(Debug, Clone, Default)]
struct StepHabit {
    answers: u64,
    prompts: Tokens,
    /// The answers that came with usage, their output in all, and a mean of the latest.
    measured: u64,
    output: Tokens,
    recent_output: f64,
}

impl StepHabit {
    fn likely_output(&self) -> Option<Tokens> {
        let mean = || (self.output.0 / self.measured).max(self.recent_output as u64) + 1;
        (self.measured >= ENOUGH_REPLIES).then(|| Tokens(SPARE * mean()))
    }
}

#[derive(Debug, Clone, Default)]
pub(in crate::model) struct Habits {
    models: HashMap<ModelId, ModelHabit>,
    steps: HashMap<StepId, StepHabit>,
    /// The rejections that have turned out to be about single requests.
    own_faults: HashSet<(StepId, Wording)>,
}

impl Habits {
    /// Learns from one reply, and says whether the model is now known to bill more.
    pub(super) fn learn(
        &mut self,
        model: ModelId,
        counted: Tokens,
        reserved: &Reservation,
        reply: &Reply,
    ) -> bool {
        let habit = self.models.entry(model).or_default();
        let before = habit.excess;
        habit.excess.learn(counted, reserved, reply);
        if reply.invoice.cost_reported > habit.dearest {
            habit.dearest = reply.invoice.cost_reported;
        }
        if reply.outcome.is_answer() {
            habit.tier = habit.tier.max(reply.invoice.terms.usual_factor());
            habit.answers += 1;
            let step = self.steps.entry(reserved.step).or_default();
            step.answers += 1;
            step.prompts += counted;
            if let Some(output) = reply.usage.output {
                step.measured += 1;
                step.output += output;
                step.recent_output += (output.0 as f64 - step.recent_output) / 8.0;
            }
        }
        habit.excess != before
    }

    /// The worst case for a call, with the share of it that is likely if its step is known well enough.
    pub fn reserve(&self, quote: &Quote) -> Reservation {
        if quote.route == Route::StandIn {
            return quote.sized(quote.counted, quote.output_limit);
        }
        let likely = self.steps.get(&quote.step).and_then(StepHabit::likely_output);
        let reserved = expecting(&self.as_served(quote), self.excess(quote.model), likely);
        // A provider may report what each call cost although no price is known beforehand.
        let dearest = || self.models.get(&quote.model)?.dearest;
        match reserved.cost.is_none().then(dearest).flatten() {
            Some(cost) => {
                Reservation { cost: Some(Usd(SPARE as f64 * cost.0)), share: None, ..reserved }
            }
            None => reserved,
        }
    }

    /// What a reply counts at that came with no usage, and in which we count `seen` tokens.
    pub fn assume(&self, quote: &Quote, seen: Tokens) -> Reservation {
        let mut excess = self.excess(quote.model);
        excess.output =
            excess.output.max(Tokens(SPARE * seen.saturating_sub(quote.output_limit).0));
        // With a price it counts in full, since reasoning can be hidden. Programs have neither.
        let likely = quote.rates.is_none().then_some(Tokens(SPARE * seen.0));
        expecting(&self.as_served(quote), excess, likely)
    }

    /// A server may pick a dearer tier than the one that was asked for.
    fn as_served(&self, quote: &Quote) -> Quote {
        let served = self.models.get(&quote.model).map_or(0.0, |habit| habit.tier);
        let surcharge = (served / quote.terms.usual_factor()).max(1.0);
        Quote { rates: quote.rates.map(|rates| rates.times(surcharge)), ..*quote }
    }

    pub(super) fn excess(&self, model: ModelId) -> Excess {
        self.models.get(&model).map(|habit| habit.excess).unwrap_or_default()
    }

    pub(super) fn answers(&self, model: ModelId) -> u64 {
        self.models.get(&model).map_or(0, |habit| habit.answers)
    }

    /// Whether the prompt is several times as long as those that its step has had answered.
    pub(super) fn is_outsized(&self, quote: &Quote) -> bool {
        let habit = self.steps.get(&quote.step);
        habit.is_some_and(|step| quote.counted.0 * step.answers > 4 * step.prompts.0)
    }

    /// Whether the step has had an answer, which shows that its settings and its schema work.
    pub fn is_proven(&self, step: StepId) -> bool {
        self.steps.contains_key(&step)
    }

    /// Notes that a rejection in these words was about its own request.
    pub fn acquit(&mut self, step: StepId, wording: Wording) {
        self.own_faults.insert((step, wording));
    }

    /// Whether a rejection in these words is known to be about its own request.
    pub fn is_acquitted(&self, step: StepId, wording: Wording) -> bool {
        self.is_proven(step) && self.own_faults.contains(&(step, wording))
    }
}

fn expecting(quote: &Quote, excess: Excess, likely: Option<Tokens>) -> Reservation {
    let prompt = excess.prompt(quote.counted, 1) + quote.framing;
    let worst = quote.sized(prompt, quote.output_limit + excess.output);
    let worst = Reservation { beyond: excess.output, ..worst };
    likely.map_or(worst, |output| worst.expecting(&quote.sized(prompt, output)))
}
