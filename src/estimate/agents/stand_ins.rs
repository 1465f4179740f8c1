//! The `builtin` models, for each agent.

use serde::Serialize;

use super::writers::ticket;
use crate::Result;
use crate::estimate::job::Job;
use crate::estimate::operators::{NoKeys, ScaleKey};
use crate::estimate::stand_in::documents;
use crate::estimate::stand_in::sizing::{self, Scorer};
use crate::estimate::tickets::request;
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
    node.config::<NoKeys>()?;
    Ok(Box::new(Answers(|cell: &Cell<'_>, _: &str| {
        let (title, text) = ticket(cell);
        documents::specs(title, text, &request(title, text))
    })))
}

pub fn impact(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    node.config::<NoKeys>()?;
    of_job(node, |_, job| documents::impact(job.spec, job.part))
}

pub fn parts(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    node.config::<NoKeys>()?;
    of_job(node, |_, job| documents::parts(job.spec))
}

pub fn class(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    node.config::<NoKeys>()?;
    of_job(node, sizing::class)
}

pub fn score(node: &Node<'_>) -> Result<Box<dyn StandIn>> {
    let scorer = Scorer::new(node.config::<ScaleKey>()?.read(node)?);
    of_job(node, move |name, job| scorer.score(name, job))
}

fn of_job<T: Serialize>(
    node: &Node<'_>,
    answer: impl Fn(&str, sizing::Job<'_>) -> T + Send + Sync + 'static,
) -> Result<Box<dyn StandIn>> {
    node.expect::<Job>(ROWS)?;
    Ok(Box::new(Answers(move |cell: &Cell<'_>, name: &str| {
        let Job { spec, impact, part, .. } = &cell.row().expect("its rule has read the row");
        answer(name, sizing::Job { id: &cell.key().item_id, spec, impact, part: part.as_deref() })
    })))
}
