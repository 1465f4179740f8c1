//! Claude Code in print mode (`claude -p`), run as a bare model.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Ended, schema_words, transcript};
use crate::model::config::Settings;
use crate::model::fault::{Class, Fault};
use crate::model::naming::same_model;
use crate::model::wire::Count;
use crate::model::{Model, Outcome, Reply, Request, Speaker, Usage};
use crate::{Result, Usd, bail};

/// Added unless the user gave them. They keep the user's settings, project files, servers and
/// Claude Code's own tools out of the comparison.
const ISOLATION: &[&[&str]] = &[
    &["--output-format", "json"],
    &["--setting-sources="],
    &["--tools", ""],
    &["--strict-mcp-config"],
    &["--disable-slash-commands"],
    &["--no-session-persistence"],
];

/// The value of a flag, written `--flag value` or `--flag=value`. A bare last flag has an empty one.
pub(super) fn flag<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().enumerate().find_map(|(index, word)| match word.strip_prefix(name)? {
        "" => Some(words.get(index + 1).map_or("", String::as_str)),
        rest => rest.strip_prefix('='),
    })
}

pub(super) fn check(words: &[String], settings: &Settings) -> Result<()> {
    if settings.temperature.is_some() {
        bail!("`claude` takes no `temperature`");
    }
    if flag(words, "--output-format").is_some_and(|format| format != "json") {
        bail!("`claude` must be run with --output-format json, which reports its usage");
    }
    if settings.effort.is_some() && flag(words, "--effort").is_some() {
        bail!("`effort` is set, and the command has --effort too");
    }
    Ok(())
}

/// Whether a secret variable is one that Claude Code signs in with.
pub(super) fn needs(variable: &str) -> bool {
    let on_bedrock =
        variable.starts_with("AWS_") && std::env::var_os("CLAUDE_CODE_USE_BEDROCK").is_some();
    variable.starts_with("ANTHROPIC_") || variable == "CLAUDE_CODE_OAUTH_TOKEN" || on_bedrock
}

/// `--model` also takes a family such as `sonnet`, and aliases that name none.
pub(super) fn is_asked(asked: &str, reported: &str) -> bool {
    let [asked, reported] = [asked, reported].map(|name| name.trim_end_matches("[1m]"));
    matches!(asked, "default" | "best" | "opusplan")
        || reported.split('-').any(|word| word == asked)
        || same_model(asked, reported)
}

