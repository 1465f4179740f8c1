//! The operators of `estimate` and `price`, in the order that a ticket meets them. None calls a model
//! or asks a person: `model` and `review` nodes do, and these make rows of what was said.

mod jobs;
mod results;
mod rounds;
mod setup;

use super::rules::{Protocol, Scale};
use crate::Result;
use crate::graph::{Node, Operator, Removed};

pub const OPERATORS: &[Operator] = &[
    Operator::table("estimate.manifest", setup::manifest),
    Operator::table("estimate.escalation", setup::escalation),
    Operator::row("estimate.job", jobs::first_round),
    Operator::row("estimate.trigger", jobs::trigger),
    Operator::row("estimate.stamp", rounds::build),
    Operator::row("estimate.ruling", jobs::ruling),
    Operator::cell("estimate.deviations", results::deviations),
    Operator::cell("estimate.gate", results::gate),
];

const fn removed(name: &'static str) -> Removed {
    let upgrade = "move both `pipelines/estimate` and `pipelines/price` aside, copy the pipeline anew with \
        `svep init estimate` or `svep init price`, and make your changes again. Prompts and scales \
        carry over as they are, and a run continues for free";
    Removed { name, upgrade }
}

pub const REMOVED: &[Removed] = &[
    removed("estimate.spec"),
    removed("estimate.approval"),
    removed("estimate.rulings"),
    removed("estimate.impact"),
    removed("estimate.classify"),
    removed("estimate.score"),
    removed("estimate.double_run"),
    removed("estimate.judge"),
    removed("estimate.ask_ruling"),
    removed("estimate.split"),
    removed("estimate.review_split"),
];

pub(super) const JOBS: &str = "jobs";
const ANSWERS: &str = "answers";
pub(super) const DOCUMENTS: &str = "documents";
pub(super) const ESTIMATES: &str = "estimates";

/// The scale under a node's key `scale`.
pub fn scale(node: &Node<'_>) -> Result<Scale> {
    Scale::parse(&node.key::<String>("scale")?).map_err(|error| error.at(node.place_of("scale")))
}

/// The protocol under a node's key `protocol`.
pub fn protocol(node: &Node<'_>) -> Result<Protocol> {
    node.key_or_default("protocol")
}
