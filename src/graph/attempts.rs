//! The columns that say how a `model` node came by its answer.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::Attempt;
use crate::Tokens;
use crate::model::{Model, Outcome};
use crate::table::row;

row! {
    /// What a row of a `model` node's `attempts` says of the attempt.
    pub struct AttemptRow {
        /// The agent that spoke.
        pub role: Arc<str>,
        /// The round of its loop, from 1.
        pub round: u32,
        /// The node's `run`.
        pub run: u32,
        /// 1, and one more for each retry.
        pub attempt: u32,
        /// How its last call ended, as `outcome` in `calls`.
        pub call_outcome: Outcome,
        /// Whether the reply passed the checks.
        pub accepted: bool,
        /// Why it did not, a line each.
        pub errors: Option<String>,
        /// The reply as it came.
        pub reply: String,
        /// The model that answered.
        pub model: String,
        /// The reasoning effort that was asked for.
        pub effort: Option<String>,
        /// When it answered.
        pub replied_at: DateTime<Utc>,
    }
}

impl AttemptRow {
    pub(crate) fn new(model: &Model, Attempt { step, reply, errors, .. }: Attempt) -> Self {
        Self {
            role: step.role,
            round: step.round,
            run: step.run,
            attempt: step.attempt,
            call_outcome: reply.outcome,
            accepted: errors.is_empty(),
            errors: (!errors.is_empty()).then(|| errors.join("\n")),
            reply: reply.said.text,
            model: reply.model_reported.unwrap_or_else(|| model.name().to_owned()),
            effort: model.effort().map(str::to_owned),
            replied_at: reply.at,
        }
    }
}

row! {
    /// What a `model` node with `required = false` adds to each row.
    pub struct Ending {
        /// Why there is no answer.
        pub error: Option<String>,
        /// The prompts and outputs of all its calls, as svep counts them.
        pub tokens_used: Tokens,
        /// Whether a rule's token limit ended it.
        pub out_of_tokens: bool,
    }
}

row! {
    /// What a `model` node with expressions under `checks` adds to each row.
    pub struct Tries {
        /// How many attempts it made.
        pub attempts: usize,
    }
}
