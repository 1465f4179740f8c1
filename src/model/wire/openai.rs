//! Chat Completions.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{Count, Joined};
use crate::Tokens;
use crate::model::fault::Fault;
use crate::model::scripted::text_of;
use crate::model::{Message, Model, Outcome, Reply, Request, Said, Speaker, Tool, ToolCall, Usage};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Sent<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<'a>>,
    #[serde(flatten)]
    extra: Option<&'a Map<String, Value>>,
}

#[derive(Serialize)]
struct Sent<'a> {
    role: Speaker,
    content: Option<Joined<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Offered<'a> {
    function: &'a Tool,
}

pub(super) fn write(
    is_openai: bool,
    model: &Model,
    request: &Request,
    out: &mut Vec<u8>,
) -> serde_json::Result<()> {
    let forms = request.schema.map(|schema| model.learned.schemas.of(schema));
    // Other servers enforce a schema with a grammar, which leaves no way to call a tool.
    let is_enforced =
        model.settings.structured_output.unwrap_or(is_openai || request.tools.is_empty());
    let mut messages: Vec<Sent> = request.messages.iter().map(sent).collect();
    if let Some(forms) = forms.as_ref().filter(|_| !is_enforced)
        && let Some(prompt) = messages.iter_mut().find(|message| message.role == Speaker::User)
    {
        prompt.content = prompt.content.map(|text| Joined(text.0, &forms.words));
    }
    let body = Body {
        model: &model.name,
        messages,
        max_completion_tokens: is_openai.then_some(model.output_limit),
        max_tokens: (!is_openai).then_some(model.output_limit),
        temperature: model.settings.temperature,
        reasoning_effort: model.effort(),
        response_format: forms.as_ref().filter(|_| is_enforced).map(|forms| &*forms.openai),
        tools: request.tools.iter().map(|function| Offered { function }).collect(),
        extra: model.settings.extra_body.as_ref(),
    };
    serde_json::to_writer(out, &body)
}

fn sent(message: &Message) -> Sent<'_> {
    let native = |field: &str| message.native.as_ref()?.get(field).filter(|v| !v.is_null());
    let tool_call = |(index, call): (usize, &ToolCall)| {
        // Servers parse the history too, and would reject the whole request over broken arguments.
        let is_json = serde_json::from_str::<&RawValue>(&call.arguments).is_ok();
        let arguments = if is_json { &call.arguments } else { "{}" };
        let function = json!({"name": call.name, "arguments": arguments});
        let mut sent = json!({"id": call.id, "type": "function", "function": function});
        if let Some(extra) = native("extra_content").map(|all| &all[index]).filter(|e| !e.is_null())
        {
            sent["extra_content"] = extra.clone();
        }
        sent
    };
    let only_calls = !message.tool_calls.is_empty() && message.text.bytes() == 0;
    Sent {
        role: message.speaker,
        content: (!only_calls).then_some(Joined(&message.text.0, "")),
        tool_calls: message.tool_calls.iter().enumerate().map(tool_call).collect(),
        tool_call_id: message.tool_call_id.as_deref(),
        reasoning_content: native("reasoning_content"),
        reasoning_details: native("reasoning_details"),
    }
}

#[derive(Deserialize)]
struct Completion<'a> {
    model: Option<String>,
    choices: Option<Vec<Choice>>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Answer>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    /// Text, null, or a list of parts.
    content: Value,
    refusal: Option<String>,
    tool_calls: Option<Vec<Value>>,
    reasoning_content: Value,
    reasoning_details: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Billed {
    prompt_tokens: Count,
    completion_tokens: Count,
    total_tokens: Count,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    cached_tokens: Count,
    cache_write_tokens: Count,
    reasoning_tokens: Count,
}

