//! A node's keys, as its operator reads them. One that it never asks for is refused.

use arrow::datatypes::SchemaRef;
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Node, Seen};
use crate::error::nearest;
use crate::graph::keys::{Keys, Placed, missing};
use crate::graph::params::Bindings;
use crate::graph::source::Place;
use crate::graph::{Formula, Plugin, Template};
use crate::{Entry, Error, Result};

/// The keys that an operator has asked for.
#[derive(Default)]
pub(super) struct Asked {
    /// Whether it has read them as one type, which knows its own.
    all: bool,
    names: IndexSet<String>,
}

impl Node<'_> {
    /// The entry of a key, unless that is absent or a parameter that is not set.
    fn entry(&self, key: &str) -> Option<&Placed> {
        self.asked.lock().names.insert(key.to_owned());
        self.keys.entries.get(key).filter(|entry| !entry.value.is_null())
    }

    /// The value of one key, which may be absent if `T` is an `Option`.
    pub fn key<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        match self.entry(key) {
            Some(entry) => entry.parse(key).map(|entry| entry.value),
            None => T::deserialize(Value::Null).map_err(|_| self.missing(key)),
        }
    }

    /// As [`Self::key`], for a key that may be left out.
    pub fn key_or_default<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        self.key::<Option<T>>(key).map(Option::unwrap_or_default)
    }

    /// A key that is missing has most often been misspelt.
    fn missing(&self, key: &str) -> Error {
        let asked = &self.asked.lock().names;
        let others = self.keys.entries.keys().filter(|it| !asked.contains(*it)).cloned();
        missing(key, nearest(key, &Vec::from_iter(others))).at(&self.keys.place)
    }

    /// What `build` makes of the node, unless it has left one of its keys unread.
    pub(in crate::graph) fn built<T>(&self, build: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let built = build(self)?;
        let Asked { all, names } = &*self.asked.lock();
        if *all {
            return Ok(built);
        }
        let given = self.keys.entries.iter().filter(|(_, entry)| !entry.value.is_null());
        let unread = given.filter(|(key, _)| !names.contains(*key));
        Error::all(unread.map(|(key, entry)| Error::unknown("key", key, names).at(&entry.place)))?;
        Ok(built)
    }

    /// The tables under a key, or the one table, each as the keys of a node that has this one's ports.
    /// A text in place of a table stands for `{ bare = TEXT }`.
    pub fn nested(&self, key: &str, bare: &str) -> Result<Vec<Self>> {
        let (Some(written), Some(given)) = (self.written.entries.get(key), self.entry(key)) else {
            return Ok(Vec::new());
        };
        let Placed { value, place } = if written.value.is_string() { given } else { written };
        let node = |value: &Value| {
            let placed = |value: &Value| Placed { value: value.clone(), place: place.clone() };
            let entries = match value.as_object() {
                Some(table) => {
                    table.iter().map(|(key, value)| (key.clone(), placed(value))).collect()
                }
                None => [(bare.to_owned(), placed(value))].into(),
            };
            let written = Keys { place: place.clone(), entries };
            let keys = substituted(&written, self.bindings, &self.seen)?;
            let (asked, ports, seen) = (Mutex::default(), self.ports.clone(), self.seen.clone());
            Ok(Self { written, keys, asked, ports, seen, ..*self })
        };
        let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().filter(|value| !value.is_null()).map(node).collect()
    }

    /// The text under a key, with its place.
    pub fn text(&self, key: &str) -> Result<Option<Placed<String>>> {
        self.entry(key).map(|entry| entry.parse(key)).transpose()
    }

    /// Builds the plugin that `key` names, from the other keys.
    pub fn plugin<T: ?Sized>(mut self, key: &str) -> Result<Box<T>>
    where
        Plugin<T>: Entry,
    {
        let name = self.text(key)?.ok_or_else(|| self.missing(key))?;
        self.keys.entries.shift_remove(key);
        self.asked.get_mut().names.clear();
        let plugin = self.run.registry.get::<Plugin<T>>(&name.value);
        plugin.and_then(|plugin| self.built(plugin.build)).map_err(|error| error.at(&name.place))
    }

    /// Its keys as the operator's own type, which should refuse unknown fields.
    /// Ask for this first, so that a misspelt key is reported even when a table upstream is broken.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        self.asked.lock().all = true;
        self.keys.parse()
    }

    /// Where a key's value was written: in the pipeline, in a file that it cites, or on the command line.
    pub fn place_of(&self, key: &str) -> &Place {
        self.keys.entries.get(key).map_or(&self.keys.place, |entry| &entry.place)
    }

    /// The template under `key`, checked to use only these variables and `params`.
    pub fn template(&self, key: &str, variables: &[impl AsRef<str>]) -> Result<Template> {
        self.template_of(&self.text(key)?.ok_or_else(|| self.missing(key))?, variables)
    }

    /// As [`Self::template`], for a text that stands deeper in the node's keys.
    pub fn template_of(
        &self,
        text: &Placed<String>,
        variables: &[impl AsRef<str>],
    ) -> Result<Template> {
        let param = |name: &str| self.seen.lock().params.param(self.bindings, name);
        let truth = self.run.scoring.truth.as_ref().map(|truth| truth.trim().to_lowercase());
        let truth =
            truth.filter(|truth| !variables.iter().any(|variable| variable.as_ref() == truth));
        let known: Vec<_> = variables.iter().map(AsRef::as_ref).chain(truth.as_deref()).collect();
        self.seen.lock().declarations.has_expressions = true;
        let template =
            or_placeholder(self.lenient, text, |text| Template::compile(text, &known, param))?;
        if let Some(name) = template.undeclared().find(|name| Some(name.to_lowercase()) == truth) {
            let error = Error::new(format!(
                "the prompt uses `{name}`, and the --truth column never reaches a prompt"
            ));
            return Err(error.at(&text.place).hint("take it out of the prompt"));
        }
        Ok(template)
    }

    /// An expression over the columns of some rows, then those of one-row tables such as the item.
    pub fn formula(&self, text: &Placed<String>, schemas: &[SchemaRef]) -> Result<Formula> {
        self.seen.lock().declarations.has_expressions = true;
        let param = |name: &str| self.seen.lock().params.param(self.bindings, name);
        or_placeholder(self.lenient, text, |text| Formula::compile(text, schemas, param))
    }
}

pub(super) fn substituted(
    keys: &Keys,
    bindings: &Bindings,
    seen: &Mutex<Seen<'_>>,
) -> Result<Keys> {
    let (mut keys, params) = (keys.clone(), &mut seen.lock().params);
    let substitute =
        |entry: &mut Placed| params.substitute(bindings, entry).map(|value| *entry = value).err();
    Error::all(keys.entries.values_mut().filter_map(substitute))?;
    Ok(keys)
}

/// What `compile` makes of a text. Where errors are let pass, that may be what it makes of `none`.
pub(in crate::graph) fn or_placeholder<T>(
    lenient: bool,
    text: &Placed<String>,
    mut compile: impl FnMut(&Placed<String>) -> Result<T>,
) -> Result<T> {
    match compile(text) {
        Err(_) if lenient => {
            compile(&Placed { value: "none".to_owned(), place: text.place.clone() })
        }
        compiled => compiled,
    }
}
