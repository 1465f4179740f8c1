//! Nodes that a flag adds to a pipeline, between its results and their comparison.

use serde_json::{Map, Value};

use super::keys::{Keys, Placed};
use super::pipeline::{COMPARE, Declared, Pipeline};
use super::scope::Scope;
use super::source::Place;
use super::wiring::{Member, Reads, When};
use crate::{Error, Registry, Result, VariantName};

/// A node to add, with what a file would say of it.
pub struct Attached {
    /// Its name, which has a colon: no file's node has the same, and its rows are not published.
    pub name: String,
    /// The flag that it comes from.
    pub place: Place,
    /// Its operator.
    pub op: &'static str,
    /// Its `reads`.
    pub reads: Value,
    /// Its `when`.
    pub when: Option<String>,
    /// The variant whose models it has, if it runs once per item.
    pub variant: Option<VariantName>,
    /// The operator's own keys, as an object.
    pub keys: Value,
    /// Whether `compare` reads it, on a port of its name.
    pub is_compared: bool,
}

impl Pipeline {
    fn comparison(&self) -> Option<usize> {
        self.nodes
            .iter()
            .position(|it| it.operator.name == COMPARE && it.reads.0.contains_key("results"))
    }

    /// The tables that its `compare` node takes for the results, and that node's keys.
    pub fn compared(&self) -> Option<(&[String], Map<String, Value>)> {
        let node = &self.nodes[self.comparison()?];
        let keys = node.keys.entries.iter().map(|(key, it)| (key.clone(), it.value.clone()));
        Some((&node.reads.0["results"].value, keys.collect()))
    }

    /// The value of every key of every node.
    pub fn written(&self) -> impl Iterator<Item = &Value> {
        self.nodes.iter().flat_map(|node| node.keys.entries.values()).map(|entry| &entry.value)
    }

    /// Adds a node beside that `compare` node.
    pub fn attach(&mut self, node: Attached, registry: &Registry) -> Result<()> {
        let Attached { name, place, op, reads, when, variant, keys, is_compared } = node;
        let compare =
            self.comparison().ok_or_else(|| Error::new("the pipeline compares no results"))?;
        let namespace = self.nodes[compare].namespace;
        let placed = |value| Placed { value, place: place.clone() };
        let entries = keys.as_object().into_iter().flatten();
        let entries = entries.map(|(key, value)| (key.clone(), placed(value.clone()))).collect();
        let bindings = self.namespaces[namespace].bindings.clone();
        self.namespaces[namespace].members.insert(name.clone(), Member::Node(self.nodes.len()));
        self.nodes.push(Declared {
            keeps: false,
            name: name.as_str().into(),
            operator: registry.get(op)?,
            namespace,
            keys: Keys { place: place.clone(), entries },
            reads: Reads::of_node(Some(placed(reads)))?,
            when: when.map(|value| When { text: Placed { value, place: place.clone() }, bindings }),
            passes_others: false,
            scope: variant.map_or(Scope::Cell, |variant| Scope::Item(Some(variant))),
            shared: false,
            always: false,
            every_cell: false,
        });
        if is_compared {
            self.nodes[compare].reads.0.insert(name.clone(), Placed { value: vec![name], place });
        }
        Ok(())
    }
}
