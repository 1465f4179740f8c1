//! A node as its operator sees it while the graph is built: its keys, its ports and the run.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::Context;
use super::engine_tables::key_schema;
use super::keys::{Keys, Placed};
use super::params::{Bindings, Lookup, Values};
use super::pipeline::Pipeline;
use super::source::Place;
use super::template::Template;
use super::{Formula, Plugin, ROWS, Variable};
use crate::model::Step;
use crate::table::{Row, Table, column_names, with_columns};
use crate::{Entry, Error, Result, Tokens};

/// What a port holds while the graph is built.
#[derive(Debug, Clone)]
pub(super) struct PortView {
    /// Without rows if cells have yet to produce them, and `None` if its node has an error.
    pub table: Option<Table>,
    pub is_setup: bool,
    /// Whether it is the cell's item itself.
    pub is_item: bool,
    /// For a whole table, the fan-out of which it has a row for every member.
    pub members_of: Option<Arc<str>>,
    pub place: Place,
}

/// What an operator says of itself, above all which model calls it makes.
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
    /// See [`Node::gives_columns`].
    pub columns: Vec<String>,
    /// See [`Node::embeds`].
    pub embeds: bool,
    /// See [`Node::despite_halts`].
    pub(super) despite_halts: bool,
    /// Whether it computes with its rows as the pipeline's file says.
    pub(super) has_expressions: bool,
}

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

    /// The tables under a key, or the one table, each as the keys of a node that has this one's ports.
    /// A text in place of a table stands for `{ bare = TEXT }`.
    pub fn nested(&self, key: &str, bare: &str) -> Result<Vec<Self>> {
        let (Some(written), Some(given)) =
            (self.written.entries.get(key), self.keys.entries.get(key))
        else {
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
            Ok(Self { written, keys, ports: self.ports.clone(), seen: self.seen.clone(), ..*self })
        };
        let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().filter(|value| !value.is_null()).map(node).collect()
    }

    /// The text under a key, with its place.
    pub fn text(&self, key: &str) -> Result<Option<Placed<String>>> {
        let entry = self.keys.entries.get(key).filter(|entry| !entry.value.is_null());
        entry.map(|entry| entry.parse(key)).transpose()
    }

    /// Builds the plugin that `key` names, from the other keys.
    pub fn plugin<T: ?Sized>(mut self, key: &str) -> Result<Box<T>>
    where
        Plugin<T>: Entry,
    {
        let missing = || Error::new(format!("the key `{key}` is missing")).at(&self.keys.place);
        let name = self.text(key)?.ok_or_else(missing)?;
        self.keys.entries.shift_remove(key);
        let plugin = self.run.registry.get::<Plugin<T>>(&name.value);
        plugin.and_then(|plugin| (plugin.build)(&self)).map_err(|error| error.at(&name.place))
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
                Err(_) if self.lenient => return None,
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

    /// Refuses a whole table in which a cell has a row for each member of a list.
    pub fn expect_row_per_cell(&self, port: &str) -> Result<()> {
        let PortView { members_of: Some(fan_out), place, .. } = self.port(port)? else {
            return Ok(());
        };
        let error = Error::new(format!(
            "the port `{port}` of `{}` takes one row for each cell, and `{fan_out}` gives one for each member of a list",
            self.name()
        ));
        Err(error.at(place).hint("gather them with a `collect` node, and read that"))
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
        let param = |name: &str| self.seen.lock().params.param(self.bindings, name);
        let truth = self.run.scoring.truth.as_ref().map(|truth| truth.trim().to_lowercase());
        let truth =
            truth.filter(|truth| !variables.iter().any(|variable| variable.as_ref() == truth));
        let known: Vec<_> = variables.iter().map(AsRef::as_ref).chain(truth.as_deref()).collect();
        self.seen.lock().declarations.has_expressions = true;
        let template =
            or_placeholder(self.lenient, text, |text| Template::compile(text, &known, param))?;
        if let Some(name) = template.variables().find(|name| Some(name.to_lowercase()) == truth) {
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

    /// The columns of a row of `rows` once it has these too. The item's own are always at hand, and
    /// are not repeated.
    pub fn beside(&self, added: &Schema) -> Result<SchemaRef> {
        Ok(handed_on(&*self.schema(ROWS)?, self.port(ROWS)?.is_item, added))
    }

    /// Gives the node's templates a variable that is the same for every row.
    pub fn offer(&self, name: &'static str, value: impl Into<Variable>) {
        self.seen.lock().offered.push((name, value.into()));
    }

    /// The variables that have been offered so far.
    pub fn offered(&self) -> Vec<(&'static str, Variable)> {
        self.seen.lock().offered.clone()
    }

    /// Declares that the operator runs though something before it has halted, to record how far that
    /// came. One that runs per cell then runs with no rows too.
    pub fn despite_halts(&self) {
        self.seen.lock().declarations.despite_halts = true;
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

    /// Declares that the operator uses embeddings where a variant has a model for them.
    pub fn embeds(&self) {
        self.seen.lock().declarations.embeds = true;
    }

    /// Declares the columns that its steps can give to a user's own code.
    pub fn gives_columns(&self, names: &[&str]) {
        self.seen.lock().declarations.columns = names.iter().map(|&name| name.into()).collect();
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

fn substituted(keys: &Keys, bindings: &Bindings, seen: &Mutex<Seen<'_>>) -> Result<Keys> {
    let (mut keys, params) = (keys.clone(), &mut seen.lock().params);
    let substitute =
        |entry: &mut Placed| params.substitute(bindings, entry).map(|value| *entry = value).err();
    Error::all(keys.entries.values_mut().filter_map(substitute))?;
    Ok(keys)
}

/// What `compile` makes of a text. Where errors are let pass, that may be what it makes of `none`.
pub(super) fn or_placeholder<T>(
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

/// The columns that `rows` hand on to a node's output, and then those that it adds.
pub(super) fn handed_on(rows: &Schema, is_item: bool, added: &Schema) -> SchemaRef {
    let is_kept =
        |field: &&FieldRef| !is_item && key_schema().fields().find(field.name()).is_none();
    with_columns(&Schema::new(Vec::from_iter(rows.fields().iter().filter(is_kept).cloned())), added)
}
