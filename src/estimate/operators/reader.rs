//! What the specifier and the assessor have in common: a prompt, a schema and tools over the sources.

use arrow::array::RecordBatch;
use serde::Deserialize;
use serde_json::Value;

use super::ATTEMPTS;
use crate::documents::{FileTools, Repository, Source};
use crate::estimate::job::JobId;
use crate::estimate::rules::documents::document_hash;
use crate::estimate::tables::{Document, DocumentKind};
use crate::graph::{Agent, Cell, Node, Template, Toolbox, Variable};
use crate::model::{Message, OutputSchema, Speaker, StandIn, Step, Tool, ToolCall};
use crate::table::Row;
use crate::tokens::Block;
use crate::{Hash, Result};

const SOURCES: &str = "sources";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(rename = "prompt")]
    _prompt: String,
    tool_turns: u32,
}

/// An agent that writes documents, and may read the sources first.
pub struct Reader {
    prompt: Template,
    schema: OutputSchema,
    files: FileTools,
    manifest_hash: Hash,
    /// The top folders, for the prompt.
    roots: Block,
    tools: Vec<Tool>,
    tool_turns: u32,
}

impl Reader {
    /// The prompt can use `sources` and these `variables`.
    pub fn new(node: &Node<'_>, name: &str, schema: Value, variables: &[&str]) -> Result<Self> {
        let Config { tool_turns, .. } = node.config()?;
        let prompt = node.template("prompt", &[variables, &[SOURCES]].concat())?;
        let sources = match node.has(SOURCES) {
            true => node.setup(SOURCES)?,
            false => RecordBatch::new_empty(Source::schema()),
        };
        let repository = Repository::new(&sources)?;
        let files = FileTools::of_repository(&repository);
        let tools = if tool_turns == 0 { Vec::new() } else { files.tools().to_vec() };
        let roots =
            Block::new(SOURCES, if tools.is_empty() { String::new() } else { repository.roots() })
                .shared();
        let (schema, manifest_hash) = (OutputSchema::new(name, schema), repository.hash());
        Ok(Self { prompt, schema, files, manifest_hash, roots, tools, tool_turns })
    }

    pub fn agent<'a>(&'a self, stand_in: StandIn<'a>) -> Agent<'a> {
        let tools = (!self.tools.is_empty()).then_some((self as &dyn Toolbox, self.tool_turns));
        Agent { schema: Some(&self.schema), tools, attempts: ATTEMPTS, ..Agent::new(stand_in) }
    }

    pub fn prompt(
        &self,
        cell: &Cell<'_>,
        mut variables: Vec<(&str, Variable)>,
    ) -> Result<Vec<Message>> {
        variables.push((SOURCES, self.roots.clone().into()));
        Ok(vec![Message::new(Speaker::User, cell.render(&self.prompt, &variables)?)])
    }

    pub fn document(&self, job: JobId, kind: DocumentKind, version: u32, text: String) -> Document {
        let (JobId { spec, part }, manifest_hash) = (job, self.manifest_hash);
        Document { spec, part, kind, version, hash: document_hash(&text), manifest_hash, text }
    }
}

impl Toolbox for Reader {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        &self.tools
    }

    fn call<'a>(
        &'a self,
        _: &'a Cell<'a>,
        _: &'a Step,
        call: &'a ToolCall,
    ) -> futures::future::BoxFuture<'a, Result<Block, crate::Halt>> {
        Box::pin(std::future::ready(Ok(Block::new(
            "tool_result",
            self.files.answer(&call.name, &call.arguments),
        ))))
    }
}
