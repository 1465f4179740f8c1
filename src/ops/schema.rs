//! A user's JSON Schema, as Pydantic, OpenAPI and the vendors' own examples write it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::model::referred;
use crate::{Error, Result};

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

pub(super) fn stated_types(schema: &Value) -> impl Iterator<Item = &str> {
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    types.iter().filter_map(Value::as_str).filter(|name| *name != "null")
}
