//! A user's own code in a model's place: a Python `function`, or an HTTP `service`.
//!
//! Either asks for its values by name. Those that are columns travel as a request's first message, so
//! the journal files a reply under all that the code was given.

mod function;
mod service;
mod worker;

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::command::transcript;
use super::config::Settings;
use super::endpoint::Endpoint;
use super::fault::{Class, Fault};
use super::{Message, Model, Outcome, Reply, Request, Secrets, Usage, wire};
use crate::table::text_of;
use crate::{Tokens, Usd};

pub use function::{Function, Parameter};
pub(super) use service::Service;

/// The name of the block that holds the columns, as a JSON object.
pub const COLUMNS: &str = "columns";
/// The parameters that are filled from the request itself.
const OF_REQUEST: &[&str] = &["prompt", "messages", "schema"];
/// The fields in which code says what it used.
const REPORTS: &[&str] = &["usage", "cost"];

pub(super) enum Code {
    Function(Arc<Function>),
    Service(Box<Service>),
}

impl Code {
    fn parameters(&self) -> &[Parameter] {
        match self {
            Self::Function(function) => function.parameters(),
            Self::Service(service) => &service.parameters,
        }
    }

    /// The columns that it asks for.
    pub fn columns(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters().iter().filter(|it| !OF_REQUEST.contains(&it.name.as_str()))
    }

    /// What stands for it in a fingerprint. A function's file may move.
    pub fn identity(&self, settings: &Settings) -> Value {
        match self {
            Self::Function(function) => json!(function.hash()),
            Self::Service(service) => {
                json!([service.endpoint.address.base.as_str(), settings.body, settings.answer_path])
            }
        }
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        if let Self::Service(service) = self { Some(&service.endpoint) } else { None }
    }

    pub fn secrets(&self) -> &Secrets {
        match self {
            Self::Function(function) => &function.secrets,
            Self::Service(service) => &service.endpoint.secrets,
        }
    }

    pub async fn run(&self, model: &Model, request: &Request<'_>) -> Result<Reply, Fault> {
        let (arguments, timeout) = (self.arguments(request), model.timeout());
        let given = match self {
            Self::Service(service) => service.post(&arguments, timeout).await?,
            Self::Function(function) => {
                let (function, (send, receive)) =
                    (function.clone(), tokio::sync::oneshot::channel());
                // A thread of its own, since the runtime would wait for one of its pool before it ends.
                std::thread::spawn(move || send.send(function.call(&arguments, timeout)));
                let called = receive.await.expect("the thread sends before it ends");
                called.map_err(|error| Fault::new(Class::Endpoint, error.to_string()))?
            }
        };
        let value = match given {
            Ok(value) => value,
            Err(cause) => {
                return Ok(reporting(&Value::Null, Reply::failure(Outcome::Rejected, cause)));
            }
        };
        let reports = REPORTS.iter().any(|field| value.get(field).is_some());
        let wrapped = value.get("answer").filter(|_| reports);
        let answer = match self {
            Self::Function(_) => wrapped.unwrap_or(&value),
            Self::Service(service) => {
                let whole_will_do = request.schema.is_some() && wrapped.is_none();
                let billed = || reporting(&value, Reply::failure(Outcome::Error, ""));
                let answer = service.answer(&value, whole_will_do);
                answer.map_err(|cause| Fault::new(Class::Invalid, cause).billed(billed()))?
            }
        };
        let text = if answer.is_null() { String::new() } else { text_of(answer) };
        let mut reply = Reply::saying(Outcome::Ok, text.into());
        if !request.tools.is_empty() {
            transcript::find_tool_calls(&mut reply.said, request.messages.len());
        }
        // A `cost` that stands beside neither `answer` nor `usage` may be that of a product.
        let is_report =
            (wrapped.is_some() || value["usage"].is_object()) && !std::ptr::eq(answer, &value);
        Ok(reporting(if is_report { &value } else { &Value::Null }, reply))
    }

    fn arguments(&self, request: &Request<'_>) -> Map<String, Value> {
        let (mut arguments, messages) = match request.messages {
            [first, rest @ ..] if self.columns().next().is_some() && is_columns(first) => {
                (serde_json::from_str(&first.text.to_string()).unwrap_or_default(), rest)
            }
            all => (Map::new(), all),
        };
        let message = |it: &Message| json!({"role": it.speaker, "content": it.text.to_string()});
        for Parameter { name, .. } in self.parameters() {
            let value = match name.as_str() {
                "prompt" => transcript::write(messages, request.tools, "").into(),
                "messages" => messages.iter().map(message).collect(),
                "schema" => json!(request.schema.map(|schema| schema.schema())),
                _ => continue,
            };
            arguments.insert(name.clone(), value);
        }
        arguments
    }
}

fn is_columns(message: &Message) -> bool {
    matches!(&message.text.0[..], [only] if **only.name() == *COLUMNS)
}

/// The reply with the usage and cost that `value` reports. Code that reports neither used nothing.
fn reporting(value: &Value, mut reply: Reply) -> Reply {
    let cost = value["cost"].as_f64().filter(|cost| *cost >= 0.0).map(Usd);
    if value["usage"].is_object() {
        let usage = serde_json::value::to_raw_value(&value["usage"]).ok();
        reply = wire::with_usage(reply, None, &Value::Null, usage.as_deref());
        reply.invoice.cost_reported = cost.or(reply.invoice.cost_reported);
    } else {
        reply.usage = Usage { input: Some(Tokens(0)), output: Some(Tokens(0)), ..Usage::default() };
        reply.invoice.cost_reported = cost.or(Some(Usd(0.0)));
    }
    reply
}
