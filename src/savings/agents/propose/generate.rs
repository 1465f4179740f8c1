//! Working out one approach: generate, validate, and perhaps revise, on one pool of attempts.

use itertools::Itertools;

use super::debate::Debate;
use super::meter::StopReason;
use super::sitting::{Sitting, stated};
use super::tables::ReviewRow;
use crate::graph::{Agent, Attempt, Variable};
use crate::model::{Message, Reply, Step};
use crate::savings::agents::replies::{Offer, Proposal};
use crate::savings::agents::role::{json_line, was_refused};
use crate::savings::agents::stand_in::say;
use crate::savings::{Approach, Candidate, Outcome, Ruling};
use crate::{Halt, Result};

pub const VARIABLES: &[&str] = &[
    "objective",
    "dimension",
    "cost_lines",
    "approach",
    "position",
    "objection",
    "revised",
    "feedback",
];

/// A proposal, and the last word on it.
#[derive(Debug, Clone)]
pub struct Ruled {
    pub proposal: Proposal,
    pub candidate: Candidate,
    pub ruling: Ruling,
}

/// What one attempt came to.
#[derive(Debug)]
pub enum Tried {
    Ruled(Box<Ruled>),
    Declined(String),
    Unparsable { reply: String, errors: Vec<String> },
}

/// All that came of one approach.
#[derive(Debug)]
pub struct Worked {
    pub approach: Approach,
    pub attempts: Vec<Tried>,
    pub reviews: Vec<ReviewRow>,
    /// The candidate that stands.
    pub ruled: Option<Ruled>,
    pub halt: Option<Halt>,
}

impl Worked {
    pub fn untried(approach: &Approach, halt: Option<Halt>) -> Self {
        let (attempts, reviews) = Default::default();
        Self { approach: approach.clone(), attempts, reviews, ruled: None, halt }
    }

    fn record(&mut self, tried: Tried) {
        // A candidate that a reviewer has sent back is gone once the next attempt is in.
        if let Some(review) =
            self.reviews.last_mut().filter(|review| review.honoured == Some(false))
        {
            (review.honoured, self.ruled) = (Some(true), None);
        }
        if let Tried::Ruled(ruled) = &tried {
            self.ruled = Some(Ruled::clone(ruled));
        }
        self.attempts.push(tried);
    }

    fn feedback(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.reviews.iter().filter_map(|review| review.feedback.as_deref())
    }
}

impl Tried {
    /// What the model is told if it must try again.
    fn objections(&self) -> Option<Vec<String>> {
        match self {
            Self::Unparsable { errors, .. } => Some(errors.clone()),
            Self::Ruled(ruled) if ruled.ruling.outcome == Outcome::Rejected => {
                let Ruled { candidate, ruling, .. } = &**ruled;
                let codes = candidate.lines.iter().map(|line| &line.code).collect_vec();
                Some(vec![format!(
                    "the validator rejected your claim of {} on the lines {codes:?}: {}",
                    candidate.claimed_saving,
                    ruling.reason.as_deref().unwrap_or_default()
                )])
            }
            _ => None,
        }
    }
}

impl Sitting<'_, '_> {
    pub async fn work_out(&self, approach: &Approach, debate: &Debate) -> Worked {
        let mut worked = Worked::untried(approach, None);
        worked.halt = self.until_settled(&mut worked, debate).await.err();
        if worked.halt.as_ref().is_some_and(|halt| !halt.status().is_finished()) {
            worked.ruled = None;
        }
        worked
    }

    async fn until_settled(&self, worked: &mut Worked, debate: &Debate) -> Result<(), Halt> {
        while self.generate(worked, debate).await? && self.is_sent_back(worked, debate)? {}
        Ok(())
    }

    /// What is left of the approach's own attempts.
    pub fn attempts_left(&self, worked: &Worked) -> u32 {
        self.propose.config.max_attempts.get() - worked.attempts.len() as u32
    }

    /// How many attempts can still be made. Where only the bundle's rounds are in the way, that is recorded.
    fn allowance(&self, worked: &Worked) -> u32 {
        let (own, shared) = (self.attempts_left(worked), self.meter.rounds_left());
        if own > 0 && shared == Some(0) {
            self.meter.stop(StopReason::Rounds);
        }
        if self.meter.spent().stop.is_some() { 0 } else { own.min(shared.unwrap_or(own)) }
    }

