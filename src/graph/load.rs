//! Reading a pipeline file, and the parts that it uses, into one flat list of nodes.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::keys::{Keys, Placed, RawKeys, explain};
use super::operator::{Build, Operator, Removed};
use super::params::{Bindings, Literal, Param, is_name};
use super::pipeline::{COMPARE, Declared, Otherwise, Pipeline};
use super::scope::{Scope, take_scope};
use super::source::{Place, Source};
use super::wiring::{Looping, Member, Namespace, Reads, Use, When};
use super::{ITEMS, ROWS};
use crate::journal::ReportEntry;
use crate::{Error, Hash, Registry, Result};

/// Parts nest no deeper than this, which also ends a part that uses itself.
const MAX_DEPTH: usize = 12;
/// The keys of a `use` that make it a loop, unless the part has a parameter of that name.
const LOOP_KEYS: [&str; 6] = ["until", "closed", "max", "over", "as", "otherwise"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct File {
    description: String,
    stand_ins: Vec<String>,
    ports: Vec<String>,
    keep: Vec<Spanned<String>>,
    inputs: IndexMap<Spanned<String>, RawKeys>,
    params: IndexMap<Spanned<String>, RawKeys>,
    nodes: IndexMap<Spanned<String>, RawKeys>,
    tables: Option<RawKeys>,
    report: Option<IndexMap<String, ReportEntry>>,
}

impl Pipeline {
    /// Reads the shipped pipeline or the file that `name` names.
    pub fn load(name: &str, registry: &Registry) -> Result<Self> {
        let source = Source::pipeline(name, registry)?;
        let mut loader = Loader {
            pipeline: Self { name: source.stem(), ..Self::default() },
            main: &source,
            registry,
            declared_in: IndexMap::new(),
        };
        let file = loader.read(&source)?;
        loader.add_file(&source, file, Nesting::default());
        loader.add_comparison();
        Ok(loader.pipeline)
    }
}

/// How a file is used: empty for the pipeline's own.
#[derive(Default)]
struct Nesting {
    prefix: String,
    depth: usize,
    scope: Scope,
    shared: bool,
    /// The operators whose results are kept.
    kept: Vec<&'static str>,
    bindings: Arc<Bindings>,
    used: Option<Use>,
}

struct Loader<'a> {
    pipeline: Pipeline,
    main: &'a Source,
    registry: &'a Registry,
    /// For each parameter, the prefix of the part that first declared it.
    declared_in: IndexMap<String, String>,
}

