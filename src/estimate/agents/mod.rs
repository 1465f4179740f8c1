//! What the `model` nodes of `estimate` and `price` are lent: a contract for each agent, and the tools
//! of those who write.

mod sizers;
mod tools;
mod writers;

pub(super) use sizers::Sizing;
pub(super) use writers::Draft;

use crate::graph::{Plugin, Rule, Toolbox};

pub const RULES: &[Plugin<dyn Rule>] = &[
    Plugin::new("estimate.spec", writers::spec),
    Plugin::new("estimate.impact", writers::impact),
    Plugin::new("estimate.parts", writers::parts),
    Plugin::new("estimate.sizing", sizers::build),
];

pub const TOOLBOXES: &[Plugin<dyn Toolbox>] = &[Plugin::new("estimate.sources", tools::build)];
