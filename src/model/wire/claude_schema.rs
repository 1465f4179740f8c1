//! What Anthropic asks of a schema beyond being strict, and the one liberty that it takes with one.

use foldhash::HashMap;
use serde_json::Value;

use crate::model::referred;

const MOST_UNIONS: usize = 16;

/// A strict schema as Anthropic takes it. `None` if it holds itself, or has too many unions.
pub(super) fn fit(mut schema: Value) -> Option<Value> {
    simplify(&mut schema);
    (unions(&schema, &schema, &mut HashMap::default())? <= MOST_UNIONS).then_some(schema)
}

fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(simplify);
            }
            ("anyOf", Value::Array(options)) => options.iter_mut().for_each(simplify),
            ("items", items) => simplify(items),
            _ => {}
        }
    }
    if keywords.contains_key("enum") && keywords.get("type").is_some_and(Value::is_array) {
        keywords.shift_remove("type");
    }
    if let Some([Value::Object(only)]) =
        keywords.get("anyOf").and_then(Value::as_array).cloned().as_deref()
    {
        keywords.shift_remove("anyOf");
        only.iter()
            .for_each(|(keyword, value)| _ = keywords.entry(keyword).or_insert(value.clone()));
    }
}

/// `known` has the count of each `$ref` that was met, or `None` while it is being counted.
fn unions<'a>(
    root: &'a Value,
    schema: &'a Value,
    known: &mut HashMap<&'a str, Option<usize>>,
) -> Option<usize> {
    if let Some(path) = schema["$ref"].as_str() {
        if !known.contains_key(path) {
            known.insert(path, None);
            let count = unions(root, referred(root, schema)?, known)?;
            known.insert(path, Some(count));
        }
        return known[path];
    }
    let properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    let options = schema["anyOf"].as_array().into_iter().flatten();
    let own = usize::from(schema["anyOf"].is_array() || schema["type"].is_array());
    let mut inner = properties.chain(options).chain(schema.get("items"));
    inner.try_fold(own, |sum, inner| Some(sum.saturating_add(unions(root, inner, known)?)))
}

/// `answer` with each text that is a listed value but for its letter case spelt as it is listed.
/// `None` if that changes nothing. `root` has been through [`fit`], so it has an end.
pub(super) fn in_listed_case(root: &Value, answer: &str) -> Option<String> {
    let mut answer = serde_json::from_str(answer).ok()?;
    respell(root, vec![root], &mut answer).then(|| answer.to_string())
}

fn respell<'a>(root: &'a Value, mut pending: Vec<&'a Value>, value: &mut Value) -> bool {
    let mut schemas = Vec::new();
    while let Some(schema) = pending.pop() {
        match (referred(root, schema), schema["anyOf"].as_array()) {
            (Some(referred), _) => pending.push(referred),
            (None, Some(options)) => pending.extend(options),
            (None, None) => schemas.push(schema),
        }
    }
    let below = |inner: &dyn Fn(&'a Value) -> Option<&'a Value>| {
        schemas.iter().filter_map(|schema| inner(schema)).collect()
    };
    match value {
        Value::Object(fields) => fields.iter_mut().fold(false, |changed, (name, field)| {
            respell(root, below(&|schema| schema["properties"].get(name)), field) | changed
        }),
        Value::Array(members) => members.iter_mut().fold(false, |changed, member| {
            respell(root, below(&|schema| schema.get("items")), member) | changed
        }),
        Value::String(text) => {
            let listed = |schema: &&'a Value| {
                schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
            };
            let is_free =
                |schema: &&'a Value| schema["type"] == "string" && listed(schema).next().is_none();
            let alike = schemas.iter().flat_map(listed).filter_map(Value::as_str);
            let alike: Vec<&str> =
                alike.filter(|name| name.to_lowercase() == text.to_lowercase()).collect();
            match alike[..] {
                [name] if name != text && !schemas.iter().any(is_free) => {
                    name.clone_into(text);
                    true
                }
                _ => false,
            }
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(properties: Value) -> Value {
        json!({"type": "object", "properties": properties})
    }

    #[test]
    fn a_nullable_enum_loses_its_type() {
        let schema = object(json!({"kind": {"type": ["string", "null"], "enum": ["a", null]}}));
        assert_eq!(fit(schema).unwrap()["properties"]["kind"], json!({"enum": ["a", null]}));
    }

    #[test]
    fn a_schema_that_holds_itself_or_has_seventeen_unions_does_not_fit() {
        assert_eq!(fit(object(json!({"parts": {"type": "array", "items": {"$ref": "#"}}}))), None);
        let with_unions = |count: usize| {
            let property = |n: usize| (n.to_string(), json!({"$ref": "#/$defs/Maybe%5Bstr%5D"}));
            let mut schema = object((0..count).map(property).collect());
            schema["$defs"] = json!({"Maybe[str]": {"type": ["string", "null"]}});
            fit(schema)
        };
        assert!(with_unions(16).is_some() && with_unions(17).is_none());
    }

    #[test]
    fn only_listed_values_get_their_letter_case_back() {
        let kind = json!({"anyOf": [{"enum": ["Bug report"]}, {"type": "null"}]});
        let schema =
            object(json!({"kinds": {"type": "array", "items": kind}, "why": {"type": "string"}}));
        assert_eq!(
            in_listed_case(&schema, r#"{"kinds": ["Bug Report", "x"], "why": "bug report"}"#)
                .unwrap(),
            r#"{"kinds":["Bug report","x"],"why":"bug report"}"#
        );
        assert_eq!(in_listed_case(&schema, r#"{"kinds": ["Bug report"]}"#), None);
    }
}