impl Loader<'_> {
    fn read(&mut self, source: &Source) -> Result<File> {
        self.pipeline.files.insert(source.label(self.main), Hash::of(&source.text));
        toml::from_str(&source.text).map_err(|error| {
            explain(&error.message(), None)
                .at(source.place(error.span().map_or(0, |span| span.start)))
        })
    }

    /// Adds a file's declarations, and gives the index of its namespace.
    fn add_file(&mut self, source: &Source, file: File, mut nesting: Nesting) -> usize {
        self.check_use(source, &file, &nesting);
        if nesting.depth == 0 {
            (self.pipeline.description, self.pipeline.stand_ins) =
                (file.description, file.stand_ins);
            self.pipeline.report = file.report;
        }

        for name in file.keep {
            let operator = self.operator(name.get_ref());
            let operator = operator.map_err(|error| error.at(source.place(name.span().start)));
            nesting.kept.extend(self.keep(operator).map(|operator| operator.name));
        }
        for (name, keys) in self.sections(source, file.inputs) {
            let input = self.keep(keys.parse()).unwrap_or_default();
            self.pipeline.inputs.entry(name).or_insert(input);
        }
        for (name, keys) in self.sections(source, file.params) {
            let param = self
                .keep(Param::declare(keys))
                .filter(|_| !nesting.bindings.given.contains_key(&name));
            if let Some(param) = param {
                let added = self.add_param(name, param, &nesting.prefix);
                self.keep(added);
            }
        }

        let namespace = self.pipeline.namespaces.len();
        let tables = file.tables.map(|raw| Keys::new(source, source.place(0), raw));
        let tables = tables.map(|keys| self.keep(Reads::of_tables(&keys)).unwrap_or_default());
        self.pipeline.namespaces.push(Namespace::new(
            file.ports,
            tables,
            nesting.used.take(),
            nesting.bindings.clone(),
        ));
        if file.nodes.is_empty() {
            let error = Error::new("the pipeline has no nodes")
                .hint("add a [nodes.NAME] section with an `op`");
            self.pipeline.problems.push(error.at(source.place(0)));
        }
        for (name, mut keys) in self.sections(source, file.nodes) {
            if self.keep(keys.take_flag("publish")) == Some(true) {
                self.pipeline.namespaces[namespace].publishes.push(name.clone());
            }
            let member = self.add_member(source, namespace, &nesting, &name, keys);
            let member = self.keep(member).unwrap_or(Member::Broken);
            self.pipeline.namespaces[namespace].members.insert(name, member);
        }
        let nodes = self.pipeline.nodes.len();
        let used = self.pipeline.namespaces[namespace].used.iter_mut();
        used.flat_map(|used| &mut used.looping).for_each(|looping| looping.nodes.end = nodes);
        namespace
    }

    /// Parts that declare one name share the parameter. A file overrules the parts that it uses, but
    /// between two parts there is nothing to say whose default holds.
    fn add_param(&mut self, name: String, param: Param, prefix: &str) -> Result<()> {
        let first_prefix = self.declared_in.entry(name.clone()).or_insert(prefix.to_owned());
        let first = self.pipeline.params.entry(name.clone()).or_insert(param.clone());
        match (&first.default, &param.default) {
            (Some(one), Some(other))
                if one.value != other.value && !prefix.starts_with(&**first_prefix) =>
            {
                let shown = |value: &Value| format!("{:.60}", value.to_string());
                let error = Error::new(format!(
                    "two parts give the parameter `{name}` different defaults: {} here, and {} at {}",
                    shown(&other.value),
                    shown(&one.value),
                    one.place
                ));
                Err(error.at(&other.place).hint(format!(
                    "give `{name} = ...` beside a `use`, or declare [params.{name}] in the pipeline itself"
                )))
            }
            _ => Ok(()),
        }
    }

    /// A part's user must connect the part's ports, and can only set parameters that it has.
    fn check_use(&mut self, source: &Source, file: &File, nesting: &Nesting) {
        let problems = &mut self.pipeline.problems;
        let Some(used) = &nesting.used else {
            let error = || {
                Error::new("a file with `ports` is a part")
                    .hint("name it in another pipeline's `use`")
            };
            return problems.extend((!file.ports.is_empty()).then(|| error().at(source.place(0))));
        };
        let params: Vec<_> = file.params.keys().map(Spanned::get_ref).collect();
        for (name, given) in
            nesting.bindings.given.iter().filter(|(name, _)| !params.contains(name))
        {
            problems.push(Error::unknown("parameter", name, &params).at(&given.place));
        }
        for (port, tables) in used.reads.0.iter().filter(|(port, _)| !file.ports.contains(port)) {
            problems.push(Error::unknown("port", port, &file.ports).at(&tables.place));
        }
        for port in file.ports.iter().filter(|port| !used.reads.0.contains_key(*port)) {
            let error = Error::new(format!("the port `{port}` of {source} is not connected"));
            problems
                .push(error.at(&used.place).hint(format!("add `{port} = \"TABLE\"` to `reads`")));
        }
    }

    /// The sections of one kind, with their names checked and the files that they cite read.
    fn sections(
        &mut self,
        source: &Source,
        raw: IndexMap<Spanned<String>, RawKeys>,
    ) -> Vec<(String, Keys)> {
        let section = |(name, raw): (Spanned<String>, RawKeys)| {
            let mut keys = Keys::new(source, source.place(name.span().start), raw);
            if !is_name(name.get_ref()) {
                let error = Error::new(format!("`{name}` is not a valid name")).at(&keys.place);
                self.pipeline
                    .problems
                    .push(error.hint("use letters, digits and `_`, and start with a letter"));
            }
            for entry in keys.entries.values_mut() {
                let read =
                    self.read_cited_file(source, entry).map_err(|error| error.at(&entry.place));
                self.keep(read);
            }
            (name.into_inner(), keys)
        };
        raw.into_iter().map(section).collect()
    }

    fn read_cited_file(&mut self, source: &Source, entry: &mut Placed) -> Result<()> {
        match entry.value.as_str().map(Literal::from) {
            Some(Literal::File(name)) => {
                let file = source.text_beside(name)?;
                self.pipeline.files.insert(file.label(self.main), Hash::of(&file.text));
                *entry = Placed { place: file.place(0), value: file.text.into() };
            }
            Some(Literal::Text(text)) => entry.value = Value::from(text),
            None => {}
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        source: &Source,
        namespace: usize,
        outer: &Nesting,
        name: &str,
        mut keys: Keys,
    ) -> Result<Member> {
        let name = format!("{}{name}", outer.prefix);
        let mut reads = Reads::of_node(keys.take("reads")?)?;
        let when = keys.take("when")?.map(|text| When { text, bindings: outer.bindings.clone() });
        let shared = keys.take_flag("shared")? || outer.shared;
        match (keys.take::<String>("op")?, keys.take::<String>("use")?) {
            (Some(op), None) => {
                let operator = self.operator(&op.value).map_err(|error| error.at(&op.place))?;
                let (always, every_cell) =
                    (keys.take_flag("always")?, keys.take_flag("every_cell")?);
                let scope = take_scope(&mut keys, shared, &outer.scope, |_| true)?;
                let passes_others = keys.take::<Otherwise>("otherwise")?.is_some();
                let node = Declared {
                    name: name.into(),
                    operator,
                    namespace,
                    keys,
                    reads,
                    when,
                    passes_others,
                    scope,
                    shared,
                    always,
                    keeps: outer.kept.contains(&operator.name),
                    every_cell,
                };
                self.pipeline.nodes.push(node);
                Ok(Member::Node(self.pipeline.nodes.len() - 1))
            }
            (None, Some(part)) if outer.depth < MAX_DEPTH => {
                let source = source.part(&part.value).map_err(|error| error.at(&part.place))?;
                let file = self.read(&source)?;
                let is_ours = |key: &str| !file.params.keys().any(|param| param.get_ref() == key);
                let scope = take_scope(&mut keys, shared, &outer.scope, is_ours)?;
                let (looping, given): (IndexMap<_, _>, _) = (keys.entries.into_iter())
                    .partition(|(key, _)| LOOP_KEYS.contains(&key.as_str()) && is_ours(key));
                let looping = (!looping.is_empty()).then(|| Looping {
                    name: name.as_str().into(),
                    scope: scope.clone(),
                    keys: Keys { place: keys.place.clone(), entries: looping },
                    nodes: self.pipeline.nodes.len()..self.pipeline.nodes.len(),
                });
                if looping.is_some() {
                    if !file.ports.iter().any(|port| port == ROWS) {
                        let error = Error::new(format!("{source} has no port `rows` to loop on"));
                        return Err(error.at(&part.place).hint("give it `ports = [\"rows\"]`"));
                    }
                    let items = Placed { value: vec![ITEMS.to_owned()], place: keys.place.clone() };
                    reads.0.entry(ROWS.to_owned()).or_insert(items);
                }
                let nesting = Nesting {
                    prefix: format!("{name}."),
                    depth: outer.depth + 1,
                    scope,
                    shared,
                    kept: outer.kept.clone(),
                    bindings: Bindings { given, outer: Some(outer.bindings.clone()) }.into(),
                    used: Some(Use { namespace, place: keys.place, reads, when, looping }),
                };
                Ok(Member::Part(self.add_file(&source, file, nesting)))
            }
            (None, Some(part)) => {
                let error = Error::new(format!("parts are nested more than {MAX_DEPTH} deep"))
                    .at(&part.place);
                Err(error.hint("a part cannot use itself, not even through another"))
            }
            _ => Err(Error::new(format!("node `{name}` needs either `op` or `use`"))
                .at(&keys.place)
                .hint("`op` names an operator, and `use` another pipeline file")),
        }
    }

    /// Every pipeline that has cells gets its variants compared.
    fn add_comparison(&mut self) {
        let source = self.main;
        let Pipeline { nodes, namespaces, .. } = &self.pipeline;
        let wanted = nodes.iter().any(|node| matches!(node.operator.build, Build::Cell(..)))
            && !nodes.iter().any(|node| node.operator.name == COMPARE)
            && !namespaces[0].members.contains_key(COMPARE);
        if wanted && self.operator(COMPARE).is_ok() {
            let place = Place::named(source);
            let op = Placed { value: COMPARE.into(), place: place.clone() };
            let keys = Keys { place, entries: [("op".to_owned(), op)].into() };
            let member = self.add_member(source, 0, &Nesting::default(), COMPARE, keys);
            let member = self.keep(member).unwrap_or(Member::Broken);
            self.pipeline.namespaces[0].members.insert(COMPARE.to_owned(), member);
            self.pipeline.namespaces[0].publishes.push(COMPARE.to_owned());
        }
    }

    fn operator(&self, name: &str) -> Result<&'static Operator> {
        self.registry.get(name).map_err(|unknown| match self.registry.find(name) {
            Some(Removed { upgrade, .. }) => {
                Error::new(format!("the operator `{name}` has been removed")).hint(*upgrade)
            }
            None => unknown,
        })
    }

    /// Notes an error and goes on, so that all of them are reported together.
    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.pipeline.problems.push(error)).ok()
    }
}
