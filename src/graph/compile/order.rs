//! The order in which cell nodes run.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::graph::checked::{CellNode, Leg, Waves, Work};
use crate::graph::scope::Scope;

/// The nodes that are in no loop. Within a stage, an item's own nodes and its cells take turns.
pub(super) fn legs(nodes: &[CellNode]) -> Vec<Leg> {
    let (mut turns, mut legs) = (vec![0; nodes.len()], BTreeMap::<_, Vec<_>>::new());
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.in_loop.is_none()) {
        let before = needs(nodes, index).filter(|&other| nodes[other].stage == node.stage);
        let after =
            before.map(|other| turns[other] + usize::from(nodes[other].scope != node.scope));
        let turn = after.max().unwrap_or(0);
        // Cells have the odd turns, so that as many of their nodes as possible share one.
        turns[index] = if node.scope == Scope::Cell { turn | 1 } else { turn };
        legs.entry((node.stage, turns[index], &node.scope)).or_default().push(index);
    }
    let leg = |((stage, _, scope), own): ((_, _, &Scope), Vec<_>)| Leg {
        stage,
        scope: scope.clone(),
        waves: waves(nodes, &own),
    };
    legs.into_iter().map(leg).collect()
}

/// Sorts `some` of the nodes, which are in order, by how many of the others each must wait for.
pub(super) fn waves(nodes: &[CellNode], some: &[usize]) -> Waves {
    let mut depths = BTreeMap::new();
    for &index in some {
        let after = needs(nodes, index).filter_map(|other| Some(depths.get(&other)? + 1)).max();
        depths.insert(index, after.unwrap_or(0_usize));
    }
    let waves = depths.into_iter().map(|(index, depth)| (depth, index)).into_group_map();
    waves.into_iter().sorted().map(|(_, wave)| wave).collect()
}

/// The nodes that must have run before this one can. A loop needs what the nodes in it need.
fn needs(nodes: &[CellNode], index: usize) -> impl Iterator<Item = usize> {
    let first = match &nodes[index].work {
        Work::Loop(inner) => inner.body.start,
        _ => index,
    };
    let parents = nodes[first..=index].iter().flat_map(|node| &node.parents);
    parents.copied().filter(move |&parent| parent < first)
}
