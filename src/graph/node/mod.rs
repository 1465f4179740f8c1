//! A node as its operator sees it while the graph is built: its keys, its ports and the run.

mod declare;
mod keys;
mod ports;

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;

pub use declare::Declarations;
pub(super) use keys::or_placeholder;
pub(super) use ports::{PortView, handed_on};

use self::keys::{Asked, substituted};
use super::Variable;
use super::context::Context;
use super::keys::Keys;
use super::params::{Bindings, Lookup, Values};
use super::pipeline::Pipeline;
use crate::{Error, Result};

/// A node, for its operator to read.
pub struct Node<'a> {
    /// What holds for the whole run.
    pub run: &'a Context,
    /// The phases of the nodes built so far: all of them, for a node that reads `calls` or `tokens`.
    pub phases: &'a [Arc<str>],
    pipeline: &'a Pipeline,
    name: &'a str,
    bindings: &'a Bindings,
    /// Its keys before parameters were put in.
    written: Keys,
    keys: Keys,
    asked: Mutex<Asked>,
    ports: IndexMap<String, PortView>,
    /// Whether a name that is unknown is let pass.
    lenient: bool,
    seen: Arc<Mutex<Seen<'a>>>,
}

/// What the operator has looked at and declared.
pub(super) struct Seen<'a> {
    pub params: Lookup<'a>,
    pub ports: IndexSet<String>,
    pub declarations: Declarations,
    offered: Vec<(&'static str, Variable)>,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        index: usize,
        run: &'a Context,
        params: &'a Values,
    ) -> Result<Self> {
        let declared = &pipeline.nodes[index];
        Self::of_keys(pipeline, &declared.name, &declared.keys, declared.namespace, run, params)
    }

    pub(super) fn of_keys(
        pipeline: &'a Pipeline,
        name: &'a str,
        keys: &Keys,
        namespace: usize,
        run: &'a Context,
        params: &'a Values,
    ) -> Result<Self> {
        let (ports, declarations, offered) = Default::default();
        let seen = Arc::new(Mutex::new(Seen {
            params: Lookup::new(params),
            ports,
            declarations,
            offered,
        }));
        let (bindings, ports) = (&*pipeline.namespaces[namespace].bindings, IndexMap::new());
        let (written, keys) = (keys.clone(), substituted(keys, bindings, &seen)?);
        Ok(Self {
            run,
            phases: &[],
            pipeline,
            name,
            bindings,
            written,
            keys,
            asked: Mutex::default(),
            ports,
            lenient: false,
            seen,
        })
    }

    pub(super) fn leniently(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    pub(super) fn with_ports(
        self,
        ports: IndexMap<String, PortView>,
        phases: &'a [Arc<str>],
    ) -> Self {
        Self { ports, phases, ..self }
    }

    pub(super) fn into_seen(self) -> Seen<'a> {
        Arc::into_inner(self.seen).expect("no operator keeps a node").into_inner()
    }

    /// Its name, with those of the parts that it is in before it.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether it is built only to learn its columns, so that it should tell the user nothing.
    pub(crate) fn is_trial(&self) -> bool {
        self.lenient
    }

    /// Whether the pipeline names its operator under `keep`. A cell operator need not ask.
    pub fn keeps(&self) -> bool {
        self.pipeline.nodes.iter().any(|node| node.keeps && *node.name == *self.name)
    }

    /// Its name within its own file.
    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// The paths that the user gave for an input: none if it is optional and was left out.
    pub fn input(&self, name: &str) -> Result<&'a [PathBuf]> {
        if !self.pipeline.inputs.contains_key(name) {
            return Err(Error::unknown("input", name, self.pipeline.inputs.keys()));
        }
        self.run.inputs.get(name).map(Vec::as_slice).ok_or_else(Error::already_reported)
    }

    /// Gives the node's templates a variable that is the same for every row.
    pub fn offer(&self, name: &'static str, value: impl Into<Variable>) {
        self.seen.lock().offered.push((name, value.into()));
    }

    /// The variables that have been offered so far.
    pub fn offered(&self) -> Vec<(&'static str, Variable)> {
        self.seen.lock().offered.clone()
    }
}
