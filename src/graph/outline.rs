//! The shape of a graph, which a run keeps so that it can be drawn.

use itertools::Itertools;

use super::checked::{Graph, Work};
use crate::journal::NodeRecord;

impl Graph {
    /// The nodes that run per cell, each after those that it reads. A loop has a start and an end.
    pub fn outline(&self) -> Vec<NodeRecord> {
        (0..self.cell_nodes.len()).map(|position| self.record(position)).collect()
    }

    fn record(&self, position: usize) -> NodeRecord {
        let node = &self.cell_nodes[position];
        let (op, reads, repeats) = match &node.work {
            Work::Operator(..) => {
                let declared = self.pipeline.nodes.iter().find(|it| it.name == node.name);
                (declared.map(|it| it.operator.name), self.sources(position), None)
            }
            Work::RoundStart => {
                (Some("loop"), self.sources(node.in_loop.unwrap_or(position)), None)
            }
            Work::Loop(inner) => {
                let members =
                    inner.body.clone().filter(|it| self.cell_nodes[*it].in_loop == Some(position));
                (None, members.collect(), Some(self.drawn_name(inner.body.start)))
            }
        };
        let reads = reads.into_iter().map(|it| self.drawn_name(it)).collect();
        NodeRecord { name: self.drawn_name(position), op: op.map(str::to_owned), reads, repeats }
    }

    /// The nodes that one reads, directly or through SQL over their rows.
    fn sources(&self, position: usize) -> Vec<usize> {
        let node = &self.cell_nodes[position];
        let through_tables =
            node.stage_tables.iter().flat_map(|it| &self.stage_tables[*it].sources);
        node.parents.iter().chain(through_tables).copied().unique().collect()
    }

    fn drawn_name(&self, position: usize) -> String {
        let node = &self.cell_nodes[position];
        match node.work {
            Work::Loop(_) => format!("{} ends", node.name),
            _ => node.name.to_string(),
        }
    }
}
