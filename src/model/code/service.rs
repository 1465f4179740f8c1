//! A user's HTTP service: a templated JSON body goes to it, and the answer is at a path in its reply.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value};

use super::{Parameter, REPORTS};
use crate::model::config::Settings;
use crate::model::endpoint::Endpoint;
use crate::model::fault::{Class, Fault};
use crate::table::json_pointer;
use crate::{Error, Result};

const USUAL_BODY: &str = r#"{"prompt": "{{ prompt }}"}"#;

pub(in crate::model) struct Service {
    pub endpoint: Arc<Endpoint>,
    pub parameters: Vec<Parameter>,
    /// JSON in which each text is a template. A body that is not JSON is one template, and must render to JSON.
    body: Result<Value, String>,
    environment: Environment<'static>,
    /// As it was written, and as a JSON Pointer.
    answer_path: Option<(String, String)>,
}

impl Service {
    pub fn new(endpoint: Arc<Endpoint>, settings: &Settings) -> Result<Self> {
        let source = settings.body.as_deref().unwrap_or(USUAL_BODY);
        let body = serde_json::from_str(source).map_err(|_| source.to_owned());
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_formatter(|out, state, value| {
            if value.is_none() { Ok(()) } else { minijinja::escape_formatter(out, state, value) }
        });

        let mut names = Vec::<String>::new();
        for text in body.as_ref().map_or_else(|source| vec![source.as_str()], texts) {
            let template = environment.template_from_str(text);
            names.extend(
                template
                    .map_err(|error| Error::new(error).at("`body`"))?
                    .undeclared_variables(false),
            );
        }
        names.retain(|name| environment.globals().all(|(global, _)| global != name));
        let parameter = |name| Parameter { name, is_required: true };
        let parameters = names.into_iter().sorted().dedup().map(parameter).collect();

        let pointer = |path: &String| {
            let unfit = || Error::new("`answer_path` reads like `choices[0].text`");
            json_pointer(path).map(|pointer| (path.clone(), pointer)).ok_or_else(unfit)
        };
        let answer_path = settings.answer_path.as_ref().map(pointer).transpose()?;
        Ok(Self { endpoint, parameters, body, environment, answer_path })
    }

    /// The reply, or why this call has none.
    pub async fn post(
        &self,
        arguments: &Map<String, Value>,
        timeout: Duration,
    ) -> Result<Result<Value, String>, Fault> {
        let body = self.render(arguments);
        let body = body.map_err(|error| Fault::new(Class::Invalid, format!("`body`: {error}")))?;
        let request = self.endpoint.request(Method::POST, self.endpoint.address.base.clone())?;
        let response = request.body(body.to_string()).timeout(timeout).send().await;
        let status = response.as_ref().ok().map(reqwest::Response::status);
        let body = match self.endpoint.check(response).await {
            Ok(response) => self.endpoint.read(response).await?,
            // This is how a service raises, and how it says that it does not know a row.
            Err(fault)
                if matches!(
                    status,
                    Some(StatusCode::INTERNAL_SERVER_ERROR | StatusCode::NOT_FOUND)
                ) =>
            {
                return Ok(Err(self.endpoint.secrets.clean_error(&fault.message)));
            }
            Err(fault) if fault.class == Class::Model => {
                return Err(Fault { class: Class::Endpoint, ..fault });
            }
            Err(fault) => return Err(fault),
        };
        let reply: Value =
            serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
        let is_error = reply.as_object().is_some_and(|fields| fields.keys().eq(["error"]));
        Ok(if is_error {
            Err(self.endpoint.secrets.clean_error(&reply.to_string()))
        } else {
            Ok(reply)
        })
    }

    fn render(&self, arguments: &Map<String, Value>) -> Result<Value> {
        let context = minijinja::Value::from(Serde(arguments));
        let render =
            |source: &str| self.environment.render_str(source, &context).map_err(Error::new);
        match &self.body {
            Ok(body) => filled(body, &|text| {
                let name = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                let whole = name.and_then(|name| arguments.get(name.trim()));
                match whole.filter(|value| value.is_array() || value.is_object()) {
                    Some(nested) => Ok(nested.clone()),
                    None => render(text).map(Value::from),
                }
            }),
            Err(source) => serde_json::from_str(&render(source)?)
                .map_err(|error| Error::new(format!("it is not JSON: {error}"))),
        }
    }

    /// The part of a reply that is the answer. `whole_will_do` if JSON was asked for.
    pub fn answer<'a>(&self, reply: &'a Value, whole_will_do: bool) -> Result<&'a Value, String> {
        let fields = || reply.as_object().into_iter().flatten();
        let lacks = |what: String| {
            format!("{what}, and its fields are: {}", fields().map(|(name, _)| name).join(", "))
        };
        match &self.answer_path {
            Some((path, pointer)) => reply
                .pointer(pointer)
                .ok_or_else(|| lacks(format!("the reply has nothing at the `answer_path` {path}"))),
            None if whole_will_do || !reply.is_object() => Ok(reply),
            None => {
                let others = fields().filter(|(name, _)| !REPORTS.contains(&name.as_str()));
                let only = others.exactly_one().ok().map(|(_, value)| value);
                let unclear = || {
                    lacks("set `answer_path`: it is not clear where the reply's answer is".into())
                };
                reply.get("answer").or(only).ok_or_else(unclear)
            }
        }
    }
}

fn texts(json: &Value) -> Vec<&str> {
    match json {
        Value::String(text) => vec![text],
        Value::Array(members) => members.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// The JSON with what `fill` makes of each of its texts.
fn filled(json: &Value, fill: &dyn Fn(&str) -> Result<Value>) -> Result<Value> {
    match json {
        Value::String(text) => fill(text),
        Value::Array(members) => members.iter().map(|member| filled(member, fill)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| Ok((name, filled(it, fill)?))).collect()
        }
        other => Ok(other.clone()),
    }
}
