//! A node as its operator sees it while the graph is built: its keys, its ports and the run.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::keys::{Keys, Placed};
use super::params::{Bindings, Lookup, Values};
use super::pipeline::{Declared, Pipeline};
use super::source::Place;
use super::template::Template;
use crate::model::Step;
use crate::table::{Row, Table, column_names};
use crate::{Error, Result, Tokens};

/// What a port holds while the graph is built.
#[derive(Debug, Clone)]
pub(super) struct PortView {
    /// Without rows if cells have yet to produce them, and `None` if its node has an error.
    pub table: Option<Table>,
    pub is_setup: bool,
    pub place: Place,
}

/// The model calls that an operator says it makes.
#[derive(Debug, Clone, Default)]
pub struct Declarations {
    /// Its phases, with or without calls.
    pub phases: IndexSet<Arc<str>>,
    /// The phase and role of each kind of call.
    pub steps: Vec<Step>,
    /// The `builtin` models that it can answer as. The first is the one that plans use.
    pub stand_ins: Vec<&'static str>,
    /// Texts that a step is sure to send: what each is, and its size.
    pub certain_prompts: Vec<(Step, String, Tokens)>,
}

/// A node, for its operator to read.
pub struct Node<'a> {
    /// What holds for the whole run.
    pub run: &'a Context,
    /// The phases of the nodes built so far: all of them, for a node that reads `calls` or `tokens`.
    pub phases: &'a [Arc<str>],
    pipeline: &'a Pipeline,
    declared: &'a Declared,
    keys: Keys,
    ports: IndexMap<String, PortView>,
    seen: Mutex<Seen<'a>>,
}

