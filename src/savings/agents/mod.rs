//! The agents that explore bundles, debate, and propose savings; and the people and the judge after them.
//!
//! The operators run in this order. `context` decides what agents are shown of each bundle. `explore`
//! turns a bare objective into approaches. `propose` takes the bundles in turn, through debate,
//! generation, review, the last gates and the expert's verdict. `verdicts` keeps those for later runs,
//! `cite` says what each candidate rests on, and `judge` holds it all to the answer key.
//!
//! Agents start from a `briefing`, work in a `library` through `tools`, and answer with the `replies`.
//! With no model, a `stand_in` answers.

mod briefing;
mod cite;
mod context;
mod dimension;
mod explore;
mod judge;
mod library;
mod prices;
mod propose;
mod replies;
mod role;
mod stand_in;
mod tools;
mod verdicts;
mod wording;

use crate::graph::Operator;

/// The operators of the pipelines `savings` and `ledger`.
pub const OPERATORS: &[Operator] = &[
    Operator::cell("savings.context", context::build),
    Operator::cell("savings.explore", explore::build),
    Operator::cell("savings.propose", propose::build),
    Operator::cell("savings.cite", cite::build),
    Operator::cell("savings.judge", judge::build),
    Operator::table("savings.read_verdicts", verdicts::read),
    Operator::cell("savings.keep_verdicts", verdicts::keep),
    Operator::table("savings.ledger", verdicts::ledger),
];

/// The keys of a node that has none.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoKeys {}
