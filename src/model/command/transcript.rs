//! A conversation with tools as one text, for programs that take nothing else.

use std::fmt::Write;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Message, Said, Speaker, Tool, ToolCall};
use crate::table::text_of;

/// A lone prompt is sent as it is. `ending` is put last.
pub(in crate::model) fn write(messages: &[Message], tools: &[Tool], ending: &str) -> String {
    let mut text = match messages {
        [only] => only.text.to_string(),
        _ => itertools::join(messages.iter().map(tagged), "\n\n"),
    };
    if !tools.is_empty() {
        text.push_str(
            "\n\nTo use tools, reply with nothing but \
             {\"tool_calls\": [{\"name\": NAME, \"arguments\": {...}}]}, and their results will \
             follow. The tools are:",
        );
        tools.iter().for_each(|tool| _ = write!(text, "\n{}", json!(tool)));
    }
    text + ending
}

fn tagged(message: &Message) -> String {
    let tag =
        if message.speaker == Speaker::Tool { "tool_result" } else { message.speaker.as_ref() };
    let call = |call: &ToolCall| {
        let arguments = serde_json::from_str(&call.arguments).unwrap_or(json!(call.arguments));
        json!({"name": call.name, "arguments": arguments})
    };
    let calls = match &message.tool_calls[..] {
        [] => String::new(),
        calls => json!({"tool_calls": calls.iter().map(call).collect::<Value>()}).to_string(),
    };
    format!("<{tag}>\n{}{calls}\n</{tag}>", message.text)
}

/// Turns a text that asks for tools into tool calls. `turn` keeps their ids apart.
pub(in crate::model) fn find_tool_calls(said: &mut Said, turn: usize) {
    #[derive(Deserialize)]
    struct Asked {
        tool_calls: Vec<Value>,
    }

    let key = said.text.find("\"tool_calls\"");
    let Some(start) = key.and_then(|key| said.text[..key].rfind('{')) else { return };
    let mut json = serde_json::Deserializer::from_str(&said.text[start..]);
    let Ok(Asked { tool_calls }) = Asked::deserialize(&mut json) else { return };
    let tool_call = |(index, call): (usize, &Value)| ToolCall {
        id: format!("call_{turn}_{}", index + 1),
        name: text_of(&call["name"]),
        arguments: call.get("arguments").map_or_else(|| "{}".to_owned(), text_of),
    };
    if !tool_calls.is_empty() {
        said.tool_calls = tool_calls.iter().enumerate().map(tool_call).collect();
        said.text.clear();
    }
}
