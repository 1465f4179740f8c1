//! The toolbox `estimate.sources`: what the specifier and the assessor may read.

use arrow::array::RecordBatch;
use serde::Deserialize;

use crate::Result;
use crate::documents::{FileTools, Repository, Source};
use crate::graph::{Node, Toolbox};
use crate::table::Row;
use crate::tokens::Block;

const SOURCES: &str = "sources";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// With none, the prompt does not speak of the sources either.
    turns: u32,
}

/// The files on the node's port `sources`, if it has one.
pub fn repository(node: &Node<'_>) -> Result<Repository> {
    let none = || Ok(RecordBatch::new_empty(Source::schema()));
    Repository::new(&if node.has(SOURCES) { node.setup(SOURCES) } else { none() }?)
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn Toolbox>> {
    let (Config { turns }, repository) = (node.config()?, repository(node)?);
    let roots = if turns == 0 { String::new() } else { repository.roots() };
    node.embeds();
    node.offer(SOURCES, Block::new(SOURCES, roots).shared());
    Ok(Box::new(FileTools::of_repository(&repository)))
}
