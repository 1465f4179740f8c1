//! What the names in `reads` and `[tables]` refer to, through the borders of parts.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::keys::{Keys, Placed};
use super::params::Bindings;
use super::scope::Scope;
use super::source::Place;
use super::standard_tables::EngineTable;
use super::{ITEMS, ROWS};
use crate::{Error, Result};

/// Names that stand for other names are followed this far, which ends any that stand for each other.
const MAX_HOPS: usize = 64;

/// Names of tables, by the port or the name under which they are stacked.
#[derive(Debug, Clone, Default)]
pub(super) struct Reads(pub IndexMap<String, Placed<Vec<String>>>);

impl Reads {
    /// `reads` is a table of ports, or what the port `rows` reads.
    pub fn of_node(reads: Option<Placed>) -> Result<Self> {
        let Some(Placed { value, place }) = reads else { return Ok(Self::default()) };
        let ports = match value {
            Value::Object(ports) => ports,
            rows => [(ROWS.to_owned(), rows)].into_iter().collect(),
        };
        ports
            .into_iter()
            .map(|(port, value)| Ok((port, names(&value, &place)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn of_tables(tables: &Keys) -> Result<Self> {
        let table = |(name, entry): (&String, &Placed)| {
            if !super::params::is_name(name) {
                return Err(Error::new(format!("`{name}` is not a valid name for a table"))
                    .at(&entry.place));
            }
            Ok((name.clone(), names(&entry.value, &entry.place)?))
        };
        tables.entries.iter().map(table).collect::<Result<_>>().map(Self)
    }
}

fn names(value: &Value, place: &Place) -> Result<Placed<Vec<String>>> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    match list.iter().map(|name| name.as_str().map(str::to_owned)).collect::<Option<Vec<_>>>() {
        Some(names) if !names.is_empty() => Ok(Placed { value: names, place: place.clone() }),
        _ => {
            Err(Error::new(format!("expected a table's name or a list of them, not {value}"))
                .at(place))
        }
    }
}

/// A `when` condition as it was written.
#[derive(Debug, Clone)]
pub(super) struct When {
    pub text: Placed<String>,
    pub bindings: Arc<Bindings>,
}

/// A name under `[nodes]`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Member {
    /// An index into the pipeline's nodes.
    Node(usize),
    /// An index into the pipeline's namespaces.
    Part(usize),
    /// Its declaration has an error that is already reported.
    Broken,
}

/// The node that uses a part.
#[derive(Debug)]
pub(super) struct Use {
    pub namespace: usize,
    pub place: Place,
    pub reads: Reads,
    pub when: Option<When>,
    pub looping: Option<Looping>,
}

/// The keys that make a use of a part a loop.
#[derive(Debug)]
pub(super) struct Looping {
    /// The name of the node, with those of the parts that it is in before it.
    pub name: Arc<str>,
    pub scope: Scope,
    pub keys: Keys,
    /// The pipeline's nodes that are inside it.
    pub nodes: Range<usize>,
}

impl Looping {
    /// Whether the rows that `when` does not pick come out with no round.
    pub fn passes_others(&self) -> bool {
        self.keys.entries.contains_key("otherwise")
    }
}

/// The names that one use of a file can see.
#[derive(Debug)]
pub(super) struct Namespace {
    pub members: IndexMap<String, Member>,
    /// `None` when the file has no `[tables]`, and so gives every node's.
    pub tables: Option<Reads>,
    /// The members with `publish = true`.
    pub publishes: Vec<String>,
    pub bindings: Arc<Bindings>,
    ports: Vec<String>,
    pub used: Option<Use>,
}

impl Namespace {
    pub fn new(
        ports: Vec<String>,
        tables: Option<Reads>,
        used: Option<Use>,
        bindings: Arc<Bindings>,
    ) -> Self {
        Self { members: IndexMap::new(), tables, publishes: Vec::new(), bindings, ports, used }
    }

    /// Whether the file has a node or a table of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.members.contains_key(name) || self.table(name).is_some()
    }

    /// Whether `name` could be one of its tables.
    pub fn may_mean(&self, name: &str) -> bool {
        let head = name.split('.').next().unwrap_or_default();
        self.defines(head) || self.ports.iter().any(|port| port == name)
    }

    pub fn looping(&self) -> Option<&Looping> {
        self.used.as_ref()?.looping.as_ref()
    }

    /// The table that the bare name of a part means: the first that it lists, or else its last node.
    pub fn main_table(&self) -> Option<&str> {
        self.table_names().next().or(self.members.keys().next_back()).map(String::as_str)
    }

    fn table(&self, name: &str) -> Option<&Placed<Vec<String>>> {
        self.tables.as_ref()?.0.get(name)
    }

    fn table_names(&self) -> impl Iterator<Item = &String> {
        self.tables.iter().flat_map(|tables| tables.0.keys())
    }
}

/// Where a table comes from.
#[derive(Debug, Clone)]
pub(super) enum Origin {
    /// An output of a node; its first if none is named.
    Node(usize, Option<String>),
    Engine(EngineTable),
    /// The row that a round starts from, in the loop that has this namespace.
    RoundStart(usize),
    /// The rows that leave that loop.
    Loop(usize),
}

/// One of the tables that a port stacks, with the conditions that its rows pass on the way.
#[derive(Debug, Clone)]
pub(super) struct Wire {
    pub origin: Origin,
    pub when: Vec<When>,
    pub place: Place,
}

/// Resolves names among all the namespaces of a pipeline.
pub(super) struct Wiring<'a>(pub &'a [Namespace]);

