//! The `builtin` models, for each agent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::writers::Config;
use crate::Result;
use crate::estimate::job::Job;
use crate::estimate::operators::{NoKeys, scale};
use crate::estimate::rules::{Asked, Axis, Evidence, Protocol, Quotable};
use crate::estimate::stand_in::documents;
use crate::estimate::stand_in::sizing::{self, Scorer};
use crate::estimate::tickets::{request, ticket};
use crate::graph::{Cell, Node, ROWS, StandIn};
use crate::model::{Message, Said};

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

pub fn spec(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    let Config { protocol } = node.config()?;
    Ok(Box::new(Answers(move |cell: &Cell<'_>, _: &str| {
        let [title, text] = ticket(cell);
        documents::specs(title, text, &request([title, text])).reply(protocol)
    })))
}

pub fn impact(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    node.config::<NoKeys>()?;
    of_job(node, |_, _, job| documents::impact(&job.spec, job.part.as_deref()))
}

pub fn parts(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    node.config::<NoKeys>()?;
    of_job(node, |_, _, job| documents::parts(&job.spec))
}

/// The keys of a stand-in that sizes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sizing {
    #[serde(default)]
    scale: String,
    #[serde(default)]
    evidence: Evidence,
    #[serde(default)]
    protocol: Protocol,
}

pub fn class(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    sizer(node, Axis::Class, sizing::class)
}

pub fn score(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    let config: Sizing = node.config()?;
    let scorer = Scorer::new(config.protocol.scale(scale(node, &config.scale)?));
    sizer(node, Axis::Score, move |name, job| scorer.score(name, job))
}

fn sizer(
    node: &Node<'_>,
    axis: Axis,
    reply: impl Fn(&str, sizing::Job<'_>) -> Value + Send + Sync + 'static,
) -> Result<Box<dyn StandIn>> {
    let Sizing { evidence, protocol, .. } = node.config()?;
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
