//! Answers that are JSON objects, compared by value.

use serde_json::{Map, Value};

use super::text::folded;
use super::{Answer, Found, Labels};
use crate::graph::json_values;

/// The objects in a reply that have a field of the truth's.
pub fn read(reply: &str, labels: &Labels) -> Found {
    let values = json_values(reply);
    let objects = values.iter().filter_map(Value::as_object);
    let fitting = objects.filter(|it| it.keys().any(|name| is_field(labels, name).is_some()));
    fitting.map(|object| answer(object, labels)).collect()
}

fn is_field<'a>(labels: &'a Labels, name: &str) -> Option<&'a String> {
    let same = |field: &&String| folded(field) == folded(name);
    labels.fields.get(name).or_else(|| labels.fields.iter().find(same))
}

/// An object with only the fields that some truth has, so that a stated reason makes no difference.
pub fn answer(object: &Map<String, Value>, labels: &Labels) -> Answer {
    let kept = object
        .iter()
        .filter_map(|(name, value)| Some((is_field(labels, name)?.clone(), value.clone())));
    let shown = Value::Object(kept.collect());
    Answer::new(by_value(&shown, labels).to_string(), shown.to_string())
}

/// The same for all values that mean the same. A null field is like a missing one.
fn by_value(value: &Value, labels: &Labels) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(members) => members.iter().map(|it| by_value(it, labels)).collect(),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            let mut fields: Map<_, _> =
                given.map(|(name, it)| (name.clone(), by_value(it, labels))).collect();
            fields.sort_keys();
            fields.into()
        }
        plain => labels.truth(plain).0.key().into(),
    }
}

impl Answer {
    /// The fields of an answer that is an object, each the same for all values that mean the same.
    pub fn fields(&self) -> Map<String, Value> {
        serde_json::from_str(self.key()).unwrap_or_default()
    }
}

/// The field that holds a plain answer: the first of these `names`, or the only one.
pub fn answer_field<'a>(value: &'a Value, names: &[String]) -> Option<&'a Value> {
    let object = value.as_object()?;
    let named = |name: &String| object.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
    let only = || object.iter().next().filter(|_| object.len() == 1);
    names.iter().find_map(named).or_else(only).map(|(_, value)| value)
}