/// `None` if `body` is no completion at all.
pub(super) fn read(body: &str) -> Option<Result<Reply, Fault>> {
    let completion: Completion = serde_json::from_str(body).ok()?;
    let with_usage = |mut reply: Reply| {
        let raw = completion.usage.map(RawValue::get);
        reply.usage =
            raw.and_then(|raw| serde_json::from_str(raw).ok()).map(usage).unwrap_or_default();
        reply.raw_usage = raw.map(String::from);
        reply
    };
    let mut choice = completion.choices.into_iter().flatten().next();
    let broke_off = choice.as_ref().is_some_and(|c| c.finish_reason.as_deref() == Some("error"));
    let error = completion.error.or_else(|| choice.as_mut()?.error.take());
    if let Some(error) = error.or_else(|| broke_off.then(|| "the reply broke off".into())) {
        let billed = with_usage(Reply::saying(Outcome::Error, Said::default()));
        return Some(Err(Fault::of_error(None, &error).billed(billed)));
    }
    let Choice { message, finish_reason, .. } = choice?;
    let mut answer = message.unwrap_or_default();
    let refusal = answer.refusal.take().filter(|refusal| !refusal.is_empty());
    let outcome = match finish_reason.as_deref() {
        _ if refusal.is_some() => Outcome::Refused,
        Some("content_filter") => Outcome::Refused,
        Some("length" | "max_tokens" | "model_length") => Outcome::CutOff,
        _ => Outcome::Ok,
    };
    let mut reply = Reply::saying(outcome, refusal.map_or_else(|| said(answer), Said::from));
    reply.model_reported = completion.model.filter(|name| !name.is_empty());
    Some(Ok(with_usage(reply)))
}

fn said(answer: Answer) -> Said {
    let text = match answer.content {
        Value::String(text) => text,
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let calls = answer.tool_calls.unwrap_or_default();
    let tool_call = |(index, call): (usize, &Value)| ToolCall {
        id: match call["id"].as_str() {
            Some(id) if !id.is_empty() => id.to_owned(),
            _ => format!("call_{}", index + 1),
        },
        name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
        arguments: match &call["function"]["arguments"] {
            none if none.is_null() || none == "" => "{}".to_owned(),
            arguments => text_of(arguments),
        },
    };
    // Reasoning models behind compatible servers need their thoughts back with the tools' results.
    let signatures: Vec<&Value> = calls.iter().map(|call| &call["extra_content"]).collect();
    let mut thoughts = [&answer.reasoning_content, &answer.reasoning_details]
        .into_iter()
        .chain(signatures.iter().copied());
    let native = (!calls.is_empty() && thoughts.any(|thought| !thought.is_null())).then(|| {
        json!({
            "reasoning_content": answer.reasoning_content,
            "reasoning_details": answer.reasoning_details,
            "extra_content": signatures,
        })
    });
    Said { text, tool_calls: calls.iter().enumerate().map(tool_call).collect(), native }
}

fn usage(billed: Billed) -> Usage {
    // No prompt is free: a server that says so has filled in zeros for what it does not know.
    if billed.prompt_tokens.0 == Some(Tokens(0)) {
        return Usage::default();
    }
    let cache = billed.prompt_tokens_details.unwrap_or_default();
    let reasoning = billed.completion_tokens_details.unwrap_or_default().reasoning_tokens;
    let cached = cache.cached_tokens.or_zero() + cache.cache_write_tokens.or_zero();
    // Where reasoning is left out of `completion_tokens`, the total shows it.
    let stated = billed.prompt_tokens.or_zero() + billed.completion_tokens.or_zero();
    let beyond =
        billed.prompt_tokens.0.map(|_| billed.total_tokens.or_zero().saturating_sub(stated));
    let beyond = beyond.filter(|beyond| beyond.0 > 0 && billed.completion_tokens.0.is_some());
    Usage {
        input: billed.prompt_tokens.0.map(|prompt| prompt.saturating_sub(cached)),
        cache_read: cache.cached_tokens.0,
        cache_write: cache.cache_write_tokens.0,
        output: billed.completion_tokens.0.map(|output| output + beyond.unwrap_or_default()),
        reasoning: reasoning.0.or(beyond),
    }
}
