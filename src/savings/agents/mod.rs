//! What `pipelines/savings` names: rules for the agents' replies, their tools and stand-ins, and the
//! operators between them. The order of the work is in those files, and nothing here calls a model.
//!
//! | Module | Its part |
//! |---|---|
//! | `project` | Opens the `library` of settings and bundles, and decides the `context` that agents are shown of each |
//! | `explore` | From a bare objective to approaches |
//! | `progress` | One bundle's agenda, limits and state, from its start to its close |
//! | `debate`, `sides`, `generate`, `work` | The case for each approach, and its candidate as it is validated and reviewed |
//! | `record`, `judge` | The tables, and how the work measures up to the answer key |
//!
//! Their state goes from node to node as a [`Carried`](crate::graph::Carried) value.

mod context;
mod debate;
mod dimension;
mod explore;
mod generate;
mod judge;
mod library;
mod meter;
mod prices;
mod progress;
mod project;
mod record;
mod replies;
mod sides;
mod stand_in;
mod tools;
mod work;

pub use record::{CoverageRow, TryRow};

use crate::Registry;
use crate::graph::{Operator, Removed};

const OPERATORS: &[Operator] = &[
    Operator::cell("savings.project", project::build),
    Operator::row("savings.revise_plan", explore::revise_plan),
    Operator::row("savings.agenda", progress::agenda),
    Operator::row("savings.schedule", progress::schedule),
    Operator::row("savings.hear", sides::hear),
    Operator::row("savings.approaches", progress::approaches),
    Operator::row("savings.validate", generate::validate),
    Operator::row("savings.settle", generate::settle),
    Operator::row("savings.last_gates", generate::last_gates),
    Operator::row("savings.tally", progress::tally),
    Operator::row("savings.close", progress::close),
    Operator::row("savings.record", record::build),
    Operator::cell("savings.judge", judge::build),
];

const UPGRADE: &str = "`savings` is now made of general nodes. Move your copy aside, run \
    `svep init savings`, and carry your parameters and prompts over to the new one. \
    Your generator.md must end with {{ errors -}}, as the new one does";

const REMOVED: &[Removed] = &[
    Removed { name: "savings.context", upgrade: UPGRADE },
    Removed { name: "savings.explore", upgrade: UPGRADE },
    Removed { name: "savings.propose", upgrade: UPGRADE },
    Removed { name: "savings.cite", upgrade: UPGRADE },
];

pub(super) fn register(registry: &mut Registry) {
    registry.add_all(OPERATORS).add_all(REMOVED);
    registry.add_all(explore::RULES).add_all(sides::RULES).add(&generate::RULE);
    registry.add_all(tools::TOOLBOXES).add_all(stand_in::STAND_INS);
}
