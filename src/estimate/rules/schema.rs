//! The JSON Schemas of the agents' answers.
//!
//! They keep to what both a grammar and a strict mode can enforce: no references, patterns or number
//! bounds. A model writes the properties in order, so reasons come before the conclusions they lead to.

use serde_json::{Map, Value, json};

use super::answer::MODE;
use super::scale::Scale;

const CLASSES: [&str; 5] = ["tiny", "small", "medium", "large", "quote"];
const STOPS: [&str; 5] = ["concept", "diagnosis", "back_to_spec", "input_missing", "escalate"];

pub(crate) fn specs() -> Value {
    let spec = object([
        ("title", text()),
        ("problem", text()),
        ("solution", text()),
        ("done_when", list(text(), 2, 5)),
        ("not_included", texts()),
        ("assumptions", texts()),
        ("open_choices", texts()),
    ]);
    answer([("specs", list(spec, 1, 6))])
}

pub(crate) fn impact() -> Value {
    answer([
        ("files", list(text(), 0, 20)),
        ("data", texts()),
        ("integrations", texts()),
        ("flows", texts()),
        ("interfaces", texts()),
        ("verification", text()),
        ("splitting", text()),
        ("consequence_of_failure", text()),
        ("assumptions", texts()),
        ("dependencies", texts()),
        ("contradictions", texts()),
    ])
}

pub(crate) fn parts() -> Value {
    answer([("parts", list(object([("title", text()), ("scope", text())]), 2, 8))])
}

pub(crate) fn class() -> Value {
    let question = object([
        ("id", one_of(["S1", "S2", "S3", "B1", "B2", "B3"])),
        ("evidence", text()),
        ("answer", one_of(["no", "yes"])),
        ("confidence", json!({"type": "number"})),
    ]);
    let classification = object([
        ("questions", list(question, 6, 6)),
        ("base_class", or_null(one_of(CLASSES))),
        ("outcome", one_of(CLASSES.into_iter().chain(STOPS))),
    ]);
    let customer =
        object([("rationale", text()), ("conditions", texts()), ("dependencies", texts())]);
    sizing([("classification", classification), ("customer", customer)])
}

pub(crate) fn score(scale: &Scale) -> Value {
    let anchors = one_of(scale.anchors().iter().map(|anchor| anchor.id.as_str()));
    let bound = or_null(object([("anchor", anchors), ("why", text())]));
    sizing([
        ("drivers", list(object([("claim", text()), ("quote", text())]), 2, 3)),
        ("bracket", object([("floor", bound.clone()), ("ceiling", bound)])),
        ("outcome", one_of(["scored", "split"].into_iter().chain(STOPS))),
        ("score", or_null(json!({"type": "number"}))),
        ("confidence", one_of(["high", "medium", "low"])),
        ("conditions", texts()),
        ("customer_rationale", text()),
    ])
}

fn sizing(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let head = [("request_id", text()), ("mode", one_of([MODE]))];
    answer(head.into_iter().chain(properties))
}

/// Any agent may report a deviation.
fn answer(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let mut schema = object(properties);
    schema["properties"]["deviation"] = or_null(text());
    schema
}

fn object(properties: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let properties: Map<_, _> = properties.into_iter().map(|(k, v)| (k.to_owned(), v)).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn text() -> Value {
    json!({"type": "string"})
}

/// The bound keeps a small model from listing until it hits its output limit.
fn texts() -> Value {
    list(text(), 0, 8)
}

fn list(items: Value, min: usize, max: usize) -> Value {
    json!({"type": "array", "items": items, "minItems": min, "maxItems": max})
}

fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Value {
    json!({"type": "string", "enum": words.into_iter().collect::<Vec<_>>()})
}

fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}
