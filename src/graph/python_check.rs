//! A `--check` that is a Python function. What it gives is journalled, since it may call a model or toss a coin.

use std::path::Path;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::Context;
use crate::model::{Config, Function};
use crate::{CellKey, Error, Hash, Result};

/// A loaded check.
#[derive(Debug)]
pub struct PythonCheck {
    /// What it calls.
    pub function: Function,
    timeout: Duration,
    /// Of its code and its `version`.
    hash: Hash,
    /// What it has given since the journal was read.
    recent: Mutex<HashMap<Hash, Result<Value>>>,
}

impl PythonCheck {
    /// The function that a check's text names, unless the text is an expression.
    pub fn load(text: &str, config: &Config) -> Result<Option<Self>> {
        let Some(text) = text.trim().strip_prefix("python:") else { return Ok(None) };
        let function = Function::load(text, Path::new(""))?;
        let hash = Hash::of_json(&(function.hash(), config.version()));
        Ok(Some(Self { function, timeout: config.timeout(), hash, recent: Mutex::default() }))
    }

    /// What it gives for one cell.
    pub fn value(
        &self,
        cell: &CellKey,
        arguments: &Map<String, Value>,
        run: &Context,
    ) -> Result<Value> {
        let key = Hash::of_json(&(self.hash, cell, arguments));
        let name = format!("check {key}");
        if let Some(stored) = run.journal.index().pin(&name) {
            return Ok(stored.clone());
        }
        if let Some(recent) = self.recent.lock().get(&key) {
            return recent.clone();
        }
        let value = self.function.call(arguments, self.timeout)?.map_err(Error::new);
        // A run that has no folder yet is only rehearsed.
        if let (Ok(value), Some(_)) = (&value, run.name.get()) {
            run.journal.pin(&name, value.clone())?;
        }
        self.recent.lock().insert(key, value.clone());
        value
    }
}
