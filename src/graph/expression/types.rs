//! What is known of a value before there is one, and the column that holds such values.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Field};
use minijinja::Value;
use minijinja::value::ValueKind;

use super::operators::{Number, is_null, is_true, shown, text};
use crate::table::{field, is_nested, nested};
use crate::{Error, Result};

/// The type of a variable or of an expression. A value of any type may be null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// True or false.
    Bool,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// Text, which serves as a number where it spells one.
    Text,
    /// A list.
    List,
    /// An object.
    Object,
    /// Only the value itself tells.
    Any,
}

impl ValueType {
    /// That of a column's values.
    pub fn of(field: &Field) -> Self {
        match field.data_type() {
            _ if is_nested(field) => Self::Any,
            DataType::Null => Self::Any,
            DataType::Boolean => Self::Bool,
            integer if integer.is_integer() => Self::Integer,
            number if number.is_numeric() => Self::Number,
            _ => Self::Text,
        }
    }

    /// The type that a JSON Schema has this name for.
    pub fn of_json_name(name: Option<&str>) -> Self {
        let plain = [Self::Bool, Self::Integer, Self::Number, Self::Text];
        plain.into_iter().find(|known| known.json_name() == name).unwrap_or(Self::Any)
    }

    /// Its name in a JSON Schema, if its values stand in a column as they are.
    pub fn json_name(self) -> Option<&'static str> {
        match self {
            Self::Bool => Some("boolean"),
            Self::Integer => Some("integer"),
            Self::Number => Some("number"),
            Self::Text => Some("string"),
            Self::List | Self::Object | Self::Any => None,
        }
    }

    pub(super) fn of_value(value: &Value) -> Self {
        match value.kind() {
            ValueKind::Bool => Self::Bool,
            ValueKind::Number if value.is_integer() => Self::Integer,
            ValueKind::Number => Self::Number,
            ValueKind::String => Self::Text,
            ValueKind::Seq | ValueKind::Iterable => Self::List,
            ValueKind::Map => Self::Object,
            _ => Self::Any,
        }
    }

    /// The type of a value that has either.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            _ => Self::Any,
        }
    }

    /// A column for values of this type.
    pub fn field(self, name: &str, description: &str) -> Field {
        match self {
            Self::Bool => field::<bool>(name, description),
            Self::Integer => field::<i64>(name, description),
            Self::Number => field::<f64>(name, description),
            Self::Text => field::<String>(name, description),
            Self::List | Self::Object | Self::Any => nested(field::<String>(name, description)),
        }
    }

    /// The values as the column of [`Self::field`].
    pub fn array(self, values: &[Value]) -> Result<ArrayRef> {
        fn all<T, A: FromIterator<Option<T>>>(
            values: &[Value],
            convert: impl Fn(&Value) -> Result<T>,
        ) -> Result<A> {
            values.iter().map(|it| (!is_null(it)).then(|| convert(it)).transpose()).collect()
        }

        let integer = |value: &Value| {
            value.as_i64().ok_or_else(|| {
                Error::new(format!("{} does not fit a column of whole numbers", shown(value)))
            })
        };
        Ok(match self {
            Self::Bool => Arc::new(all::<_, BooleanArray>(values, |it| Ok(is_true(it)))?),
            Self::Integer => Arc::new(all::<_, Int64Array>(values, integer)?),
            Self::Number => {
                Arc::new(all::<_, Float64Array>(values, |it| Number::needed(it).map(f64::from))?)
            }
            _ => Arc::new(all::<_, StringArray>(values, |it| Ok(text(it).into_owned()))?),
        })
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "true or false",
            Self::Integer | Self::Number => "a number",
            Self::Text => "text",
            Self::List => "a list",
            Self::Object => "an object",
            Self::Any => "any value",
        })
    }
}
