//! A TOML table whose keys remember their lines, so that an error in any of them has a place.

use std::cell::Cell;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::Value;
use toml::Spanned;

use super::source::{Place, Source};
use crate::{Error, Result};

/// A table as the TOML parser gives it.
pub(super) type RawKeys = IndexMap<String, Spanned<toml::Value>>;

/// A value, and the place where its text starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Placed<T = Value> {
    /// The value.
    pub value: T,
    /// Where it was written.
    pub place: Place,
}

impl Placed {
    /// The value as a `T`.
    pub fn parse<T: DeserializeOwned>(&self, key: &str) -> Result<Placed<T>> {
        let value = T::deserialize(&self.value)
            .map_err(|error| explain(&error, Some(key)).at(&self.place))?;
        Ok(Placed { value, place: self.place.clone() })
    }
}

#[derive(Debug, Clone)]
pub(super) struct Keys {
    /// The table's header.
    pub place: Place,
    pub entries: IndexMap<String, Placed>,
}

impl Keys {
    pub fn new(source: &Source, place: Place, raw: RawKeys) -> Self {
        let entry = |(key, value): (String, Spanned<toml::Value>)| {
            // A line break that follows the opening quotes is not part of a TOML string.
            let written = &source.text[value.span()];
            let opening = written.lines().next().unwrap_or_default();
            let place =
                source.place(value.span().start).below(matches!(opening, "\"\"\"" | "'''").into());
            (key, Placed { value: to_json(value.get_ref()), place })
        };
        Self { place, entries: raw.into_iter().map(entry).collect() }
    }

    /// Removes one key and gives its value.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<Placed<T>>> {
        self.entries.shift_remove(key).map(|entry| entry.parse(key)).transpose()
    }

    /// Removes a key that is true or false, and false when absent.
    pub fn take_flag(&mut self, key: &str) -> Result<bool> {
        Ok(self.take(key)?.is_some_and(|flag| flag.value))
    }

    /// All the keys as a `T`. A null, which is a parameter that was not set, counts as absent.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let current = Cell::new(None);
        let entries = self.entries.iter().filter(|(_, entry)| !entry.value.is_null());
        let pairs = entries.map(Some).chain([None]).inspect(|entry| current.set(*entry)).flatten();
        T::deserialize(MapDeserializer::new(pairs.map(|(key, entry)| (key.as_str(), &entry.value))))
            .map_err(|error| match current.get() {
                Some((key, entry)) => explain(&error, Some(key)).at(&entry.place),
                None => explain(&error, None).at(&self.place),
            })
    }
}

pub(super) fn to_json(value: &toml::Value) -> Value {
    serde_json::to_value(value).expect("TOML has only text keys")
}

pub(super) fn missing(key: &str, near: Option<&String>) -> Error {
    let or = near.map(|near| format!(", unless `{near}` is meant as that")).unwrap_or_default();
    Error::new(format!("the key `{key}` is missing")).hint(format!("add `{key} = ...`{or}"))
}

/// serde's message in a pipeline author's words, with the nearest name for a misspelt one.
pub(super) fn explain(error: &impl std::fmt::Display, key: Option<&str>) -> Error {
    let message = error.to_string();
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next(), key) {
        (Some("unknown field"), Some(name), _) => Error::unknown("key", name, quoted),
        (Some("unknown variant"), Some(name), _) => {
            Error::unknown(key.unwrap_or("value"), name, quoted)
        }
        (Some("missing field"), Some(name), _) => missing(name, None),
        (_, _, Some(key)) => Error::new(format!("`{key}`: {message}")),
        _ => Error::new(message),
    }
}
