//! Fitting a JSON Schema to what the APIs can enforce. Whatever fits the result also fits the
//! structure of the original, and the reply is checked against the original in any case.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::claude_schema;
use crate::Hash;
use crate::model::{OutputSchema, referred};

const KEPT: &[&str] = &["type", "enum", "const", "description", "title"];
const DROPPED: &[&str] =
    &["$schema", "$id", "$comment", "required", "additionalProperties", "discriminator"];
const INEXPRESSIBLE: &[&str] = &["allOf", "patternProperties", "prefixItems"];
const FORMATS: &[&str] =
    &["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const OPENAI_BOUNDS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
];

/// Stands among the bounds of a vendor, which takes more patterns than other servers do.
const PATTERN: &str = "pattern";

/// One schema for OpenAI's two APIs.
pub(in crate::model) struct Formats {
    /// The `response_format` of Chat Completions.
    pub chat: Box<RawValue>,
    /// The `text.format` of Responses.
    pub responses: Box<RawValue>,
}

/// One schema in each form that a provider may need.
pub(in crate::model) struct Forms {
    at_openai: Formats,
    elsewhere: Formats,
    /// Anthropic's `output_config.format`, if the schema can be put that way.
    pub anthropic: Option<Value>,
    /// An instruction to add to the prompt, where nothing enforces the schema.
    pub words: String,
}

#[derive(Default)]
pub(in crate::model) struct Schemas(Mutex<HashMap<Hash, Arc<Forms>>>);

impl Schemas {
    /// A pipeline may make a schema per item, and those must not pile up.
    const MOST: usize = 256;

    pub fn of(&self, schema: &OutputSchema) -> Arc<Forms> {
        let mut known = self.0.lock();
        if known.len() > Self::MOST {
            known.clear();
        }
        known.entry(schema.hash()).or_insert_with(|| Arc::new(Forms::of(schema))).clone()
    }
}

impl Forms {
    pub fn formats(&self, is_openai: bool) -> &Formats {
        if is_openai { &self.at_openai } else { &self.elsewhere }
    }

    fn of(output: &OutputSchema) -> Self {
        let raw = |value: Value| to_raw_value(&value).expect("it is JSON");
        let schema = output.schema();
        let rooted = with_root_in_place(schema);
        let fitted =
            |bounds: &[&str]| strict(&rooted, bounds).filter(|_| rooted["type"] == "object");
        let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String = output.name().chars().map(allowed).take(64).collect();
        let formats = |fitted: Option<Value>| {
            let mut named = json!({
                "name": name,
                "strict": fitted.is_some(),
                "schema": fitted.as_ref().unwrap_or(schema),
            });
            let chat = raw(json!({"type": "json_schema", "json_schema": named}));
            named["type"] = "json_schema".into();
            Formats { chat, responses: raw(named) }
        };
        Self {
            at_openai: formats(fitted(&[OPENAI_BOUNDS, &[PATTERN]].concat())),
            elsewhere: formats(fitted(OPENAI_BOUNDS)),
            anthropic: fitted(&[PATTERN])
                .and_then(claude_schema::fit)
                .map(|schema| json!({"type": "json_schema", "schema": schema})),
            words: format!(
                "\n\nGive your final answer as JSON that fits this JSON Schema:\n{schema}"
            ),
        }
    }
}

/// The APIs want an object at the root, where a class that holds itself has a `$ref`.
fn with_root_in_place(schema: &Value) -> Value {
    match (referred(schema, schema).and_then(Value::as_object), schema.as_object()) {
        (Some(referred), Some(own)) => {
            let own = own.iter().filter(|(keyword, _)| *keyword != "$ref");
            referred.iter().chain(own).map(|(keyword, value)| (keyword, value.clone())).collect()
        }
        _ => schema.clone(),
    }
}

/// `schema` with every property required and none additional, and with the constraints that are not
/// in `bounds` moved into descriptions. `None` if that would forbid what the schema is there for.
fn strict(schema: &Value, bounds: &[&str]) -> Option<Value> {
    let schema = schema.as_object()?;
    let each = |schemas: &Value| -> Option<Value> {
        let fit = |(name, schema): (&String, _)| Some((name.clone(), strict(schema, bounds)?));
        schemas.as_object()?.iter().map(fit).collect::<Option<Map<_, _>>>().map(Value::from)
    };
    let is_described = schema.contains_key("description");
    let is_bare = schema.contains_key("$ref") && !is_described;
    let (mut fitted, mut told) = (Map::new(), Vec::new());
    for (keyword, value) in schema {
        let (keyword, value) = match keyword.as_str() {
            "$defs" | "definitions" | "properties" => (keyword.as_str(), each(value)?),
            // Strict modes allow nothing beside a `$ref`.
            "$ref" if is_described => ("anyOf", json!([{"$ref": value}])),
            "$ref" => ("$ref", value.clone()),
            _ if is_bare => continue,
            "allOf" if value.get(1).is_none() && !schema.contains_key("properties") => {
                ("anyOf", json!([strict(&value[0], bounds)?]))
            }
            "items" => ("items", strict(value, bounds)?),
            "anyOf" | "oneOf" => {
                let options = value.as_array()?.iter().map(|option| strict(option, bounds));
                ("anyOf", options.collect::<Option<Value>>()?)
            }
            "additionalProperties" if value.is_object() => return None,
            other if INEXPRESSIBLE.contains(&other) => return None,
            other if DROPPED.contains(&other) => continue,
            other if KEPT.contains(&other) => (other, value.clone()),
            other if other != PATTERN && bounds.contains(&other) => (other, value.clone()),
            "format" if FORMATS.iter().any(|format| value == format) => ("format", value.clone()),
            PATTERN if is_enforceable(value, bounds.contains(&PATTERN)) => (PATTERN, value.clone()),
            other => {
                told.push(format!("{other}: {value}"));
                continue;
            }
        };
        fitted.insert(keyword.to_owned(), value);
    }
    if !told.is_empty() {
        let before = fitted.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{before} ({})", told.join(", "));
        fitted.insert("description".into(), description.trim_start().into());
    }
    close(fitted)
}

