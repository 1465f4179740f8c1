//! The `model` operator's contract, and the columns that an accepted reply becomes.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use serde_json::{Value, json};

use crate::graph::{extract_fitting, extract_json, without_thinking};
use crate::model::OutputSchema;
use crate::table::{Column, field, text_array};
use crate::{Error, Result};

/// A retry is told of this many violations at most.
const MAX_ERRORS: usize = 10;

/// What a reply must look like.
pub(super) struct Shape {
    schema: Option<(OutputSchema, jsonschema::Validator)>,
    answer_field: Option<String>,
    /// The answer's column, then one for each of the schema's properties.
    columns: Vec<(Field, Option<String>)>,
}

impl Shape {
    /// A property whose name is `taken` gets the answer's name before it.
    pub fn new(
        output: &str,
        schema: Option<Value>,
        answer_field: Option<String>,
        taken: &[&str],
    ) -> Result<Self> {
        let schema = match schema {
            Some(Value::String(text)) => Some(
                serde_json::from_str(&text)
                    .map_err(|error| Error::new(format!("the schema is not JSON: {error}")))?,
            ),
            other => other,
        };
        let properties =
            schema.as_ref().and_then(|schema: &Value| schema.get("properties")?.as_object());
        if let (Some(name), Some(properties)) = (&answer_field, properties)
            && !properties.contains_key(name)
        {
            return Err(Error::unknown("`answer_field`", name, properties.keys()));
        }

        let about = "The reply's text, its JSON, or the field of it that `answer_field` names.";
        let mut columns = vec![(field::<String>(output, about), None)];
        for (property, schema) in properties.into_iter().flatten() {
            let mut names =
                taken.iter().copied().chain(columns.iter().map(|(field, _)| field.name().as_str()));
            let clashes = names.any(|name| name.eq_ignore_ascii_case(property));
            let name = if clashes { format!("{output}_{property}") } else { property.clone() };
            let field = field::<String>(&name, "A property of the reply's JSON.")
                .with_data_type(data_type(schema));
            columns.push((field, Some(property.clone())));
        }
        let compile = |schema: Value| match jsonschema::validator_for(&schema) {
            Ok(validator) => Ok((OutputSchema::new("answer", schema), validator)),
            Err(error) => {
                Err(Error::new(format!("the schema is not a valid JSON Schema: {error}")))
            }
        };
        Ok(Self { schema: schema.map(compile).transpose()?, answer_field, columns })
    }

    pub fn schema(&self) -> Option<&OutputSchema> {
        self.schema.as_ref().map(|(schema, _)| schema)
    }

    pub fn wants_json(&self) -> bool {
        self.schema.is_some() || self.answer_field.is_some()
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|(field, _)| field)
    }

    /// The reply as a value, or what is wrong with it.
    pub fn read(&self, reply: &str) -> Result<Value, Vec<String>> {
        if !self.wants_json() {
            return Ok(without_thinking(reply).into());
        }
        if let Some(value) = extract_fitting(reply, |value| self.violations(value).is_empty()) {
            return Ok(value);
        }
        Err(extract_json(reply)
            .map_or_else(|error| vec![error], |found| self.violations(&found.value)))
    }

    fn violations(&self, value: &Value) -> Vec<String> {
        if let Some((_, validator)) =
            self.schema.as_ref().filter(|(_, validator)| !validator.is_valid(value))
        {
            let errors = validator.iter_errors(value).take(MAX_ERRORS);
            return errors.map(|error| format!("at ${}: {error}", error.instance_path())).collect();
        }
        let missing = self.answer_field.iter().filter(|name| value.get(name).is_none());
        let integers =
            self.columns.iter().filter(|(field, _)| *field.data_type() == DataType::Int64);
        let huge = integers
            .flat_map(|(_, name)| name)
            .filter(|name| value[name].is_number() && integer(&value[name]).is_none());
        missing
            .map(|name| format!("the field `{name}` is missing"))
            .chain(huge.map(|name| format!("`{name}` is too large")))
            .collect()
    }

    /// One row's columns.
    pub fn arrays(&self, reply: &Value) -> impl Iterator<Item = ArrayRef> {
        self.columns.iter().map(move |(field, property)| {
            let value =
                property.as_ref().or(self.answer_field.as_ref()).map_or(reply, |name| &reply[name]);
            match (field.data_type(), value) {
                (DataType::Boolean, _) => one(value.as_bool()),
                (DataType::Int64, _) => one(integer(value)),
                (DataType::Float64, _) => one(value.as_f64()),
                (_, Value::Null | Value::String(_)) => text_array(std::iter::once(value.as_str())),
                _ => one(Some(value.to_string())),
            }
        })
    }

    /// The plainest reply that has the shape, for stand-ins.
    pub fn example(&self) -> String {
        match (self.schema(), &self.answer_field) {
            (Some(schema), _) => example(schema.schema(), schema.schema(), 0).to_string(),
            (None, Some(name)) => json!({name: "example"}).to_string(),
            (None, None) => "example".to_owned(),
        }
    }
}

/// JSON Schema counts `3.0` as an integer too.
fn integer(value: &Value) -> Option<i64> {
    value
        .as_i64()
        .or(value.as_f64().filter(|whole| whole.abs() < i64::MAX as f64).map(|whole| whole as i64))
}

fn one<T: Column>(value: Option<T>) -> ArrayRef {
    T::to_array(std::iter::once(value.as_ref()))
}

/// The schema's type, leaving `null` aside.
fn type_of(schema: &Value) -> Option<&str> {
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    itertools::Itertools::exactly_one(
        types.iter().filter_map(Value::as_str).filter(|name| *name != "null"),
    )
    .ok()
}

fn data_type(schema: &Value) -> DataType {
    match type_of(schema) {
        Some("boolean") => DataType::Boolean,
        Some("integer") => DataType::Int64,
        Some("number") => DataType::Float64,
        _ => DataType::Utf8,
    }
}

fn example(root: &Value, schema: &Value, depth: usize) -> Value {
    const MAX_DEPTH: usize = 16;
    let inner =
        |schema| if depth < MAX_DEPTH { example(root, schema, depth + 1) } else { Value::Null };
    let referred = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    if let Some(given) = schema.get("const").or(schema["enum"].get(0)) {
        return given.clone();
    }
    if let Some(choice) = referred.or(schema["anyOf"].get(0)).or(schema["oneOf"].get(0)) {
        return inner(choice);
    }
    match type_of(schema) {
        Some("boolean") => false.into(),
        Some("integer" | "number") => {
            schema.get("minimum").or(schema.get("maximum")).cloned().unwrap_or(1.into())
        }
        Some("string") => "example".into(),
        Some("array") => vec![
            inner(&schema["items"]);
            schema["minItems"].as_u64().unwrap_or(0).min(100) as usize
        ]
        .into(),
        _ => schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, schema)| (name.clone(), inner(schema)))
            .collect(),
    }
}
