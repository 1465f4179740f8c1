//! The `builtin` models for tickets. They are rules, not language models, and compute from their input.
//!
//! Both write the same `documents`, by extraction from the ticket. They differ in `sizing`: `nearest`
//! goes by the ticket's words, held against the anchors', and `typical` answers the middle.

mod documents;
mod sizing;

use serde::Serialize;
use serde_json::Value;

use self::sizing::Scorer;
use super::job::Job;
use super::operators::{protocol, scale};
use super::rules::documents::{PROBLEM, SpecReply, section, title};
use super::rules::{Asked, Axis, Protocol, Quotable};
use super::tickets::{request, ticket};
use crate::Result;
use crate::graph::{Cell, Node, Plugin, ROWS, StandIn};
use crate::model::{Message, Said};

pub const STAND_INS: &[Plugin<dyn StandIn>] = &[
    Plugin::new("estimate.spec", spec),
    Plugin::new("estimate.impact", impact),
    Plugin::new("estimate.parts", parts),
    Plugin::new("estimate.class", class),
    Plugin::new("estimate.score", score),
];

/// Gives the answer for a cell's row, as the model of a name.
struct Answers<F>(F);

impl<F: Fn(&Cell<'_>, &str) -> T + Send + Sync, T: Serialize> StandIn for Answers<F> {
    fn names(&self) -> &'static [&'static str] {
        &["nearest", "typical"]
    }

    fn say(&self, cell: &Cell<'_>, name: &str, _: &[Message]) -> Said {
        serde_json::to_string(&self.0(cell, name)).expect("answers have only text keys").into()
    }
}

fn spec(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    let specs = |cell: &Cell<'_>, _: &str| {
        let [title, text] = ticket(cell);
        documents::specs(title, text, &request([title, text]))
    };
    let reply = move |cell: &Cell<'_>, name: &str| SpecReply::from(specs(cell, name));
    Ok(match protocol(node)? {
        Protocol::First => Box::new(Answers(specs)),
        Protocol::Current => Box::new(Answers(reply)),
    })
}

fn impact(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    of_job(node, |_, _, job| documents::impact(&job.spec, job.part.as_deref()))
}

fn parts(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    of_job(node, |_, _, job| documents::parts(&job.spec))
}

fn class(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    sizer(node, Axis::Class, sizing::class)
}

fn score(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    let scorer = Scorer::new(protocol(node)?.scale(scale(node)?));
    sizer(node, Axis::Score, move |name, job| scorer.score(name, job))
}

fn sizer(
    node: &Node<'_>,
    axis: Axis,
    reply: impl Fn(&str, sizing::Job<'_>) -> Value + Send + Sync + 'static,
) -> Result<Box<dyn StandIn>> {
    let (evidence, protocol) = (node.key_or_default("evidence")?, protocol(node)?);
    of_job(node, move |cell, name, Job { spec, impact, part, .. }| {
        let (id, sources) = (&*cell.key().item_id, &Quotable::new(spec, impact));
        let reply = reply(name, sizing::Job { sources, part: part.as_deref(), evidence });
        match protocol {
            Protocol::First => Asked { id, sources }.answer(axis, &reply).ok().flatten(),
            Protocol::Current => Some(reply),
        }
    })
}

fn of_job<T: Serialize>(
    node: &Node<'_>,
    answer: impl Fn(&Cell<'_>, &str, &Job) -> T + Send + Sync + 'static,
) -> Result<Box<dyn StandIn>> {
    node.expect::<Job>(ROWS)?;
    Ok(Box::new(Answers(move |cell: &Cell<'_>, name: &str| {
        answer(cell, name, &cell.row().expect("its rule has read the row"))
    })))
}

/// What a job is about: its part, or else the title and the problem of its spec.
fn subject<'a>(spec: &'a str, part: Option<&'a str>) -> [&'a str; 2] {
    match part {
        Some(part) => [part, ""],
        None => [title(spec), section(spec, PROBLEM)].map(Option::unwrap_or_default),
    }
}
