//! The operators of `estimate` and `price`, in the order that a ticket meets them.
//!
//! From `spec` on they hand a table of [`Job`](super::job::Job)s along, and most give the same table that
//! they read. So a step is taken out of a pipeline by letting the next node read the one before it.

mod approval;
mod double_run;
mod gate;
mod impact;
mod judge;
mod price;
mod reader;
mod review_split;
mod rulings;
mod setup;
mod size;
mod spec;
mod split;

use serde::de::DeserializeOwned;

use super::job::JobId;
use super::rules::scale::Scale;
use super::rules::written::deviation;
use super::tables::Deviation;
use crate::graph::{Attempt, Node, Operator, extract_json};
use crate::model::{Reply, Said, Step};
use crate::{Halt, Result};

/// The operators that estimate tickets.
pub const OPERATORS: &[Operator] = &[
    Operator::table("estimate.manifest", setup::manifest),
    Operator::table("estimate.escalation", setup::escalation),
    Operator::cell("estimate.spec", spec::build),
    Operator::cell("estimate.approval", approval::build),
    Operator::cell("estimate.rulings", rulings::build),
    Operator::cell("estimate.impact", impact::build),
    Operator::cell("estimate.classify", size::build_classifier),
    Operator::cell("estimate.score", size::build_scorer),
    Operator::cell("estimate.double_run", double_run::build),
    Operator::cell("estimate.judge", judge::build),
    Operator::cell("estimate.ask_ruling", rulings::build_question),
    Operator::cell("estimate.split", split::build),
    Operator::cell("estimate.review_split", review_split::build),
    Operator::cell("estimate.gate", gate::build),
    Operator::cell("estimate.price", price::build),
];

const STAND_INS: &[&str] = &["nearest", "typical"];
/// A defect or a broken contract earns one retry.
const ATTEMPTS: u32 = 2;

const JOBS: &str = "jobs";
const DOCUMENTS: &str = "documents";
const ANSWERS: &str = "answers";
const ESTIMATES: &str = "estimates";
const DEVIATIONS: &str = "deviations";
const DISAGREEMENTS: &str = "disagreements";

/// The keys of an operator that has none.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoKeys {}

/// The keys of an operator that has only a scale.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct ScaleKey {
    scale: String,
}

/// The scale whose file is the text under the key `scale`.
fn scale(node: &Node<'_>, text: &str) -> Result<Scale> {
    Scale::parse(text).map_err(|error| error.at(node.place_of("scale")))
}

/// The JSON of a reply as a `T`, or the error to send back.
fn parse<T: DeserializeOwned>(reply: &Reply) -> Result<T, Vec<String>> {
    let value = extract_json(&reply.said.text).map_err(|error| vec![error])?.value;
    serde_json::from_value(value)
        .map_err(|error| vec![format!("the answer has the wrong shape: {error}")])
}

/// The deviations that an agent reported, in rejected answers too.
fn deviations(JobId { spec, part }: JobId, attempts: &[Attempt]) -> Vec<Deviation> {
    let reported = |attempt: &Attempt| {
        let deviation = deviation(&attempt.reply.said.text)?;
        let Step { ref role, round, run, attempt, .. } = attempt.step;
        Some(Deviation { spec, part, role: role.to_string(), round, run, attempt, deviation })
    };
    attempts.iter().filter_map(reported).collect()
}

/// The value, unless there are defects.
fn unless<T>(defects: Vec<String>, value: T) -> Result<T, Vec<String>> {
    if defects.is_empty() { Ok(value) } else { Err(defects) }
}

/// What a stand-in says.
fn as_json(answer: &impl serde::Serialize) -> Said {
    serde_json::to_string(answer).expect("answers have only text keys").into()
}

/// How a node ends whose jobs ended so.
fn gravest(ends: impl IntoIterator<Item = Result<(), Halt>>) -> Result<(), Halt> {
    Halt::gravest(ends.into_iter().filter_map(Result::err)).map_or(Ok(()), Err)
}
