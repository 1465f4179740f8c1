//! What a template's variables stand for.

use std::fmt;
use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{DataType, Field};
use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde, ValueKind};
use serde::Serialize;

use crate::table::{as_written, json_at, nested_value, text_at};
use crate::tokens::Block;

/// What a template's variable stands for. Whatever it holds is text, and is never run as a template.
#[derive(Debug, Clone)]
pub enum Variable {
    /// A text that becomes a block with the variable's name wherever it is written out whole.
    Text(Arc<str>),
    /// A column's list or object. Written out whole, it is such a block of its JSON.
    Nested(Arc<Nested>),
    /// A block that was made beforehand. It is not copied, hashed or counted again.
    Block(Block),
    /// Numbers, flags, lists and small texts, which become part of the instructions around them.
    Data(Value),
}

impl Variable {
    /// Any value as data.
    pub fn data(value: impl Serialize) -> Self {
        Self::Data(Serde(value).into())
    }

    /// A column's value in one row.
    pub fn at(field: &Field, array: &dyn Array, row: usize) -> Self {
        match text_at(array, row) {
            Some(text) => Self::of_text(field, text),
            None => Self::of(field, json_at(array, row)),
        }
    }

    /// A value that a column stores.
    pub(super) fn of(field: &Field, stored: serde_json::Value) -> Self {
        match stored.as_str().filter(|_| *field.data_type() == DataType::Utf8) {
            Some(text) => Self::of_text(field, text),
            None => Self::data(as_written(field, stored)),
        }
    }

    fn of_text(field: &Field, text: &str) -> Self {
        match nested_value(field, text) {
            Some(value) => {
                Self::Nested(Nested { text: text.into(), value: Serde(value).into() }.into())
            }
            None => text.into(),
        }
    }

    pub(super) fn text(&self) -> Option<&Arc<str>> {
        match self {
            Self::Text(text) => Some(text),
            Self::Nested(nested) => Some(&nested.text),
            Self::Block(block) => Some(block.text()),
            Self::Data(_) => None,
        }
    }

    pub(super) fn value(&self) -> Value {
        match self {
            Self::Data(value) => value.clone(),
            Self::Text(text) => text.into(),
            Self::Nested(nested) => Value::from_dyn_object(nested.clone()),
            Self::Block(block) => block.text().into(),
        }
    }
}

impl From<&str> for Variable {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Block> for Variable {
    fn from(block: Block) -> Self {
        Self::Block(block)
    }
}

/// A list or an object that is written out as the JSON that it was read from.
#[derive(Debug)]
pub struct Nested {
    text: Arc<str>,
    value: Value,
}

impl Object for Nested {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value.kind() == ValueKind::Map { ObjectRepr::Map } else { ObjectRepr::Seq }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.value.as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.value.as_object().map_or(Enumerator::Empty, |object| object.enumerate())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