impl Wiring<'_> {
    /// The tables that `names` mean inside `namespace`.
    pub fn inside(&self, namespace: usize, names: &Placed<Vec<String>>) -> Result<Vec<Wire>> {
        self.all(namespace, names, 0)
    }

    /// The table that `namespace` gives to others under `name`.
    pub fn given_by(&self, namespace: usize, name: &str, place: &Place) -> Result<Vec<Wire>> {
        self.given(namespace, name, place, 0).map_err(|error| error.at(place))
    }

    /// What the user of a part has connected to one of its ports.
    pub fn connected(&self, used: &Use, port: &str) -> Result<Vec<Wire>> {
        self.port(used, port, 0)
    }

    fn port(&self, used: &Use, port: &str, hops: usize) -> Result<Vec<Wire>> {
        let names = used.reads.0.get(port).ok_or_else(Error::already_reported)?;
        let mut wires = self.all(used.namespace, names, hops)?;
        if port == ROWS && !used.looping.as_ref().is_some_and(Looping::passes_others) {
            wires.iter_mut().for_each(|wire| wire.when.extend(used.when.clone()));
        }
        Ok(wires)
    }

    fn all(&self, namespace: usize, names: &Placed<Vec<String>>, hops: usize) -> Result<Vec<Wire>> {
        if hops > MAX_HOPS {
            return Err(Error::new(format!("the table `{}` is defined by itself", names.value[0]))
                .at(&names.place));
        }
        let one = |name: &String| {
            self.one(namespace, name, &names.place, hops + 1)
                .map_err(|error| error.at(&names.place))
        };
        itertools::Itertools::flatten_ok(names.value.iter().map(one)).collect()
    }

    fn given(&self, namespace: usize, name: &str, place: &Place, hops: usize) -> Result<Vec<Wire>> {
        match self.0[namespace].table(name) {
            Some(names) => self.all(namespace, names, hops),
            None => self.one(namespace, name, place, hops),
        }
    }

    fn one(&self, at: usize, name: &str, place: &Place, hops: usize) -> Result<Vec<Wire>> {
        let namespace = &self.0[at];
        let wire = |origin| Ok(vec![Wire { origin, when: Vec::new(), place: place.clone() }]);
        let (head, output) =
            name.split_once('.').map_or((name, None), |(head, output)| (head, Some(output)));
        if let Some(used) =
            namespace.used.as_ref().filter(|_| namespace.ports.iter().any(|port| port == name))
        {
            return match name == ROWS && used.looping.is_some() {
                true => wire(Origin::RoundStart(at)),
                false => self.port(used, name, hops),
            };
        }
        match namespace.members.get(head) {
            Some(&Member::Node(node)) => wire(Origin::Node(node, output.map(str::to_owned))),
            Some(&Member::Part(part)) => {
                let inner = &self.0[part];
                let name = output.or(inner.main_table()).ok_or_else(Error::already_reported)?;
                let is_main =
                    output.is_none() || inner.table_names().next().is_some_and(|it| it == name);
                match inner.looping() {
                    Some(_) if is_main => wire(Origin::Loop(part)),
                    _ => self.given(part, name, place, hops),
                }
            }
            Some(Member::Broken) => Err(Error::already_reported()),
            None => match (namespace.table(name), name.parse()) {
                (Some(names), _) => self.all(at, names, hops),
                (None, Ok(table)) => wire(Origin::Engine(table)),
                _ if name == ITEMS && at > 0 => self.given(0, ITEMS, place, hops),
                _ => {
                    let own = namespace
                        .ports
                        .iter()
                        .chain(namespace.members.keys())
                        .chain(namespace.table_names());
                    Err(Error::unknown(
                        "table",
                        head,
                        own.map(String::as_str).chain(EngineTable::names()),
                    ))
                }
            },
        }
    }
}
