//! Estimating tickets: a request becomes a spec and an impact analysis, and two isolated agents size it.
//!
//! `rules` holds the protocol as plain functions. The `operators` apply them to each `job` of a ticket;
//! `rounds` folds a job's answers into its result, and `totals` the jobs into the ticket's. `stand_in`
//! is how the `builtin` models answer, and `tables` what a run leaves.

pub mod board;
mod export;
mod job;
mod operators;
mod rounds;
mod rules;
mod stand_in;
mod tables;
pub(crate) mod tickets;
mod totals;

pub(crate) use export::export;
pub use operators::OPERATORS;
pub(crate) use rules::answer::Axis;
pub(crate) use rules::compare::{Comparison, Decision, Verdict};
pub(crate) use rules::contract::Contract;
pub(crate) use rules::history::{Finished, scale_from};
pub(crate) use rules::precheck::{impact_defects, spec_defects};
pub(crate) use rules::quote::Quotable;
pub(crate) use rules::repair::{Plainness, repairs};
pub(crate) use rules::scale::{Anchor, Scale};
pub(crate) use rules::written::{Written, deviation};
