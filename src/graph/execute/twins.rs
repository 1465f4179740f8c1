//! Cells that a plan cannot tell apart. One of them goes through the graph, and the others take its calls.

use itertools::Itertools;

use super::{Mode, Sweep};
use crate::graph::Variant;

impl Sweep {
    /// For each variant, the first one whose cells would be guessed alike. `None` if every cell must go
    /// its own way: the journal may hold replies for some, and a user's own pipeline may branch on a
    /// column that tells cells apart, such as the model's name in `answers`.
    pub(super) fn twins(&self, mode: Mode) -> Option<Vec<usize>> {
        let is_fresh_plan =
            matches!(mode, Mode::Plan(_)) && self.run.journal.index().has_no_cells();
        if !(is_fresh_plan && self.graph.pipeline.shipped) {
            return None;
        }
        let all = (0..self.run.variants.len()).map(|variant| self.likeness(variant)).collect_vec();
        Some(all.iter().map(|own| all.iter().take_while(|other| *other != own).count()).collect())
    }

    /// All of a variant that a guess can depend on: its parameters, and what stands in for its models.
    fn likeness(&self, variant: usize) -> impl PartialEq {
        let Variant { name, params } = &self.run.variants[variant];
        let steps = self.graph.declarations(variant).flat_map(|(_, declared)| &declared.steps);
        let models = steps.map(|step| self.models.model(name, step));
        (
            params.iter().map(|(name, param)| (name, &param.value)).collect_vec(),
            models.map(|it| (it.builtin(), it.output_limit(), it.context_window())).collect_vec(),
        )
    }
}