/// No grammar takes a look-around, a back reference, a boundary or a long repetition. That of
/// llama.cpp also needs both anchors, and fails on a class such as `\d`.
fn is_enforceable(pattern: &Value, is_vendor: bool) -> bool {
    let intricate = regex::regex!(r"\(\?[^:]|\\[1-9bBkpP]|\{[0-9]*,?[0-9]{3}");
    pattern.as_str().is_some_and(|pattern| {
        let inside = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
        let is_simple = inside.is_some_and(|inside| !inside.contains(['\\', '$']));
        (is_vendor || is_simple) && !intricate.is_match(pattern)
    })
}

/// Gives a schema the type and the closed set of properties that strict modes insist on.
fn close(mut schema: Map<String, Value>) -> Option<Value> {
    if schema.contains_key("$ref") || schema.contains_key("anyOf") {
        // Each option has a type of its own, and nothing may stand beside them.
        schema.shift_remove("type");
        let has_more =
            ["properties", "items", "enum", "const"].iter().any(|k| schema.contains_key(*k));
        return (!has_more).then(|| schema.into());
    }
    if !schema.contains_key("type") {
        let listed = schema.get("enum").and_then(Value::as_array).map(Vec::as_slice);
        let values = listed.or(schema.get("const").map(std::slice::from_ref))?;
        let is_all = |test: fn(&Value) -> bool, name| values.iter().all(test).then_some(name);
        let kind = is_all(Value::is_string, "string").or(is_all(Value::is_number, "number"))?;
        schema.insert("type".into(), kind.into());
    }
    let kinds = &schema["type"];
    let is =
        |kind: &str| kinds == kind || kinds.as_array().is_some_and(|k| k.contains(&kind.into()));
    if is("array") && !schema.contains_key("items") {
        return None;
    }
    if is("object") {
        let names: Value = schema.get("properties")?.as_object()?.keys().cloned().collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
    }
    Some(schema.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_keep_their_order_and_may_be_named_like_keywords() {
        let schema = json!({
            "$schema": "x",
            "type": "object",
            "properties": {
                "why": {"$ref": "#/$defs/Why", "description": "Reasons"},
                "how": {"$ref": "#/$defs/Why", "default": null},
                "minimum": {"type": "integer", "minimum": 1, "format": "uint32"},
                "class": {"oneOf": [{"const": "a"}, {"type": "null"}]},
            },
            "$defs": {"Why": {"type": "object", "properties": {"text": {"type": "string"}}}},
        });
        let expected = json!({
            "type": "object",
            "properties": {
                "why": {"anyOf": [{"$ref": "#/$defs/Why"}], "description": "Reasons"},
                "how": {"$ref": "#/$defs/Why"},
                "minimum": {"type": "integer", "description": "(minimum: 1, format: \"uint32\")"},
                "class": {"anyOf": [{"const": "a", "type": "string"}, {"type": "null"}]},
            },
            "$defs": {"Why": {
                "type": "object",
                "properties": {"text": {"type": "string"}},
                "required": ["text"],
                "additionalProperties": false,
            }},
            "required": ["why", "how", "minimum", "class"],
            "additionalProperties": false,
        });
        assert_eq!(strict(&schema, &[]).unwrap().to_string(), expected.to_string());
        assert_eq!(strict(&schema, OPENAI_BOUNDS).unwrap()["properties"]["minimum"]["minimum"], 1);
    }

    #[test]
    fn plain_patterns_and_common_formats_are_enforced_and_others_told() {
        let fitted = |keyword: &str, value| {
            strict(&json!({"type": "string", keyword: value}), &[PATTERN]).unwrap()
        };
        for (keyword, value, is_kept) in [
            ("format", "date", true),
            ("format", "iban", false),
            ("pattern", r"^(?:[A-Z]+)-\d{1,5}$", true),
            ("pattern", r"^(?!x).*$", false),
            ("pattern", r"^\bx$", false),
            ("pattern", r"^.{1,500}$", false),
        ] {
            assert_eq!(fitted(keyword, value).get(keyword).is_some(), is_kept, "{value}");
        }
        for (pattern, is_kept) in [("^[A-Z][0-9]{2}$", true), (r"^\d$", false), ("[A-Z]", false)] {
            let elsewhere = strict(&json!({"type": "string", "pattern": pattern}), &[]).unwrap();
            assert_eq!(elsewhere.get(PATTERN).is_some(), is_kept, "{pattern}");
        }
        let union = json!({"type": "string", "anyOf": [{"const": "a"}, {"const": "b"}]});
        assert_eq!(strict(&union, &[]).unwrap().get("type"), None);
    }

    #[test]
    fn an_open_ended_schema_is_not_forced_shut() {
        for inner in [
            json!({"type": "object"}),
            json!({"type": "object", "properties": {}, "additionalProperties": {"type": "number"}}),
            json!({"type": "array"}),
            json!({}),
        ] {
            let schema = json!({"type": "object", "properties": {"free": inner}});
            let forms = Forms::of(&OutputSchema::new("a.b", schema.clone()));
            let sent: Value = serde_json::from_str(forms.formats(true).chat.get()).unwrap();
            assert_eq!(
                sent["json_schema"],
                json!({"name": "a_b", "strict": false, "schema": schema})
            );
            assert!(forms.anthropic.is_none());
        }
    }
}
