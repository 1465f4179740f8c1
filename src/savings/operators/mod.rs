//! The rules of this module as nodes of a graph.
//!
//! Two setup operators read the cost lines (`costs`) and the mandates (`mandates`). A [`Validation`]
//! is built from their tables: it judges candidates, and writes the `tables` that every pipeline with a
//! validator has. The cell operator `validate` is little more than that.

mod costs;
mod mandates;
mod ruled;
mod tables;
mod validate;
mod validation;
mod workings;

pub use mandates::{AnswerKeyRow, MandateRow, MandatedRow};
pub use ruled::RuledCandidate;
pub use tables::{CandidateLineRow, CandidateRow};
pub use validation::{Site, Validation};
pub use workings::Workings;

use crate::Result;
use crate::documents::Bundle;
use crate::graph::{Node, Operator};

/// The operators that need no model.
pub const OPERATORS: &[Operator] = &[
    Operator::table("read_costs", costs::read),
    Operator::table("count_cost_lines", costs::count),
    Operator::table("read_mandates", mandates::read),
    Operator::cell("validate", validate::build),
];

/// The bundles on the ports `mounts` and `documents`; none if those are not connected.
pub fn bundles(node: &Node<'_>) -> Result<Vec<Bundle>> {
    if node.has("mounts") { Bundle::on_ports(node) } else { Ok(Vec::new()) }
}
