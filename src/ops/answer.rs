//! The `model` operator's contract, and the columns that an accepted reply becomes.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use itertools::Itertools;
use serde_json::{Value, json};

use super::example::Example;
use super::schema::{self, Outline};
use crate::graph::{ValueType, extract_json, json_values, without_thinking};
use crate::model::OutputSchema;
use crate::table::{Column, SCHEMA, text_array, with_metadata};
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
        let schema = schema.map(schema::plain).transpose()?;
        let outline = schema.as_ref().map(Outline::of);
        let properties = outline.as_ref().map(Outline::properties).unwrap_or_default();
        let answer = match &answer_field {
            Some(name) if !properties.is_empty() => Some(
                properties
                    .get(name.as_str())
                    .ok_or_else(|| Error::unknown("`answer_field`", name, properties.keys()))?,
            ),
            Some(_) => None,
            None => outline.as_ref(),
        };

        let about = "The reply's text, its JSON, or the field of it that `answer_field` names.";
        let holds = match answer.map(value_type) {
            Some(ValueType::Any) => ValueType::Any,
            None if answer_field.is_some() => ValueType::Any,
            _ => ValueType::Text,
        };
        let mut columns = vec![(described(holds.field(output, about), answer), None)];
        for (&property, outline) in &properties {
            let mut names =
                taken.iter().copied().chain(columns.iter().map(|(field, _)| field.name().as_str()));
            let clashes = names.any(|name| name.eq_ignore_ascii_case(property));
            let name = if clashes { format!("{output}_{property}") } else { property.to_owned() };
            let about = outline.description().unwrap_or("A property of the reply's JSON.");
            let field = described(value_type(outline).field(&name, about), Some(outline));
            columns.push((field, Some(property.to_owned())));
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

    pub fn answer_field(&self) -> Option<&str> {
        self.answer_field.as_deref()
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
        let mut fitting = json_values(reply);
        fitting.retain(|value| self.violations(value).is_empty());
        if !fitting.iter().map(|value| self.answer(value)).all_equal() {
            return Err(vec!["the reply holds several answers that disagree; give one".to_owned()]);
        }
        fitting.pop().ok_or_else(|| {
            extract_json(reply).map_or_else(|error| vec![error], |it| self.violations(&it.value))
        })
    }

    fn answer<'a>(&self, reply: &'a Value) -> &'a Value {
        self.answer_field.as_ref().map_or(reply, |name| &reply[name])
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
            let value = property.as_ref().map_or(self.answer(reply), |name| &reply[name]);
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
        self.reply_of(Example::PLAIN)
    }

    /// A reply of the length that a plan reckons with.
    pub fn likely(&self) -> String {
        self.reply_of(if self.wants_json() { Example::LIKELY_JSON } else { Example::LIKELY_TEXT })
    }

    fn reply_of(&self, size: Example) -> String {
        match (self.schema(), &self.answer_field) {
            (Some(schema), _) => size.fitting(schema.schema()).to_string(),
            (None, Some(name)) => json!({name: size.text()}).to_string(),
            (None, None) => size.text(),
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

fn value_type(outline: &Outline<'_>) -> ValueType {
    ValueType::of_json_name(outline.type_name())
}

fn described(field: Field, outline: Option<&Outline<'_>>) -> Field {
    match outline {
        Some(outline) => with_metadata(field, SCHEMA, outline.resolved().to_string()),
        None => field,
    }
}