    /// Asks until the validator lets a proposal through, and says whether it did.
    async fn generate(&self, worked: &mut Worked, debate: &Debate) -> Result<bool, Halt> {
        let attempts @ 1.. = self.allowance(worked) else { return Ok(false) };
        let (approach, generator) = (&worked.approach, &self.propose.generator);
        let prompt = generator.prompt(self.cell, &[], &self.variables(worked, debate))?;
        let first_blocks = prompt[0].text.0.len();
        let stand_in = |name: &str, messages: &[Message]| {
            let (position, feedback) =
                (debate.positions.get(&approach.id), worked.feedback().next_back());
            let was_rejected = messages[0].text.0.len() > first_blocks;
            say(&self.stand_in(name).propose(approach, position, feedback, was_rejected))
        };
        let agent = Agent {
            schema: Some(&self.propose.proposal),
            token_limit: Some(self.meter.tokens_left()),
            attempts,
            ..Agent::new(&stand_in)
        };
        let (part, attempt) = (Some(approach.id.as_str().into()), worked.attempts.len() as u32 + 1);
        let step = Step { part, attempt, ..generator.step.clone() };
        let mut read = std::collections::VecDeque::new();
        let contract = |reply: &Reply| {
            let tried = self.read(approach, reply);
            let objections = tried.objections();
            read.push_back(tried);
            objections.map_or(Ok(()), Err)
        };
        let conversation = agent.ask(self.cell, step, prompt, contract).await;
        self.meter.spend(&conversation, conversation.attempts.len() as u32);

        let was_refused = conversation.attempts.last().is_some_and(was_refused);
        for Attempt { reply, errors, .. } in conversation.attempts {
            // The contract never sees a reply that is empty or cut off.
            let tried = read.pop_front_if(|tried| tried.objections().unwrap_or_default() == errors);
            worked.record(tried.unwrap_or(Tried::Unparsable { reply: reply.said.text, errors }));
        }
        match conversation.answer {
            Ok(()) => Ok(matches!(worked.attempts.last(), Some(Tried::Ruled(_)))),
            Err(halt) if was_refused || !halt.status().is_finished() => Err(halt),
            // A rejection is a result, and so is a limit. Only replies that stay unreadable are a failure.
            Err(halt) => {
                let is_cut_short = self.allowance(worked) == 0 && self.attempts_left(worked) > 0;
                if is_cut_short || worked.ruled.is_some() { Ok(false) } else { Err(halt) }
            }
        }
    }

    fn read(&self, approach: &Approach, reply: &Reply) -> Tried {
        match Offer::read(reply) {
            Ok(Offer::Made(proposal)) => {
                let candidate = approach.adopt(proposal.candidate());
                let ruling = self.propose.library.validate(self.shelf, &candidate);
                Tried::Ruled(Ruled { proposal, candidate, ruling }.into())
            }
            Ok(Offer::Declined(reason)) => Tried::Declined(reason),
            Err(errors) => Tried::Unparsable { reply: reply.said.text.clone(), errors },
        }
    }

    fn variables(&self, worked: &Worked, debate: &Debate) -> [(&'static str, Variable); 8] {
        let (approach, config) = (&worked.approach, &self.propose.config);
        let position = debate.positions.get(&approach.id);
        let argued = position.iter().flat_map(|position| &position.codes).map(String::as_str);
        let codes = approach.codes().chain(argued).collect_vec();
        let prices = self.shelf.prices.shown(&codes, &approach.label, config.cost_lines_shown);
        let or_nothing = |variable: Option<Variable>| variable.unwrap_or(Variable::data(()));
        [
            ("objective", self.objective.into()),
            ("dimension", Variable::data(self.propose.library.dimension.in_words())),
            ("cost_lines", prices.as_str().into()),
            ("approach", json_line(&stated(approach))),
            ("position", or_nothing(position.map(json_line))),
            ("objection", or_nothing(debate.objection(approach).map(Variable::from))),
            ("revised", or_nothing(worked.ruled.as_ref().map(|ruled| json_line(&ruled.proposal)))),
            ("feedback", worked.feedback().join("\n\n").as_str().into()),
        ]
    }
}
