//! `read_bundles`: bundles as tables of the graph.

use serde::Deserialize;

use super::{Bundle, DocumentRow, Limits, Mount, Tables};
use crate::graph::{self, Node, Operator};
use crate::table::Row;
use crate::{Result, Tokens};

/// The operators for bundles.
pub const OPERATORS: &[Operator] = &[Operator::table("read_bundles", read_bundles)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The input that names the folders.
    input: String,
    /// The budget that the column `cut_tokens` assumes.
    cut_budget: Option<Tokens>,
}

fn read_bundles(node: &Node<'_>) -> Result<graph::Tables> {
    let Config { input, cut_budget } = node.config()?;
    let tables = Tables::read(node.input(&input)?, cut_budget.unwrap_or(Limits::default().budget))?;
    tables.notices.into_iter().for_each(|notice| node.run.notice(notice));
    for mount in Mount::from_batch(&tables.mounts)? {
        node.run.record_hash(format!("bundle {}", mount.bundle_id), mount.r#ref);
    }
    Ok(vec![
        ("bundles", tables.bundles),
        ("concepts", tables.concepts),
        ("links", tables.links),
        ("mounts", tables.mounts),
        ("documents", tables.documents),
    ])
}

impl Bundle {
    /// The bundles on a node's ports `mounts` and `documents`. No text is copied.
    pub fn on_ports(node: &Node<'_>) -> Result<Vec<Self>> {
        node.expect::<Mount>("mounts").and(node.expect::<DocumentRow>("documents"))?;
        Self::from_tables(&node.setup("mounts")?, &node.setup("documents")?)
    }
}
