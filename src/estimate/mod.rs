//! Estimating tickets: a request becomes a spec and an impact analysis, and two isolated agents size it.
//!
//! `rules` holds the protocol as plain functions. The `operators` apply them to each `job` of a ticket;
//! `rounds` folds a job's answers into its result, and `totals` the jobs into the ticket's. `sources`
//! is what the agents may read, `stand_in` how the `builtin` models answer, and [`tables`] what a run leaves.

mod export;
mod job;
mod operators;
mod rounds;
mod rules;
mod sources;
mod stand_in;
pub mod tables;
pub mod tickets;
mod totals;

pub use export::export;
pub use job::Axes;
pub use operators::OPERATORS;
pub use rules::answer::{Axis, Class, Confidence, Outcome};
pub use rules::compare::{Comparison, Decision, Difference, Verdict};
pub use rules::contract::Contract;
pub use rules::gate::Stamp;
pub use rules::history::{Finished, scale_from};
pub use rules::precheck::{impact_defects, spec_defects};
pub use rules::quote::Quotable;
pub use rules::repair::{Plainness, Repair, repairs};
pub use rules::scale::{Anchor, Scale};
pub use rules::written::{Written, deviation};
pub use sources::Listed;
pub use tables::{Price, PriceState};
