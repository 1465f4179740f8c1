//! The operator `savings.cite`: the concepts that each candidate's agents had before them.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::NoKeys;
use super::context::DeliveredRow;
use super::propose::{Coverage, CoverageRow};
use super::tools::ToolCallRow;
use crate::documents::Bundle;
use crate::graph::{Cell, CellOperator, Node};
use crate::table::{Row, row, words};
use crate::{Halt, Result};

words! {
    /// How a cited text reached the agents.
    pub enum Reach { Whole, Delivered, Opened }
}

row! {
    /// A concept that a candidate's agents had before them.
    pub struct CitationRow {
        /// The candidate.
        pub candidate_id: String,
        /// Its bundle.
        pub bundle_id: String,
        /// The concept; null where the whole bundle was sent, which is no grounding.
        pub concept_id: Option<String>,
        /// `delivered` in a cut, `opened` with a tool, or `whole`.
        pub scope: Reach,
        /// The concept's file on disk, or the bundle's folder.
        pub locator: String,
        /// Whether it is the requirement that the debate declared as binding the candidate.
        pub binding: bool,
    }
}

struct Cite(Vec<Bundle>);

/// Reads the ports `coverage`, `delivered`, `tool_calls`, `mounts` and `documents`.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let NoKeys {} = node.config()?;
    node.expect::<CoverageRow>("coverage")?;
    node.expect::<DeliveredRow>("delivered")?;
    node.expect::<ToolCallRow>("tool_calls")?;
    Ok(Box::new(Cite(Bundle::on_ports(node)?)))
}

impl CellOperator for Cite {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![("citations", CitationRow::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (delivered, calls) = (cell.rows("delivered")?, cell.rows("tool_calls")?);
            let mut candidates = cell.rows::<CoverageRow>("coverage")?;
            candidates.retain(|row| row.outcome != Coverage::NotEvaluated);
            for bundle in &self.0 {
                let seen = seen(bundle.id(), &delivered, &calls);
                let own = candidates.iter().filter(|row| row.bundle_id == bundle.id());
                let cited =
                    own.cartesian_product(&seen).map(|(row, &seen)| cite(bundle, row, seen));
                cell.push("citations", cited.collect_vec());
            }
            Ok(())
        }
        .boxed()
    }
}

/// Each concept of a bundle that was delivered or opened, once.
fn seen<'a>(
    bundle_id: &str,
    delivered: &'a [DeliveredRow],
    calls: &'a [ToolCallRow],
) -> Vec<(Option<&'a str>, Reach)> {
    let delivered = delivered.iter().filter(|row| row.bundle_id == bundle_id).map(|row| {
        let id = row.concept_id.as_deref();
        (id, id.map_or(Reach::Whole, |_| Reach::Delivered))
    });
    let calls = calls.iter().filter(|call| call.bundle_id.as_deref() == Some(bundle_id));
    let opened = calls.filter_map(|call| Some((Some(call.concept_id.as_deref()?), Reach::Opened)));
    delivered.chain(opened).unique_by(|(id, _)| *id).collect()
}

fn cite(
    bundle: &Bundle,
    candidate: &CoverageRow,
    (id, scope): (Option<&str>, Reach),
) -> CitationRow {
    let file = id.map(|id| bundle.locate(id).display().to_string());
    CitationRow {
        candidate_id: candidate.approach_id.clone(),
        bundle_id: candidate.bundle_id.clone(),
        concept_id: id.map(Into::into),
        scope,
        locator: file.unwrap_or_else(|| bundle.mount().root.clone()),
        binding: id.is_some() && id == candidate.requirement.as_deref(),
    }
}
