//! What is asked of a model, in no provider's terms.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Said;
use crate::table::words;
use crate::tokens::{Block, Text};
use crate::{CellKey, Hash, Tokens};

words! {
    /// Who a message is from.
    pub enum Speaker {
        /// Standing instructions.
        System,
        /// The prompt.
        User,
        /// An earlier reply.
        Assistant,
        /// The result of a tool call.
        Tool,
    }
}

/// One message of a conversation.
#[derive(Debug, Clone)]
pub struct Message {
    /// Who it is from.
    pub speaker: Speaker,
    /// What it says.
    pub text: Text,
    /// The tools that an assistant's message calls.
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool's message answers.
    pub tool_call_id: Option<String>,
    /// See [`Said::native`].
    pub native: Option<Value>,
}

impl Message {
    /// A message that is only text.
    pub fn new(speaker: Speaker, text: impl Into<Text>) -> Self {
        Self {
            speaker,
            text: text.into(),
            tool_calls: Vec::new(),
            tool_call_id: None,
            native: None,
        }
    }
}

/// A tool that a model may call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tool {
    /// The name that the model calls it by.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

/// A model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id that the result must cite.
    pub id: String,
    /// The tool's name, which may be one that does not exist.
    pub name: String,
    /// The arguments as JSON text, which may be invalid.
    pub arguments: String,
}

impl ToolCall {
    /// Our count of its name and its arguments.
    pub fn tokens(&self) -> Tokens {
        crate::tokens::count(&self.name) + crate::tokens::count(&self.arguments)
    }
}

/// The JSON Schema that a reply is asked to follow.
#[derive(Debug, Clone)]
pub struct OutputSchema {
    name: String,
    schema: Value,
    hash: Hash,
    tokens: Tokens,
}

impl OutputSchema {
    /// Takes a plain JSON Schema; each provider adapts it to what its API accepts.
    pub fn new(name: &str, schema: Value) -> Self {
        let (hash, tokens) =
            (Hash::of_json(&(name, &schema)), crate::tokens::count(&schema.to_string()));
        Self { name: name.to_owned(), schema, hash, tokens }
    }

    /// The name that is sent with it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The schema as it was given.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// The count of the schema as JSON text.
    pub fn tokens(&self) -> Tokens {
        self.tokens
    }

    /// The hash of name and schema.
    pub fn hash(&self) -> Hash {
        self.hash
    }
}

/// The part of `root` that the `$ref` of `schema` names. It is a URL's fragment, so `%20` is a space.
pub(crate) fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let path = schema["$ref"].as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(path).decode_utf8_lossy())
}

/// Computes what the `builtin` stand-in of the given name says next in a conversation.
pub type StandInFn<'a> = &'a (dyn Fn(&str, &[Message]) -> Said + Sync);

/// One request to a model.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The conversation so far.
    pub messages: &'a [Message],
    /// The shape that the answer should have.
    pub schema: Option<&'a OutputSchema>,
    /// The tools on offer.
    pub tools: &'a [Tool],
    /// The operator's own rule-based answer, for `builtin` variants and for planning.
    pub stand_in: StandInFn<'a>,
}

impl Request<'_> {
    /// The exact `o200k_base` count of the texts, tool calls and tool results, with no framing added.
    pub fn counted_tokens(&self) -> Tokens {
        let count = |message: &Message| {
            message.text.tokens() + message.tool_calls.iter().map(ToolCall::tokens).sum()
        };
        self.messages.iter().map(count).sum()
    }

    /// The blocks at its start that are the same for all items, and so worth a prompt cache.
    pub(super) fn shared_prefix(&self) -> impl Iterator<Item = &Block> {
        let blocks = self.messages.iter().flat_map(|message| &message.text.0);
        blocks.take_while(|block| block.is_shared())
    }

    /// Whether it holds an image or a PDF, whose tokens are only estimated.
    pub fn has_files(&self) -> bool {
        self.messages.iter().flat_map(|message| &message.text.0).any(Block::is_file)
    }

    /// The length of its texts.
    pub(super) fn bytes(&self) -> usize {
        self.messages.iter().map(|message| message.text.bytes()).sum()
    }
}

/// Where in a cell a call is made. No two calls of one node share a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The label under which its tokens are added up.
    pub phase: Arc<str>,
    /// The agent that speaks, such as `scorer`.
    pub role: Arc<str>,
    /// The part of the item or the approach, where a cell has several.
    pub part: Option<Arc<str>>,
    /// The round of a debate, or of reruns after rulings. From 1.
    pub round: u32,
    /// 2 in a double run, else 1.
    pub run: u32,
    /// 1, and one more for each retry on a broken contract.
    pub attempt: u32,
    /// 1, and one more after each batch of tool results.
    pub turn: u32,
}

impl Step {
    /// The first call of `role` in `phase`.
    pub fn new(phase: impl Into<Arc<str>>, role: impl Into<Arc<str>>) -> Self {
        Self {
            phase: phase.into(),
            role: role.into(),
            part: None,
            round: 1,
            run: 1,
            attempt: 1,
            turn: 1,
        }
    }
}

/// A request together with its place in the run.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The hash of the request, the model's settings and the place. The journal files the reply under it.
    pub key: Hash,
    /// The cell that makes it.
    pub cell: &'a CellKey,
    /// The node that makes it.
    pub node: &'a str,
    /// Its place within that node.
    pub step: &'a Step,
    /// What is asked.
    pub request: Request<'a>,
    /// [`Request::counted_tokens`].
    pub counted: Tokens,
    /// The item's position in the start order. When calls must queue, the lowest goes first.
    pub priority: usize,
}
