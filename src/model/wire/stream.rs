//! Server-sent events, put together into the body that the API would have sent in one piece.

use serde_json::{Value, json};

use super::Api;

/// The fields whose pieces are joined. Any other is repeated or replaced.
const GROWING: &[&str] = &[
    "content",
    "text",
    "refusal",
    "arguments",
    "partial_json",
    "thinking",
    "reasoning",
    "reasoning_content",
    "summary",
];

/// Whether `body` is a stream of events. A gateway may stream unasked, or not when asked.
pub(super) fn is_stream(body: &str) -> bool {
    ["data:", "event:", "id:", "retry:", ":"]
        .iter()
        .any(|field| body.trim_start().starts_with(field))
}

/// `None` if an event is unreadable, or if the stream ends before the reply does.
pub(super) fn assemble(api: Api, body: &str) -> Option<Value> {
    let (mut events, mut data, mut is_done) = (Vec::new(), String::new(), false);
    for line in body.lines().chain([""]) {
        match line.strip_prefix("data:").map(str::trim) {
            Some("[DONE]") => is_done = true,
            Some(more) => data.push_str(more),
            None if line.is_empty() && !data.is_empty() => {
                events.push(serde_json::from_str(&std::mem::take(&mut data)).ok()?);
            }
            None => {}
        }
    }
    events.retain(Value::is_object);
    match api {
        Api::Chat => completion(events, is_done),
        Api::Responses => response(events),
        Api::Anthropic => message(events),
        Api::Embeddings => None,
    }
}

fn completion(chunks: Vec<Value>, is_done: bool) -> Option<Value> {
    let mut whole = json!({});
    chunks.into_iter().for_each(|chunk| grow(&mut whole, chunk));
    let choice = whole.pointer_mut("/choices/0").and_then(Value::as_object_mut);
    let has_ended = choice.is_some_and(|choice| {
        let message = choice.remove("delta").unwrap_or_default();
        choice.insert("message".into(), message);
        choice.contains_key("finish_reason")
    });
    (is_done || has_ended || whole.get("error").is_some()).then_some(whole)
}

fn response(events: Vec<Value>) -> Option<Value> {
    let mut items = Vec::new();
    for mut event in events {
        match event["type"].as_str().unwrap_or_default() {
            "response.output_item.done" => items.push(event["item"].take()),
            "response.completed" | "response.incomplete" | "response.failed" => {
                let mut whole = event["response"].take();
                if whole["output"].as_array().is_none_or(Vec::is_empty) {
                    whole.as_object_mut()?.insert("output".into(), items.into());
                }
                return Some(whole);
            }
            kind if kind == "error" || event["error"].is_object() => {
                return Some(json!({"error": event}));
            }
            _ => {}
        }
    }
    None
}

fn message(events: Vec<Value>) -> Option<Value> {
    let (mut whole, mut parts) = (json!({}), Vec::<Value>::new());
    for mut event in events {
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => grow(&mut whole, event["message"].take()),
            "content_block_start" => parts.push(event["content_block"].take()),
            "content_block_delta" => {
                let part = parts.get_mut(event["index"].as_u64()? as usize)?;
                event["delta"].as_object_mut()?.remove("type");
                grow(part, event["delta"].take());
            }
            "message_delta" => {
                grow(&mut whole, event["delta"].take());
                grow(&mut whole, json!({"usage": event["usage"]}));
            }
            "error" => return Some(event),
            _ => {}
        }
    }
    for part in parts.iter_mut().filter_map(Value::as_object_mut) {
        let written = part.remove("partial_json");
        // At the output limit the JSON is cut off, and the reply is no answer anyway.
        let input = written.and_then(|text| serde_json::from_str(text.as_str()?).ok());
        part.extend(input.map(|input| ("input".to_owned(), input)));
    }
    whole.as_object_mut()?.insert("content".into(), parts.into());
    whole.get("stop_reason").is_some().then_some(whole)
}

/// Adds a piece to what has come so far.
fn grow(whole: &mut Value, piece: Value) {
    match (whole, piece) {
        (_, Value::Null) => {}
        (whole @ Value::Null, Value::Object(fields)) => {
            *whole = json!({});
            grow(whole, fields.into());
        }
        (whole @ Value::Null, Value::Array(members)) => {
            *whole = json!([]);
            grow(whole, members.into());
        }
        (Value::Object(whole), Value::Object(fields)) => {
            for (name, piece) in fields.into_iter().filter(|(_, piece)| !piece.is_null()) {
                let grows = GROWING.contains(&name.as_str());
                match (whole.entry(name).or_insert(Value::Null), piece) {
                    (Value::String(text), Value::String(more)) if grows || more.is_empty() => {
                        text.push_str(&more);
                    }
                    (whole, piece) => grow(whole, piece),
                }
            }
        }
        (Value::Array(whole), Value::Array(members)) => {
            for member in members {
                let has_place =
                    ["index", "delta", "finish_reason"].iter().any(|key| member.get(key).is_some());
                let mut earlier = whole.iter_mut().rev().take_while(|_| has_place);
                match earlier.find(|earlier| continues(&member, earlier)) {
                    Some(earlier) => grow(earlier, member),
                    None => grow(whole.push_mut(Value::Null), member),
                }
            }
        }
        (whole, piece) => *whole = piece,
    }
}

/// Some servers give all tool calls one index, and tell them apart only by their ids.
fn continues(piece: &Value, earlier: &Value) -> bool {
    let agree = |field: &str| {
        let named = |value: &Value| value[field].as_str().is_some_and(|name| !name.is_empty());
        !named(piece) || !named(earlier) || piece[field] == earlier[field]
    };
    let is_choice = piece.get("delta").is_some() || piece.get("finish_reason").is_some();
    let is_at = !piece["index"].is_null() && piece["index"] == earlier["index"];
    is_choice || is_at && agree("id") && agree("type")
}
