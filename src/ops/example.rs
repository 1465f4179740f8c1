//! Values that fit a JSON Schema, for stand-ins and plans to reply with.

use serde_json::Value;

use super::schema::stated_types;
use crate::model::referred;

/// References are followed this far, since a schema may refer to itself.
const MAX_DEPTH: usize = 16;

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
