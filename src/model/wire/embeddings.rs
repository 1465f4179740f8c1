//! The embeddings API. Each message of a request is one text.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::parts::Joined;
use super::usage::complete;
use crate::Tokens;
use crate::model::fault::Fault;
use crate::model::http::Http;
use crate::model::{Outcome, Reply, Request, Said};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    input: Vec<Joined<'a>>,
    encoding_format: &'a str,
}

pub(super) fn write(http: &Http, request: &Request, out: &mut Vec<u8>) -> serde_json::Result<()> {
    let input = request.messages.iter().map(|message| Joined(&message.text.0, "")).collect();
    serde_json::to_writer(out, &Body { model: &http.model, input, encoding_format: "float" })
}

#[derive(Deserialize)]
struct Answer<'a> {
    model: Option<String>,
    data: Option<Vec<Embedding>>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// `None` if `body` is no list of vectors at all.
pub(super) fn read(body: &str) -> Option<Result<Reply, Fault>> {
    let Answer { model, data, usage, error } = serde_json::from_str(body).ok()?;
    if let Some(error) = error {
        return Some(Err(Fault::of_error(None, &error)));
    }
    let mut data = data?;
    data.sort_by_key(|entry| entry.index);
    let vectors: Vec<_> = data.into_iter().map(|entry| entry.embedding).collect();
    let reply = Reply::saying(Outcome::Ok, Said::of_vectors(&vectors));
    let mut reply = complete(reply, model, &Value::Null, usage);
    reply.usage.output = reply.usage.input.map(|_| Tokens(0));
    Some(Ok(reply))
}
