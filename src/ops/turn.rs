//! A chat message as data sets and the vendors' APIs hold it.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::graph::Cell;
use crate::model::{Message, Speaker, ToolCall};
use crate::table::text_of;
use crate::tokens::Text;
use crate::{Error, Result, bail};

const SHAPE: &str = r#"messages read like [{"role": "user", "content": "Hello"}]"#;

pub(super) struct Turn {
    pub speaker: Speaker,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    tool_call_id: Option<String>,
}

impl Turn {
    pub fn all(list: &Value) -> Result<Vec<Self>> {
        let list = list.as_array().ok_or_else(|| Error::new("this is not a list").hint(SHAPE))?;
        let numbered = |(index, message)| {
            Self::read(message)
                .map_err(|cause| Error::new(format!("message {}: {cause}", index + 1)).hint(SHAPE))
        };
        list.iter().enumerate().map(numbered).collect()
    }

    fn read(message: &Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct RawMessage {
            #[serde(alias = "from")]
            role: String,
            #[serde(alias = "value", default)]
            content: Value,
            tool_calls: Option<Vec<Value>>,
            tool_call_id: Option<String>,
        }

        let RawMessage { role, content, tool_calls, tool_call_id } =
            RawMessage::deserialize(message)?;
        let speaker = match role.to_lowercase().as_str() {
            "system" | "developer" => Speaker::System,
            "user" | "human" => Speaker::User,
            "assistant" | "gpt" | "ai" | "model" => Speaker::Assistant,
            "tool" if tool_call_id.is_some() => Speaker::Tool,
            "tool" => bail!("a tool's message needs a `tool_call_id`"),
            _ => bail!("the role `{role}` is not system, user, assistant or tool"),
        };
        let tool_calls: Vec<_> = tool_calls.iter().flatten().map(tool_call).try_collect()?;
        let text = match content {
            Value::String(text) => text,
            Value::Null if !tool_calls.is_empty() => String::new(),
            Value::Array(parts) => {
                parts.iter().map(text_part).process_results(|mut it| it.join("\n"))?
            }
            _ => bail!("it has no text under `content`"),
        };
        Ok(Self { speaker, text, tool_calls, tool_call_id })
    }

    pub fn message(self, cell: &Cell<'_>) -> Message {
        let Self { speaker, text, tool_calls, tool_call_id } = self;
        let block = (!text.is_empty()).then(|| cell.block("messages", text));
        Message {
            tool_calls,
            tool_call_id,
            ..Message::new(speaker, Text(block.into_iter().collect()))
        }
    }
}

fn text_part(part: &Value) -> Result<&str> {
    let other =
        || Error::new(format!("only text can be sent, and it has a part of type {}", part["type"]));
    part.as_str().or(part["text"].as_str()).ok_or_else(other)
}

fn tool_call(call: &Value) -> Result<ToolCall> {
    let (id, function) = (call["id"].as_str(), &call["function"]);
    let (Some(id), Some(name)) = (id, function["name"].as_str()) else {
        bail!("a tool call needs an `id` and a `function` with a `name`");
    };
    let arguments = text_of(&function["arguments"]);
    Ok(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments })
}
