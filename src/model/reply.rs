//! What came of one request, in no provider's terms. The journal stores these as they are.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Reservation, Terms, ToolCall};
use crate::table::words;
use crate::{Hash, Tokens, Usd};

const ODD_ENDING: &str = "the reply ended unfinished, with";

words! {
    /// How one request ended.
    pub enum Outcome {
        /// The model answered, or called tools.
        Ok,
        /// The reply hit the output limit.
        CutOff,
        /// The model or a content filter declined.
        Refused,
        /// The reply had no content.
        Empty,
        /// The provider will not take this request, or did not read all of it.
        Rejected,
        /// A fault that says nothing about the request, which can be sent again.
        Error,
        /// Another model answered than the one asked for.
        WrongModel,
        /// It is part of a provider's batch that has not ended.
        Queued,
        /// It was sent, and no reply was recorded. It may have been billed.
        Lost,
    }
}

impl Outcome {
    /// Whether this is the call's final result, which is replayed and never paid for again.
    pub fn settles(self) -> bool {
        self.is_answer() || self == Self::Rejected
    }

    /// Whether the model that was asked took the request, however little it said. That is never amended.
    pub fn is_answer(self) -> bool {
        matches!(self, Self::Ok | Self::CutOff | Self::Refused | Self::Empty)
    }
}

words! {
    /// How a request reached its model, which decides its discount and the default cap that it is under.
    #[derive(Default)]
    pub enum Route {
        /// To a server on this machine.
        #[default]
        Local,
        /// To another machine, or through a program that may call one.
        Remote,
        /// In a provider's batch, at half price.
        Batch,
        /// No language model was called.
        StandIn,
    }
}

impl Route {
    fn is_local(&self) -> bool {
        *self == Self::Local
    }
}

/// What a model said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Said {
    /// The text, which is empty when there was none.
    pub text: String,
    /// The tools that it calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What the provider needs back unchanged in the next turn, such as thinking blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Value>,
    /// For each token of the text, the byte at which it ends and its log probability, if those were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logprobs: Vec<(u32, f32)>,
    /// The embeddings that were asked for, each as little-endian `f32` in Base64.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub embeddings: Vec<String>,
}

impl Said {
    /// Our count of its text and its tool calls.
    pub fn tokens(&self) -> Tokens {
        crate::tokens::count(&self.text) + self.tool_calls.iter().map(ToolCall::tokens).sum()
    }

    /// The probability that the model gave to the tokens that spell these bytes of its text.
    pub fn confidence(&self, bytes: Range<usize>) -> Option<f64> {
        let first = self.logprobs.partition_point(|(end, _)| *end as usize <= bytes.start);
        let last = self.logprobs.partition_point(|(end, _)| (*end as usize) < bytes.end);
        let tokens = self.logprobs.get(first..=last)?;
        Some(tokens.iter().map(|(_, logprob)| f64::from(*logprob)).sum::<f64>().exp())
    }

    /// The answer to a request for embeddings.
    pub fn of_vectors(vectors: &[Vec<f32>]) -> Self {
        let encode = |vector: &Vec<f32>| {
            BASE64_STANDARD.encode(vector.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>())
        };
        let text = format!("{} vectors", vectors.len());
        Self { text, embeddings: vectors.iter().map(encode).collect(), ..Self::default() }
    }

    /// Its embeddings as numbers.
    pub fn vectors(&self) -> impl Iterator<Item = Vec<f32>> {
        self.embeddings.iter().map(|encoded| {
            let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
        })
    }
}

impl From<String> for Said {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Billed tokens in disjoint parts. What the provider did not report is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Prompt tokens that were neither read from a cache nor written to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Tokens>,
    /// Prompt tokens read from the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Tokens>,
    /// Prompt tokens written to the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Tokens>,
    /// All generated tokens, reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Tokens>,
    /// The part of `output` that was reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Tokens>,
}