/// What the operator has looked at and declared.
pub(super) struct Seen<'a> {
    pub params: Lookup<'a>,
    pub ports: IndexSet<String>,
    pub declarations: Declarations,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        index: usize,
        run: &'a Context,
        params: &'a Values,
    ) -> Result<Self> {
        let declared = &pipeline.nodes[index];
        let mut params = Lookup::new(params);
        let mut keys = declared.keys.clone();
        let bindings = &pipeline.scopes[declared.scope].bindings;
        let substitute = |entry: &mut Placed| {
            params.substitute(bindings, entry).map(|value| *entry = value).err()
        };
        Error::all(keys.entries.values_mut().filter_map(substitute))?;
        let seen =
            Seen { params, ports: IndexSet::new(), declarations: Declarations::default() }.into();
        Ok(Self { run, phases: &[], pipeline, declared, keys, ports: IndexMap::new(), seen })
    }

    pub(super) fn with_ports(
        self,
        ports: IndexMap<String, PortView>,
        phases: &'a [Arc<str>],
    ) -> Self {
        Self { ports, phases, ..self }
    }

    pub(super) fn into_seen(self) -> Seen<'a> {
        self.seen.into_inner()
    }

    /// Its name, with those of the parts that it is in before it.
    pub fn name(&self) -> &str {
        &self.declared.name
    }

    /// Its keys as the operator's own type, which should refuse unknown fields.
    /// Ask for this first, so that a misspelt key is reported even when a table upstream is broken.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        self.keys.parse()
    }

    /// Where a key's value was written: in the pipeline, in a file that it cites, or on the command line.
    pub fn place_of(&self, key: &str) -> &Place {
        self.keys.entries.get(key).map_or(&self.keys.place, |entry| &entry.place)
    }

    /// The paths that the user gave for an input: none if it is optional and was left out.
    pub fn input(&self, name: &str) -> Result<&'a [PathBuf]> {
        if !self.pipeline.inputs.contains_key(name) {
            return Err(Error::unknown("input", name, self.pipeline.inputs.keys()));
        }
        self.run.inputs.get(name).map(Vec::as_slice).ok_or_else(Error::already_reported)
    }

    /// The names of its ports.
    pub fn ports(&self) -> impl Iterator<Item = &str> {
        self.ports.keys().map(String::as_str)
    }

    /// Whether an optional port is connected.
    pub fn has(&self, port: &str) -> bool {
        self.seen.lock().ports.insert(port.to_owned());
        self.ports.contains_key(port)
    }

    fn port(&self, port: &str) -> Result<&PortView> {
        self.seen.lock().ports.insert(port.to_owned());
        self.ports.get(port).ok_or_else(|| {
            Error::new(format!("node `{}` needs a table on its port `{port}`", self.name()))
                .hint(format!("add `reads = {{ {port} = \"TABLE\" }}`"))
        })
    }

    /// The whole table on a port. For a cell operator, a table that cells produce has no rows here.
    pub fn table(&self, port: &str) -> Result<Table> {
        self.port(port)?.table.clone().ok_or_else(Error::already_reported)
    }

    /// The columns on a port.
    pub fn schema(&self, port: &str) -> Result<SchemaRef> {
        Ok(self.table(port)?.schema())
    }

    /// Checks that the table on a port has the columns of `R`.
    pub fn expect<R: Row>(&self, port: &str) -> Result<()> {
        let (schema, needed, place) = (self.schema(port)?, R::schema(), &self.port(port)?.place);
        Error::all(needed.fields().iter().filter_map(|needed| {
            let (name, data_type) = (needed.name(), needed.data_type());
            let problem = match schema.field_with_name(name) {
                Ok(field) if field.data_type() == data_type => return None,
                Ok(field) => {
                    format!("its column `{name}` holds {}, not {data_type}", field.data_type())
                }
                Err(_) => format!("it has no column `{name}`"),
            };
            let error = Error::new(format!(
                "`{}` cannot read the table on its port `{port}`: {problem}",
                self.name()
            ));
            Some(
                error
                    .at(place)
                    .hint(format!("that table has: {}", column_names(&schema).join(", "))),
            )
        }))
    }

    /// The whole table on a port that must read a setup table, as a cell operator needs it to build an index.
    pub fn setup(&self, port: &str) -> Result<RecordBatch> {
        let (table, view) = (self.table(port)?, self.port(port)?);
        if !view.is_setup {
            let error =
                Error::new(format!("the port `{port}` of `{}` needs a setup table", self.name()));
            return Err(error.at(&view.place).hint("this table is made per cell"));
        }
        table.load()
    }

    /// The template under `key`, checked to use only these variables and `params`.
    pub fn template(&self, key: &str, variables: &[impl AsRef<str>]) -> Result<Template> {
        let missing = || Error::new(format!("the key `{key}` is missing")).at(&self.keys.place);
        let text = self.keys.entries.get(key).ok_or_else(missing)?.parse::<String>(key)?;
        self.template_of(&text, variables)
    }

    /// As [`Self::template`], for a text that stands deeper in the node's keys.
    pub fn template_of(
        &self,
        text: &Placed<String>,
        variables: &[impl AsRef<str>],
    ) -> Result<Template> {
        let param = |name: &str| self.seen.lock().params.param(self.bindings(), name);
        let truth = self.run.truth.as_ref().map(|truth| truth.trim().to_lowercase());
        let truth =
            truth.filter(|truth| !variables.iter().any(|variable| variable.as_ref() == truth));
        let known: Vec<_> = variables.iter().map(AsRef::as_ref).chain(truth.as_deref()).collect();
        let template = Template::compile(text, &known, param)?;
        if let Some(name) = template.variables().find(|name| Some(name.to_lowercase()) == truth) {
            let error = Error::new(format!(
                "the prompt uses `{name}`, and the --truth column never reaches a prompt"
            ));
            return Err(error.at(&text.place).hint("take it out of the prompt"));
        }
        Ok(template)
    }

    fn bindings(&self) -> &Bindings {
        &self.pipeline.scopes[self.declared.scope].bindings
    }

    /// Declares a kind of model call, and gives its first step. `stand_ins` are the `builtin` models
    /// that the operator can answer as.
    pub fn step(&self, phase: &str, role: &str, stand_ins: &[&'static str]) -> Step {
        let step = Step::new(phase, role);
        let declarations = &mut self.seen.lock().declarations;
        declarations.phases.insert(step.phase.clone());
        declarations.steps.push(step.clone());
        declarations.stand_ins = stand_ins.to_vec();
        step
    }

    /// Declares a phase that may make no call, so that the table `tokens` shows it.
    pub fn phase(&self, phase: &str) {
        self.seen.lock().declarations.phases.insert(phase.into());
    }

    /// Declares that `step` will send `what`, so that a model whose window cannot hold it is refused
    /// before any call.
    pub fn will_send(&self, step: &Step, what: impl Into<String>, tokens: Tokens) {
        self.seen.lock().declarations.certain_prompts.push((step.clone(), what.into(), tokens));
    }
}
