//! A pipeline's inputs and parameters: how they are declared, and the values that users give them.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::keys::{Keys, Placed, to_json};
use super::source::Place;
use crate::table::{read, words};
use crate::{Error, Result};

/// A file or folder that the user supplies.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Input {
    /// What it should hold.
    pub help: String,
    /// Whether the pipeline runs without it.
    pub optional: bool,
    /// Whether it can be given several times.
    pub many: bool,
    /// Whether its reader pins what it first finds, so that later changes to it mean nothing to the run.
    pub pinned: bool,
}

words! {
    /// What a parameter holds.
    pub enum Type {
        /// Any text.
        Text,
        /// A number.
        Number,
        /// `true` or `false`.
        Bool,
        /// A list or a table, written as JSON or inline TOML.
        Data,
    }
}

impl Type {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null | Value::String(_) => Self::Text,
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Bool,
            Value::Array(_) | Value::Object(_) => Self::Data,
        }
    }
}

/// A value that users can set, for all variants or for one.
#[derive(Debug, Clone)]
pub struct Param {
    /// What it does.
    pub help: String,
    /// Its value when it is not set: null if it is optional, and `None` if it must be set.
    pub default: Option<Placed>,
    /// Its default in a run that was begun in format 1, where the other would change what was paid for.
    pub in_format_1: Option<Placed>,
    /// Another parameter, which makes this one optional by being set.
    pub unless: Option<String>,
    r#type: Type,
    choices: Vec<String>,
}

impl Param {
    pub(super) fn declare(mut keys: Keys) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields, default)]
        struct Declaration {
            help: String,
            default: Value,
            r#type: Option<Type>,
            optional: bool,
            unless: Option<String>,
            choices: Vec<String>,
        }

        let in_format_1 = keys.entries.shift_remove("in_format_1");
        let Declaration { help, default, r#type, optional, unless, choices } = keys.parse()?;
        let unset = || optional.then(|| Placed { value: Value::Null, place: keys.place.clone() });
        let r#type = r#type.unwrap_or(Type::of(&default));
        Ok(Self {
            help,
            default: keys.entries.shift_remove("default").or_else(unset),
            in_format_1,
            unless,
            r#type,
            choices,
        })
    }

    /// Whether a value is one that the pipeline gave, and no user.
    pub fn is_default(&self, value: &Placed) -> bool {
        [&self.default, &self.in_format_1].into_iter().flatten().any(|default| default == value)
    }

    /// Checks a value that a user gave. Text is read as the parameter's type, and `@FILE`, relative
    /// to `folder`, stands for that file's contents.
    pub fn accept(&self, given: &toml::Value, place: Place, folder: &Path) -> Result<Placed> {
        let (value, place) = match given.as_str().map(Literal::from) {
            Some(Literal::Text(text)) => (self.read(text), place),
            Some(Literal::File(name)) => {
                let text = read::text(&folder.join(name)).map_err(|error| error.at(place))?;
                (self.read(&text), Place::start_of(name))
            }
            None => (Ok(to_json(given)), place),
        };
        let value = value.and_then(|value| self.check(value)).map_err(|error| error.at(&place))?;
        Ok(Placed { value, place })
    }

    fn read(&self, text: &str) -> Result<Value> {
        if self.r#type == Type::Text {
            return Ok(text.into());
        }
        serde_json::from_str(text).or_else(|error| match text.parse::<toml::Value>() {
            Ok(value) => Ok(to_json(&value)),
            Err(_) if self.r#type == Type::Data => {
                Err(Error::new(format!("invalid JSON: {error}")))
            }
            Err(_) => Ok(text.into()),
        })
    }

    fn check(&self, value: Value) -> Result<Value> {
        if Type::of(&value) != self.r#type {
            let expected = match self.r#type {
                Type::Text => "text",
                Type::Number => "a number",
                Type::Bool => "true or false",
                Type::Data => "a list or a table",
            };
            return Err(Error::new(format!("expected {expected}, not {value}")));
        }
        match value.as_str() {
            Some(word)
                if !self.choices.is_empty()
                    && !self.choices.iter().any(|choice| choice == word) =>
            {
                Err(Error::unknown("value", word, &self.choices))
            }
            _ => Ok(value),
        }
    }
}

/// A string that may name a file: `@FILE`. A text that starts with `@` doubles it.
pub(super) enum Literal<'a> {
    Text(&'a str),
    File(&'a str),
}

impl<'a> From<&'a str> for Literal<'a> {
    fn from(text: &'a str) -> Self {
        match text.strip_prefix('@') {
            Some(rest) if rest.starts_with('@') => Self::Text(rest),
            Some(name) => Self::File(name),
            None => Self::Text(text),
        }
    }
}

/// Every parameter's value for one variant. An optional one that was not set is null.
pub type Values = IndexMap<String, Placed>;

/// The parameters of a part that its user has given values, which may cite the user's own parameters.
/// All other names mean the pipeline's parameters.
#[derive(Debug, Default)]
pub(super) struct Bindings {
    pub given: IndexMap<String, Placed>,
    pub outer: Option<Arc<Bindings>>,
}

/// Looks parameters up for one variant, and remembers which of the pipeline's it was asked for.
pub(super) struct Lookup<'a> {
    values: &'a Values,
    pub used: Vec<String>,
}

impl<'a> Lookup<'a> {
    pub fn new(values: &'a Values) -> Self {
        Self { values, used: Vec::new() }
    }

    pub fn param(&mut self, bindings: &Bindings, name: &str) -> Result<Placed> {
        match (bindings.given.get(name), &bindings.outer) {
            (Some(given), Some(outer)) => self.substitute(outer, given),
            _ => {
                let known = || self.values.keys().chain(bindings.given.keys());
                let value = self
                    .values
                    .get(name)
                    .ok_or_else(|| Error::unknown("parameter", name, known()))?;
                self.used.push(name.to_owned());
                Ok(value.clone())
            }
        }
    }

    /// Puts each parameter's value where a whole string is `$name`.
    pub fn substitute(&mut self, bindings: &Bindings, written: &Placed) -> Result<Placed> {
        let mut inner = |value: &Value| {
            self.substitute(
                bindings,
                &Placed { value: value.clone(), place: written.place.clone() },
            )
            .map(|p| p.value)
        };
        let value = match &written.value {
            Value::String(text) => match text.strip_prefix('$').filter(|name| is_name(name)) {
                Some(name) => {
                    return self.param(bindings, name).map_err(|error| error.at(&written.place));
                }
                None => written.value.clone(),
            },
            Value::Array(values) => values.iter().map(inner).collect::<Result<_>>()?,
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| Ok((key.clone(), inner(value)?)))
                .collect::<Result<_>>()?,
            other => other.clone(),
        };
        Ok(Placed { value, place: written.place.clone() })
    }
}

/// Whether `text` can name a node, a table or a parameter.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}