impl Usage {
    /// The whole prompt, however much of it was cached.
    pub fn prompt(&self) -> Option<Tokens> {
        Some(
            self.input?
                + self.cache_read.unwrap_or_default()
                + self.cache_write.unwrap_or_default(),
        )
    }

    /// Prompt and output.
    pub fn total(&self) -> Option<Tokens> {
        Some(self.prompt()? + self.output?)
    }
}

/// What a provider says about a request's bill, beyond the counts that all of them give.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invoice {
    /// Its own usage object, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_usage: Option<String>,
    /// The tier and the place that the request was served in.
    #[serde(skip_serializing_if = "Terms::is_usual")]
    pub terms: Terms,
    /// The part of the cache writes that is kept for an hour, at a higher price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<Tokens>,
    /// Its own figure for the cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_reported: Option<Usd>,
}

/// What a later pass needs to know about a reply, and could not work out from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// What the caps count for a request that may have been billed, at a cost that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assumed: Option<Reservation>,
    /// On a model's first answer, its fingerprint: its settings are then known to work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proves: Option<Hash>,
    /// The outcome and error that a `wrong_model` reply would have had from the right model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_meant: Option<Box<(Outcome, Option<String>)>>,
}

/// The result of one request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// How it ended.
    pub outcome: Outcome,
    /// What the model said, if anything.
    pub said: Said,
    /// Why the outcome is not `ok`. Never holds a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The model that the provider says answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_reported: Option<String>,
    /// What was billed.
    pub usage: Usage,
    /// What else the provider says about the bill.
    #[serde(flatten)]
    pub invoice: Invoice,
    /// What it cost, if the price is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Usd>,
    /// What it would have cost with no prompt cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_without_cache: Option<Usd>,
    /// From sending to the whole reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<f64>,
    /// How the request reached its model.
    #[serde(default, skip_serializing_if = "Route::is_local")]
    pub route: Route,
    /// What svep has added for later passes.
    #[serde(flatten)]
    pub notes: Notes,
    /// When it ended.
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub at: DateTime<Utc>,
}

impl Reply {
    /// A reply of which nothing is known but how and when it ended.
    pub fn bare(outcome: Outcome, at: DateTime<Utc>) -> Self {
        Self {
            outcome,
            said: Said::default(),
            error: None,
            model_reported: None,
            usage: Usage::default(),
            invoice: Invoice::default(),
            cost: None,
            cost_without_cache: None,
            latency_ms: None,
            route: Route::default(),
            notes: Notes::default(),
            at: chrono::SubsecRound::trunc_subsecs(at, 3),
        }
    }

    /// Why it is `cut_off`, if that was not the output limit.
    pub fn odd_ending(&self) -> Option<&str> {
        self.error.as_deref().filter(|error| error.starts_with(ODD_ENDING))
    }

    /// A reply that ends now, for a reason that is not known to mean that it is whole.
    pub(super) fn ending_oddly(reason: &str, said: Said) -> Self {
        Self { said, ..Self::failure(Outcome::CutOff, format!("{ODD_ENDING} `{reason:.60}`")) }
    }

    /// A reply that ends now, with no answer.
    pub(super) fn failure(outcome: Outcome, error: impl Into<String>) -> Self {
        Self { error: Some(error.into()), ..Self::bare(outcome, Utc::now()) }
    }

    /// A reply that ends now. `ok` with nothing said is `empty`.
    pub(super) fn saying(outcome: Outcome, said: Said) -> Self {
        let silent = said.tool_calls.is_empty() && said.text.trim().is_empty();
        let outcome = if outcome == Outcome::Ok && silent { Outcome::Empty } else { outcome };
        let error = match outcome {
            Outcome::CutOff => Some("the reply hit the output limit (`max_output_tokens`)"),
            Outcome::Refused => Some("the model or a content filter refused"),
            Outcome::Empty => Some("the reply was empty"),
            _ => None,
        };
        Self { said, error: error.map(String::from), ..Self::bare(outcome, Utc::now()) }
    }
}
