//! What the `model` nodes of `estimate` and `price` are lent: a contract and a stand-in for each agent,
//! and the tools of those who write.

mod sizers;
mod stand_ins;
mod tools;
mod writers;

pub(super) use sizers::Sizing;
pub(super) use tools::reading;
pub(super) use writers::Draft;

use crate::Registry;
use crate::graph::{Plugin, Rule, StandIn, Toolbox};

const RULES: &[Plugin<dyn Rule>] = &[
    Plugin::new("estimate.spec", writers::spec),
    Plugin::new("estimate.impact", writers::impact),
    Plugin::new("estimate.parts", writers::parts),
    Plugin::new("estimate.sizing", sizers::build),
];

const STAND_INS: &[Plugin<dyn StandIn>] = &[
    Plugin::new("estimate.spec", stand_ins::spec),
    Plugin::new("estimate.impact", stand_ins::impact),
    Plugin::new("estimate.parts", stand_ins::parts),
    Plugin::new("estimate.class", stand_ins::class),
    Plugin::new("estimate.score", stand_ins::score),
];

const TOOLBOXES: &[Plugin<dyn Toolbox>] = &[Plugin::new("estimate.sources", tools::build)];

pub(super) fn register(registry: &mut Registry) {
    registry.add_all(RULES).add_all(STAND_INS).add_all(TOOLBOXES);
}
