//! The JSON Schemas of the agents' replies.
//!
//! They hold all of the contract that both a grammar and a strict mode can enforce: no references,
//! patterns or bounds on fractions. A model writes the properties in order, so reasons come before the
//! conclusions they lead to. No text has a greatest length, at which it would be cut short unseen.

use serde_json::{Map, Value, json};

use super::protocol::Protocol;
use super::quote::MIN_CHARS;
use super::reply::QUESTIONS;
use super::scale::Scale;

pub(super) const CLASSES: [&str; 5] = ["tiny", "small", "medium", "large", "quote"];
pub(super) const STOPS: [&str; 5] =
    ["concept", "diagnosis", "back_to_spec", "input_missing", "escalate"];
/// More legal scores than this are not listed, since a schema's tokens are paid for in every call.
const MOST_SCORES: usize = 64;

pub(crate) fn specs(protocol: Protocol) -> Value {
    let filled = || protocol.filled_text();
    let spec = object([
        ("title", filled()),
        ("problem", filled()),
        ("solution", filled()),
        ("done_when", list(filled(), 2, 5)),
        ("not_included", texts()),
        ("assumptions", texts()),
        ("open_choices", texts()),
    ]);
    match protocol {
        Protocol::First => answer([("specs", list(spec, 1, 6))]),
        // Given a list, a small model repeats its one spec until it is cut off.
        Protocol::Current => {
            answer([("spec", spec.clone()), ("other_specs", or_null(list(spec, 1, 5)))])
        }
    }
}

pub(crate) fn impact(protocol: Protocol) -> Value {
    let filled = || protocol.filled_text();
    answer([
        ("files", list(text(), 0, 20)),
        ("data", texts()),
        ("integrations", texts()),
        ("flows", texts()),
        ("interfaces", texts()),
        ("verification", filled()),
        ("splitting", filled()),
        ("consequence_of_failure", filled()),
        ("assumptions", texts()),
        ("dependencies", texts()),
        ("contradictions", texts()),
    ])
}

pub(crate) fn parts(protocol: Protocol) -> Value {
    let filled = || protocol.filled_text();
    answer([("parts", list(object([("title", filled()), ("scope", filled())]), 2, 8))])
}

/// Evidence as a quote.
pub(crate) fn quote() -> Value {
    json!({"type": "string", "minLength": MIN_CHARS})
}

/// Evidence as the number of one of so many sentences.
pub(crate) fn pointer(sentences: usize) -> Value {
    json!({"type": "integer", "minimum": 1, "maximum": sentences.max(1)})
}

pub(crate) fn class(evidence: Value) -> Value {
    let question = object([
        ("answer", json!({"anyOf": [one_of(["no"]), object([("yes", evidence)])]})),
        ("confidence", numbers([0.5, 0.6, 0.7, 0.8, 0.9, 1.0])),
    ]);
    let rationale = Protocol::Current.filled_text();
    let customer =
        object([("rationale", rationale), ("conditions", texts()), ("dependencies", texts())]);
    answer([
        ("questions", object(QUESTIONS.map(|(_, key)| (key, question.clone())))),
        ("base_class", one_of(CLASSES)),
        ("stop", or_null(one_of(["input_missing", "escalate"]))),
        ("customer", customer),
    ])
}

pub(crate) fn score(scale: &Scale, evidence: Value) -> Value {
    let filled = || Protocol::Current.filled_text();
    // Offered a null for the whole bound, a small model takes it.
    let bound = object([("anchor", or_null(anchors(scale))), ("why", filled())]);
    let legal: Vec<_> = scale.scores().take(MOST_SCORES + 1).collect();
    let score = if legal.len() > MOST_SCORES { json!({"type": "number"}) } else { numbers(legal) };
    answer([
        ("drivers", list(object([("claim", filled()), ("evidence", evidence)]), 2, 3)),
        ("bracket", object([("floor", bound.clone()), ("ceiling", bound)])),
        ("score", score),
        ("confidence", one_of(["high", "medium", "low"])),
        ("stop", or_null(one_of(STOPS))),
        ("conditions", texts()),
        ("customer_rationale", filled()),
    ])
}

pub(super) fn anchors(scale: &Scale) -> Value {
    one_of(scale.anchors().iter().map(|anchor| anchor.id.as_str()))
}

/// Any agent may report a deviation.
pub(super) fn answer(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let mut schema = object(properties);
    schema["properties"]["deviation"] = or_null(text());
    schema
}

pub(super) fn object(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let properties: Map<_, _> = properties.into_iter().map(|(k, v)| (k.to_owned(), v)).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

pub(super) fn text() -> Value {
    json!({"type": "string"})
}

/// The bound keeps a small model from listing until it hits its output limit.
pub(super) fn texts() -> Value {
    list(text(), 0, 8)
}

pub(super) fn list(items: Value, min: usize, max: usize) -> Value {
    json!({"type": "array", "items": items, "minItems": min, "maxItems": max})
}

pub(super) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"type": "string", "enum": words.into_iter().collect::<Vec<_>>()})
}

pub(super) fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}

/// A grammar allows only the listed spelling, and models write `2` sooner than `2.0`.
fn numbers(values: impl IntoIterator<Item = f64>) -> Value {
    let spelt = |value: f64| if value.fract() == 0.0 { json!(value as u64) } else { json!(value) };
    json!({"type": "number", "enum": values.into_iter().map(spelt).collect::<Vec<_>>()})
}
