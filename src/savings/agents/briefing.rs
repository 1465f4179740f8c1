//! The rows of `savings.context`, as the agents of a cell take them.

use super::context::{ContextRow, DeliveredRow, Mode};
use crate::Result;
use crate::graph::{Cell, Node};
use crate::table::{array, column, text_at};
use crate::tokens::Block;

/// What a cell's agents are shown of one bundle.
pub struct Briefing {
    pub bundle_id: String,
    pub mode: Mode,
    /// Every agent's prompt starts with it, so that a provider's cache serves them all.
    pub block: Block,
    delivered: Vec<DeliveredRow>,
}

impl Briefing {
    /// Checks the ports `contexts` and `delivered`.
    pub fn expect(node: &Node<'_>) -> Result<()> {
        node.expect::<ContextRow>("contexts")?;
        node.expect::<DeliveredRow>("delivered")
    }

    /// One for each bundle that the cell's mandate is for.
    pub fn all(cell: &Cell<'_>) -> Result<Vec<Self>> {
        let (contexts, delivered) =
            (cell.batch("contexts"), cell.rows::<DeliveredRow>("delivered")?);
        let (texts, modes) = (array(contexts, "text")?, column::<Mode>(contexts, "context")?);
        let briefing = |(row, bundle_id): (usize, String)| {
            let (mode, text) = (modes[row], text_at(texts, row).unwrap_or_default());
            let delivered =
                delivered.iter().filter(|d| d.bundle_id == bundle_id).cloned().collect();
            Self { block: cell.block(mode.block_name(), text).shared(), bundle_id, mode, delivered }
        };
        Ok(column(contexts, "bundle_id")?.into_iter().enumerate().map(briefing).collect())
    }

    /// Whether the concept is in the prompt.
    pub fn holds(&self, concept_id: &str) -> bool {
        self.delivered.iter().any(|row| row.concept_id.as_ref().is_none_or(|id| id == concept_id))
    }
}
