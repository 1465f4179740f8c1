//! Planning: stand-in replies for the calls that the journal lacks, and how much they leave open.

use itertools::Itertools;

use crate::Tokens;
use crate::graph::{Cell, Certainty};
use crate::model::{Model, Outcome, Reply, Request, Step};
use crate::tokens::count;

/// A call that a run would make.
#[derive(Debug, Clone)]
pub struct Guess {
    /// Its place.
    pub step: Step,
    /// Whether the call, and so its prompt, depends on no reply that is still to come.
    pub certain: bool,
    /// The count of its prompt, on stand-in replies.
    pub prompt: Tokens,
    /// How much longer the prompt gets if every reply before it runs to its output limit.
    pub growth: Tokens,
    /// The count of its schema and tools, which are billed but are no part of the prompt's text.
    pub framing: Tokens,
    /// The length of the stand-in's reply.
    pub output: Tokens,
    /// The model's output limit.
    pub output_limit: Tokens,
    /// How many more calls retries and tool turns could add after it.
    pub spare_calls: u32,
    /// How many rows its own stands for, in lists that are not known yet.
    pub times: u64,
}

/// The replies that were guessed so far, each with its place and the tokens by which it could be longer.
/// What came from the nodes before has no place.
#[derive(Debug, Clone, Default)]
pub(in crate::graph) struct Guesswork(Vec<(Option<Step>, Tokens)>);

impl Guesswork {
    /// That which the nodes before have left.
    pub fn inherited(slack: Option<Tokens>) -> Self {
        Self(slack.map(|slack| (None, slack)).into_iter().collect())
    }

    /// What is left to the nodes after: `None` if nothing was guessed.
    pub fn total(&self) -> Option<Tokens> {
        self.0.iter().map(|(_, slack)| *slack).sum1()
    }

    /// `None` if nothing that a step can depend on was guessed. Only the parts of one phase are independent.
    fn about(&self, step: &Step) -> Option<Tokens> {
        let is_beside = |other: &Step| {
            other.phase == step.phase
                && other.part.is_some()
                && step.part.is_some()
                && other.part != step.part
        };
        let relevant = self.0.iter().filter(|(other, _)| !other.as_ref().is_some_and(is_beside));
        relevant.map(|(_, slack)| *slack).reduce(|sum, slack| sum + slack)
    }
}

impl Cell<'_> {
    pub(super) fn guess(
        &self,
        model: &Model,
        step: &Step,
        request: Request<'_>,
        prompt: Tokens,
    ) -> Reply {
        let Request { messages, schema, tools, stand_in } = request;
        let said = stand_in(
            model
                .builtin()
                .or(self.instance.built.declarations.stand_ins.first().copied())
                .unwrap_or_default(),
            messages,
        );
        let (output, output_limit) = (said.tokens(), model.output_limit());
        let tool_tokens =
            tools.iter().map(|tool| count(&tool.description) + count(&tool.parameters.to_string()));
        let framing = schema.map(|schema| schema.tokens()).into_iter().chain(tool_tokens).sum();

        let mut trace = self.trace.lock();
        let growth = trace.doubt.about(step);
        trace.doubt.0.push((Some(step.clone()), output_limit.saturating_sub(output)));
        trace.guesses.push(Guess {
            step: step.clone(),
            certain: growth.is_none(),
            prompt,
            growth: growth.unwrap_or_default(),
            framing,
            output,
            output_limit,
            spare_calls: 0,
            times: self.path.weight(),
        });
        Reply { said, ..Reply::bare(Outcome::Ok, chrono::Utc::now()) }
    }

    /// Whether a plan has made up a reply, here or before, so that the row holds no real values.
    pub fn is_guessed(&self) -> bool {
        self.certainty() != Certainty::Known
    }

    pub(crate) fn certainty(&self) -> Certainty {
        self.frame.certainty(self.trace.lock().doubt.total())
    }

    /// Tells a plan that what follows rests on something that the operator has only assumed.
    pub fn assume(&self) {
        self.trace.lock().doubt.0.push((None, Tokens(0)));
    }

    /// Tells a plan that a real model could have made more calls after the one at `step`.
    pub fn could_go_on(&self, step: &Step, spare_calls: u32) {
        if let Some(guess) = self.trace.lock().guesses.iter_mut().rfind(|guess| guess.step == *step)
        {
            guess.spare_calls = spare_calls;
        }
    }
}
