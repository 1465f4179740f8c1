//! Estimating tickets: a request becomes a spec and an impact analysis, and two isolated agents size it.
//!
//! The order of the steps is in `pipelines/estimate`. Here, `rules` holds the protocol as plain
//! functions. `agents` lends them to the `model` nodes as contracts, with tools and a `stand_in` each.
//! The `operators` keep the books: a `job` has a `record` of its rounds, `totals` adds the jobs up to
//! the ticket's result, and `tables` is what a run leaves.
//! `price` adds a job's life among people.

mod agents;
pub mod board;
mod commands;
mod export;
mod job;
mod operators;
mod price;
mod record;
mod rules;
mod stand_in;
mod tables;
mod tickets;
mod totals;

use include_dir::include_dir;

use crate::Registry;
use crate::graph::Shipped;

static PIPELINES: [Shipped; 2] = [
    Shipped {
        name: "estimate",
        files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/estimate"),
        example: "--tickets fixtures/tickets.csv",
    },
    Shipped {
        name: "price",
        files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/price"),
        example: "--tickets fixtures/tickets.csv --limit 3 --variant nearest=builtin:nearest",
    },
];

/// Adds the pipelines `estimate` and `price`, all that they name, and their commands.
pub fn register(registry: &mut Registry) {
    registry.add_all(&PIPELINES).add_all(commands::COMMANDS);
    registry.add_all(operators::OPERATORS).add_all(board::OPERATORS).add_all(operators::REMOVED);
    registry.add_all(price::OPERATORS);
    registry.add_all(agents::RULES).add_all(agents::TOOLBOXES).add_all(stand_in::STAND_INS);
}
