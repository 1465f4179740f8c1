//! What operators report while the graph is built, kept until the run has a use for it.

use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Hash;

/// Operators add to it through their [`Context`](super::Context), and whoever starts the run reads it.
#[derive(Debug, Default)]
pub struct Findings {
    /// Each with whether it has been told.
    notices: Mutex<IndexMap<String, bool>>,
    pins: Mutex<IndexMap<String, Value>>,
    hashes: Mutex<IndexMap<String, Hash>>,
    roles: Mutex<IndexSet<&'static str>>,
}

impl Findings {
    pub(super) fn add_notice(&self, text: String) {
        self.notices.lock().entry(text).or_default();
    }

    /// What the user has yet to be told.
    pub fn take_notices(&self) -> Vec<String> {
        let mut notices = self.notices.lock();
        let untold = notices
            .iter_mut()
            .filter_map(|(text, told)| (!std::mem::replace(told, true)).then_some(text));
        untold.cloned().collect()
    }

    pub(super) fn add_pin(&self, name: &str, value: Value) {
        self.pins.lock().insert(name.to_owned(), value);
    }

    pub(super) fn pin(&self, name: &str) -> Option<Value> {
        self.pins.lock().get(name).cloned()
    }

    /// The values to write to the journal once the run starts.
    pub fn take_pins(&self) -> IndexMap<String, Value> {
        std::mem::take(&mut self.pins.lock())
    }

    pub(super) fn add_hash(&self, label: String, hash: Hash) {
        self.hashes.lock().insert(label, hash);
    }

    /// Content hashes for `run.json`.
    pub fn hashes(&self) -> IndexMap<String, Hash> {
        self.hashes.lock().clone()
    }

    pub(super) fn add_roles(&self, roles: &[&'static str]) {
        self.roles.lock().extend(roles);
    }

    /// The roles that `--column` can name.
    pub fn roles(&self) -> IndexSet<&'static str> {
        self.roles.lock().clone()
    }
}
