//! Cells that a plan cannot tell apart. One of them goes through the graph, and the others take its calls.

use itertools::Itertools;

use super::{Mode, Sweep};
use crate::graph::Variant;
use crate::graph::checked::{CellNode, Feed, Port, Work};
use crate::graph::scope::Scope;

/// The columns that say which model answered, as `attempts` has them.
const MODEL_COLUMNS: [&str; 2] = ["model", "effort"];

impl Sweep {
    /// Whether the pass is a plan, and no journal holds a reply for it.
    pub(super) fn is_fresh_plan(&self, mode: Mode) -> bool {
        matches!(mode, Mode::Plan(_))
            && self.run.journal.index().has_no_cells()
            && self.reuse.earlier.is_empty()
    }

    /// For each variant, the first one whose cells would be guessed alike. `None` if every cell must go
    /// its own way: the journal may hold replies for some, or the pipeline can tell them apart.
    pub(super) fn twins(&self, mode: Mode) -> Option<Vec<usize>> {
        let tells_apart = |node| self.tells_cells_apart(node);
        if !self.is_fresh_plan(mode) || self.graph.cell_nodes.iter().any(tells_apart) {
            return None;
        }
        let all = (0..self.run.variants.len()).map(|variant| self.likeness(variant)).collect_vec();
        Some(all.iter().map(|own| all.iter().take_while(|other| *other != own).count()).collect())
    }

    /// Whether it sees several cells at once, or the file's own text there can see a model's name.
    fn tells_cells_apart(&self, node: &CellNode) -> bool {
        let names_model = |port: &Port| {
            port.feeds.iter().any(|(feed, _)| matches!(feed, Feed::Cell { .. }))
                && MODEL_COLUMNS.iter().any(|name| port.columns.index_of(name).is_ok())
        };
        let has_conditions = |port: &Port| port.feeds.iter().any(|(_, when)| !when.is_empty());
        let reads_cells =
            node.parents.iter().any(|&parent| self.graph.cell_nodes[parent].scope == Scope::Cell);
        let sees_model = match &node.work {
            Work::Operator(_, instances) => instances.iter().any(|instance| {
                let computes =
                    instance.built.declarations.has_expressions || instance.bypass.is_some();
                instance
                    .ports
                    .iter()
                    .any(|port| names_model(port) && (computes || has_conditions(port)))
            }),
            Work::Loop(inner) => {
                inner.instances.iter().any(|it| names_model(&it.rows) || names_model(&it.next))
            }
            Work::RoundStart => false,
        };
        sees_model || !node.stage_tables.is_empty() || (reads_cells && node.scope != Scope::Cell)
    }

    /// All of a variant that a guess can depend on: its parameters, and what stands in for its models.
    fn likeness(&self, variant: usize) -> impl PartialEq {
        let Variant { name, params } = &self.run.variants[variant];
        let own = self.graph.cell_nodes.iter().filter(|node| node.scope == Scope::Cell);
        let steps = own
            .filter_map(|node| node.declarations().nth(variant))
            .flat_map(|declared| &declared.steps);
        let models = steps.map(|step| self.models.model(name, step));
        (
            params.iter().map(|(name, param)| (name, &param.value)).collect_vec(),
            models.map(|it| (it.builtin(), it.output_limit(), it.context_window())).collect_vec(),
        )
    }
}
