//! The toolbox `estimate.sources`: what the specifier and the assessor may read.

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::documents::{FileTools, Repository, Source};
use crate::graph::{Cell, Node, Toolbox};
use crate::model::{Step, Tool, ToolCall};
use crate::table::Row;
use crate::tokens::Block;
use crate::{Halt, Result};

const SOURCES: &str = "sources";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// With none, the prompt does not speak of the sources either.
    turns: u32,
}

struct Sources(FileTools);

/// The files on the node's port `sources`, if it has one.
pub fn repository(node: &Node<'_>) -> Result<Repository> {
    let none = || Ok(RecordBatch::new_empty(Source::schema()));
    Repository::new(&if node.has(SOURCES) { node.setup(SOURCES) } else { none() }?)
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn Toolbox>> {
    let (Config { turns }, repository) = (node.config()?, repository(node)?);
    let roots = if turns == 0 { String::new() } else { repository.roots() };
    node.offer(SOURCES, Block::new(SOURCES, roots).shared());
    Ok(Box::new(Sources(FileTools::of_repository(&repository))))
}

impl Toolbox for Sources {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        self.0.tools()
    }

    fn call<'a>(
        &'a self,
        _: &'a Cell<'a>,
        _: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        Box::pin(std::future::ready(Ok(Block::new(
            "tool_result",
            self.0.answer(&call.name, &call.arguments),
        ))))
    }
}
