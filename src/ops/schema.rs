//! A user's JSON Schema, as Pydantic, OpenAPI and the vendors' own examples write it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{Error, Result};

/// References are followed this far, since a schema may refer to itself.
const MAX_DEPTH: usize = 16;

/// The schema as plain JSON Schema: out of its wrapper, and with `null` allowed where it is `nullable`.
pub(super) fn plain(given: Value) -> Result<Value> {
    let mut schema = match given {
        Value::String(text) => serde_json::from_str(&text)
            .map_err(|error| Error::new(format!("the schema is not JSON: {error}")))?,
        other => other,
    };
    for key in ["json_schema", "schema"] {
        if schema[key].is_object() && schema.get("properties").is_none() {
            let mut inner = schema[key].take();
            if let (Some(about), None) = (schema.get("description"), inner.get("description")) {
                inner["description"] = about.clone();
            }
            schema = inner;
        }
    }
    allow_nulls(&mut schema);
    Ok(schema)
}

fn allow_nulls(schema: &mut Value) {
    let keywords = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(allow_nulls),
        Value::Object(keywords) => keywords,
        _ => return,
    };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("enum" | "const" | "default" | "examples", _) => {}
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(allow_nulls);
            }
            (_, value) => allow_nulls(value),
        }
    }
    if keywords.get("nullable") == Some(&true.into()) {
        keywords.shift_remove("nullable");
        let about = keywords.shift_remove("description");
        *schema = json!({"anyOf": [schema.take(), {"type": "null"}]});
        about.into_iter().for_each(|about| schema["description"] = about);
    }
}

/// What a value at one place of a schema may be: the schema there, and all that it refers to or lists.
pub(super) struct Outline<'a> {
    root: &'a Value,
    schemas: Vec<&'a Value>,
}

impl<'a> Outline<'a> {
    pub fn of(root: &'a Value) -> Self {
        Self::at(root, [root])
    }

    fn at(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut schemas = Vec::from_iter(schemas);
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let listed = ["anyOf", "oneOf", "allOf"].map(|keyword| schema[keyword].as_array());
            for inner in
                referred(root, schema).into_iter().chain(listed.into_iter().flatten().flatten())
            {
                if !schemas.contains(&inner) {
                    schemas.push(inner);
                }
            }
            next += 1;
        }
        Self { root, schemas }
    }

    pub fn properties(&self) -> IndexMap<&'a str, Self> {
        let mut all = IndexMap::<_, Vec<_>>::new();
        for (name, schema) in
            self.schemas.iter().flat_map(|it| it["properties"].as_object()).flatten()
        {
            all.entry(name.as_str()).or_default().push(schema);
        }
        all.into_iter().map(|(name, schemas)| (name, Self::at(self.root, schemas))).collect()
    }

    /// It as a schema that refers to no other.
    pub fn resolved(&self) -> Value {
        self.resolved_to(3)
    }

    fn resolved_to(&self, depth: usize) -> Value {
        let all = |keyword| self.schemas.iter().filter_map(move |schema| schema.get(keyword));
        let inner =
            |outline: &Self| if depth > 0 { outline.resolved_to(depth - 1) } else { json!({}) };
        let properties = self.properties();
        let properties = properties.iter().map(|(name, outline)| (*name, inner(outline)));
        let keywords = [
            ("type", self.type_name().map(Value::from)),
            ("enum", Some(self.choices()).filter(|it| !it.is_empty()).map(|it| json!(it))),
            ("properties", all("properties").next().map(|_| properties.collect())),
            ("items", all("items").next().map(|_| inner(&Self::at(self.root, all("items"))))),
            ("maxItems", all("maxItems").next().cloned()),
        ];
        keywords.into_iter().filter_map(|(keyword, value)| Some((keyword, value?))).collect()
    }

    pub fn description(&self) -> Option<&'a str> {
        self.schemas.iter().find_map(|schema| schema["description"].as_str())
    }

    /// The values that it lists, leaving `null` aside.
    fn choices(&self) -> Vec<&'a Value> {
        let listed = |schema: &&'a Value| {
            schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
        };
        self.schemas.iter().flat_map(listed).filter(|choice| !choice.is_null()).collect()
    }

    /// Its one type, leaving `null` aside.
    pub fn type_name(&self) -> Option<&'a str> {
        let of_choice = |choice: &Value| match choice {
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_i64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            _ => "object",
        };
        let stated = self.schemas.iter().flat_map(|schema| stated_types(schema));
        let mut names: BTreeSet<_> =
            stated.chain(self.choices().into_iter().map(of_choice)).collect();
        if names.contains("number") {
            names.remove("integer");
        }
        names.into_iter().exactly_one().ok()
    }
}

fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let path = schema["$ref"].as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(path).decode_utf8_lossy())
}

fn stated_types(schema: &Value) -> impl Iterator<Item = &str> {
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    types.iter().filter_map(Value::as_str).filter(|name| *name != "null")
}

/// A value that fits a schema, of about a given size.
#[derive(Clone, Copy)]
pub(super) struct Example {
    /// How many words a free text has.
    pub words: usize,
    /// How many members a list has, and one if it stands in another.
    pub members: usize,
}

impl Example {
    /// The least that fits.
    pub const PLAIN: Self = Self { words: 1, members: 1 };
    /// What a plan takes a model's free-text reply to be, until the run has real ones.
    pub const LIKELY_TEXT: Self = Self { words: 200, members: 0 };
    /// The same for the texts and lists in a JSON reply.
    pub const LIKELY_JSON: Self = Self { words: 30, members: 3 };

    pub fn text(self) -> String {
        vec!["example"; self.words].join(" ")
    }

    pub fn fitting(self, schema: &Value) -> Value {
        self.at(schema, schema, &mut Vec::new())
    }

    /// `within` holds the schemas that this one stands in.
    fn at<'a>(self, root: &'a Value, schema: &'a Value, within: &mut Vec<&'a Value>) -> Value {
        if let Some(given) = schema.get("const").or(schema["enum"].get(0)) {
            return given.clone();
        }
        if within.len() > MAX_DEPTH {
            return Value::Null;
        }
        let options = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        // The last option of a schema that holds itself is the way out: `null`.
        let recurs = within.iter().any(|outer| std::ptr::eq(*outer, schema));
        let option =
            options.and_then(|options| if recurs { options.last() } else { options.first() });
        let only = schema["allOf"].get(0).filter(|_| schema.get("properties").is_none());
        let size = |keyword: &str| schema[keyword].as_u64().map(|size| size.min(1000) as usize);
        within.push(schema);
        let example =
            match (referred(root, schema).or(option).or(only), stated_types(schema).next()) {
                (Some(inner), _) => self.at(root, inner, within),
                (_, None) if schema["type"] == "null" => Value::Null,
                (_, Some("boolean")) => false.into(),
                (_, Some("integer" | "number")) => number(schema),
                (_, Some("string")) => {
                    let mut text = format!("{:e<1$}", self.text(), size("minLength").unwrap_or(0));
                    text.truncate(size("maxLength").unwrap_or(usize::MAX));
                    text.into()
                }
                (_, Some("array")) => {
                    let members = if recurs { 0 } else { self.members };
                    let members = members.min(size("maxItems").unwrap_or(usize::MAX));
                    let members = members.max(size("minItems").unwrap_or(0).min(100));
                    let inner = Self { members: 1, words: self.words.div_ceil(4) };
                    vec![(members > 0).then(|| inner.at(root, &schema["items"], within)); members]
                        .into()
                }
                _ => {
                    let properties = schema["properties"].as_object().into_iter().flatten();
                    properties.map(|(name, it)| (name.clone(), self.at(root, it, within))).collect()
                }
            };
        within.pop();
        example
    }
}

fn number(schema: &Value) -> Value {
    let beyond = |keyword: &str, step: i64| schema[keyword].as_f64().map(|it| it as i64 + step);
    let bound = schema.get("minimum").or(schema.get("maximum")).cloned();
    bound.unwrap_or_else(|| {
        beyond("exclusiveMinimum", 1).or(beyond("exclusiveMaximum", -1)).unwrap_or(1).into()
    })
}
