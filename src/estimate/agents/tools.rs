//! The toolbox `estimate.sources`: what the specifier and the assessor may read, and a note of what they did.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;

use crate::documents::{FileTools, Repository, Source};
use crate::graph::{Cell, Node, Toolbox};
use crate::model::{Step, Tool, ToolCall};
use crate::table::{Row, row};
use crate::tokens::Block;
use crate::{Halt, Result};

const SOURCES: &str = "sources";
const OPENED: &str = "opened";

row! {
    /// A file that an agent has read.
    struct Opened {
        /// Its path, as the tools take it.
        path: String,
    }
}

/// The files on the node's port `sources`, if it has one.
pub fn repository(node: &Node<'_>) -> Result<Repository> {
    let none = || Ok(RecordBatch::new_empty(Source::schema()));
    Repository::new(&if node.has(SOURCES) { node.setup(SOURCES) } else { none() }?)
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn Toolbox>> {
    let (turns, repository) = (node.key::<u32>("turns")?, repository(node)?);
    // With no turns, the prompt does not speak of the sources either.
    let roots = if turns == 0 { String::new() } else { repository.roots() };
    node.embeds();
    node.offer(SOURCES, Block::new(SOURCES, roots).shared());
    Ok(Box::new(Sources(FileTools::of_repository(&repository))))
}

/// The tools for files, with a note of what they open.
struct Sources(FileTools);

impl Toolbox for Sources {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        self.0.tools()
    }

    fn call<'a>(
        &'a self,
        cell: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        Box::pin(async move {
            let (result, opened) = self.0.result_in(cell, step, call).await?;
            cell.push(OPENED, Vec::from_iter(opened.map(|path| Opened { path })));
            Ok(result)
        })
    }

    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(OPENED, Opened::schema())]
    }
}