/// Adds the flags for one request, and gives the text for the standard input.
pub(super) fn prepare(
    command: &mut Command,
    words: &[String],
    model: &Model,
    request: &Request,
    scratch: &Path,
) -> std::io::Result<String> {
    let has = |name: &str| flag(words, name.trim_end_matches('=')).is_some();
    if !has("-p") && !has("--print") {
        command.arg("-p");
    }
    command.args(ISOLATION.iter().filter(|flags| !has(flags[0])).copied().flatten());
    command.args(model.effort().into_iter().flat_map(|effort| ["--effort", effort]));
    command.env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", model.output_limit.0.to_string());
    // Or `@path` in a ticket would pull that file into the prompt.
    command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1").env_remove("CLAUDECODE");

    let mut messages = request.messages;
    if !has("--system-prompt") && !has("--system-prompt-file") {
        match messages {
            [system, rest @ ..] if system.speaker == Speaker::System => {
                // A bundle does not fit in an argument.
                let file = scratch.join("system.txt");
                fs_err::write(&file, system.text.to_string())?;
                command.arg("--system-prompt-file").arg(file);
                messages = rest;
            }
            _ => _ = command.args(["--system-prompt", ""]),
        }
    }
    let is_enforced = request.tools.is_empty() && model.settings.structured_output != Some(false);
    let ending = match request.schema.map(|schema| schema.schema().clone()) {
        Some(Value::Object(mut schema))
            if is_enforced && schema.get("type") == Some(&json!("object")) =>
        {
            schema.shift_remove("$schema");
            command.arg("--json-schema").arg(Value::from(schema).to_string());
            String::new()
        }
        _ => schema_words(model, request),
    };
    Ok(transcript::write(messages, request.tools, &ending))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Billed {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
}

/// Reads Claude Code's result, which a script around it may print too. `None` for any other output,
/// unless a result `is_expected`.
pub(super) fn read(
    ended: &Ended,
    asked: Option<&str>,
    is_expected: bool,
) -> Option<Result<Reply, Fault>> {
    let output: Value = serde_json::from_str(&ended.stdout).unwrap_or_default();
    let events = output.as_array().map_or(std::slice::from_ref(&output), Vec::as_slice);
    let is_result = |event: &&Value| event["type"] == "result" && event["subtype"].is_string();
    let Some(result) = events.iter().rfind(is_result) else {
        return is_expected.then(|| Err(ended.fault()));
    };
    let text = match &result["structured_output"] {
        Value::Null => result["result"].as_str().unwrap_or_default().to_owned(),
        structured => structured.to_string(),
    };
    let is_success =
        ended.status.success() && result["subtype"] == "success" && result["is_error"] == false;
    let outcome = match result["stop_reason"].as_str() {
        Some("refusal") => Outcome::Refused,
        Some("max_tokens") => Outcome::CutOff,
        _ if !is_success && text.contains("output token maximum") => Outcome::CutOff,
        _ if result["subtype"] == "error_max_structured_output_retries" => Outcome::Empty,
        _ if is_success => Outcome::Ok,
        _ => Outcome::Error,
    };
    let reply = with_usage(Reply::saying(outcome, text.into()), result, asked);
    Some(if outcome == Outcome::Error {
        Err(fault(result, &reply.said.text).billed(reply))
    } else {
        Ok(reply)
    })
}

/// `modelUsage` covers every model that was called, the small ones for side tasks too.
fn with_usage(mut reply: Reply, result: &Value, asked: Option<&str>) -> Reply {
    let by_model =
        IndexMap::<String, Billed>::deserialize(&result["modelUsage"]).unwrap_or_default();
    if by_model.is_empty() {
        return reply;
    }
    let sum = |count: fn(&Billed) -> Count| by_model.values().map(|billed| count(billed).0).sum();
    reply.usage = Usage {
        input: sum(|billed| billed.input_tokens),
        cache_read: sum(|billed| billed.cache_read_input_tokens),
        cache_write: sum(|billed| billed.cache_creation_input_tokens),
        output: sum(|billed| billed.output_tokens),
        reasoning: None,
    };
    let written_1h = &result["usage"]["cache_creation"]["ephemeral_1h_input_tokens"];
    reply.invoice.cache_write_1h = Count::deserialize(written_1h).ok().and_then(|count| count.0);
    let main = by_model.iter().max_by_key(|(name, billed)| {
        (asked.is_some_and(|asked| is_asked(asked, name)), billed.output_tokens.0)
    });
    reply.model_reported = main.map(|(name, _)| name.clone());
    reply.invoice.cost_reported =
        result["total_cost_usd"].as_f64().filter(|cost| *cost >= 0.0).map(Usd);
    reply.invoice.raw_usage = Some(result["modelUsage"].to_string());
    reply
}

fn fault(result: &Value, text: &str) -> Fault {
    const SHUT_OUT: &[&str] = &["/login", "credit balance", "usage limit", "hit your"];
    let message = match text {
        "" => format!("{} {}", result["subtype"], result.get("errors").unwrap_or(&json!([]))),
        text => text.to_owned(),
    };
    let lower = message.to_lowercase();
    let in_text = || text.strip_prefix("API Error: ")?.get(..3)?.parse().ok();
    let status =
        result["api_error_status"].as_u64().and_then(|s| s.try_into().ok()).or_else(in_text);
    match status {
        _ if SHUT_OUT.iter().any(|words| lower.contains(words)) => {
            Fault::new(Class::Endpoint, message)
        }
        Some(status) => Fault::of_error(Some(status), &message.into()),
        None if lower.contains("prompt is too long") => Fault::new(Class::TooLong, message),
        None => Fault::new(Class::Passing, message),
    }
}
