//! `read_bundles`: bundles as tables of the graph. And the toolbox with which a `model` node reads them.

use futures::future::BoxFuture;
use serde::Deserialize;

use super::{Bundle, DocumentRow, FileTools, Limits, Mount, Scope, Tables};
use crate::graph::{self, Cell, Node, Operator, Plugin, Toolbox};
use crate::model::{Step, Tool, ToolCall};
use crate::table::Row;
use crate::tokens::Block;
use crate::{Halt, Result, Tokens};

/// The operators for bundles.
pub const OPERATORS: &[Operator] = &[Operator::table("read_bundles", read_bundles)];

/// The tools for the bundles on a `model` node's ports.
pub const TOOLBOX: Plugin<dyn Toolbox> = Plugin::new("bundles", toolbox);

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

fn toolbox(node: &Node<'_>) -> Result<Box<dyn Toolbox>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        #[serde(default)]
        folders: Vec<String>,
    }

    let (Config { folders }, bundles) = (node.config()?, Bundle::on_ports(node)?);
    node.embeds();
    Ok(Box::new(FileTools::of_bundles(&bundles, &Scope::new(&folders, &bundles)?)))
}

impl Toolbox for FileTools {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        self.tools()
    }

    fn call<'a>(
        &'a self,
        cell: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        Box::pin(async move { Ok(self.result_in(cell, step, call).await?.0) })
    }
}
