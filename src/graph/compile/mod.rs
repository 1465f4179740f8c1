//! Checking a pipeline and building its graph.
//!
//! Nodes are visited after the nodes that they read. Setup nodes cost nothing, so they run here, and
//! the nodes after them are checked against the columns that the user's files really have. A node with
//! an error does not stop the others from being checked.

mod cells;
mod loops;
mod order;
mod ports;
mod tables;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::checked::{CellNode, Gathered, Graph, StageTable, SummaryNode};
use super::context::Context;
use super::keyed_table::KeyedTable;
use super::keys::Placed;
use super::node::{Node, PortView, Seen};
use super::operator::{Build, Grain};
use super::pipeline::Pipeline;
use super::scope::Scope;
use super::source::Place;
use super::standard_tables::EngineTable;
use super::wiring::{Origin, When, Wire, Wiring};
use super::{ITEMS, ROWS};
use crate::{Error, Result};

/// Checks the pipeline with the run's inputs and parameters, and fails with every error at once.
pub fn compile(pipeline: Pipeline, run: &Context) -> Result<Graph> {
    let mut compiler = Compiler {
        pipeline: &pipeline,
        run,
        states: vec![State::Unvisited; pipeline.nodes.len()],
        loops: vec![LoopState::Unvisited; pipeline.namespaces.len()],
        lenient: false,
        reading_items: false,
        path: Vec::new(),
        problems: pipeline.problems.clone(),
        items: None,
        phases: IndexSet::new(),
        cell_nodes: Vec::new(),
        setup_tables: Vec::new(),
        stage_tables: Vec::new(),
        gathered: Vec::new(),
        summary_nodes: Vec::new(),
    };
    compiler.visit_items();
    (0..pipeline.nodes.len()).for_each(|index| compiler.visit(index));
    let published = compiler.publications();
    let Compiler {
        problems,
        items,
        phases,
        cell_nodes,
        setup_tables,
        stage_tables,
        gathered,
        summary_nodes,
        ..
    } = compiler;
    Error::all(problems)?;
    Ok(Graph {
        pipeline,
        items,
        phases,
        legs: order::legs(&cell_nodes),
        cell_nodes,
        setup_tables,
        stage_tables,
        gathered,
        summary_nodes,
        published,
    })
}

#[derive(Clone)]
enum State {
    Unvisited,
    Broken,
    Built(Vec<(&'static str, Output)>),
}

#[derive(Clone)]
enum LoopState {
    Unvisited,
    /// The nodes that it reads are being built.
    Connecting,
    /// The nodes in it are being built, and its rounds start here.
    Building(CellOutput),
    Built {
        start: CellOutput,
        end: CellOutput,
    },
    Broken,
}

/// A table that a node gives.
#[derive(Clone)]
enum Output {
    /// With the node and output that gave it, by which it is told from others.
    Setup(RecordBatch, (usize, usize)),
    Cell(CellOutput),
    Summary {
        node: usize,
        output: usize,
    },
    Engine(EngineTable),
    /// One row with no columns.
    Nothing,
}

#[derive(Clone)]
struct CellOutput {
    node: usize,
    output: usize,
    columns: SchemaRef,
    every_cell: bool,
    /// The fan-outs that its rows are members of, outermost first.
    open: Vec<usize>,
}

/// The tables that a port stacks; `None` if one of them has an error.
#[derive(Clone)]
struct Connection {
    tables: Option<Vec<(Output, Vec<When>)>>,
    place: Place,
}

impl Connection {
    fn of(output: Output, place: &Place) -> Self {
        Self { tables: Some(vec![(output, Vec::new())]), place: place.clone() }
    }
}

struct Compiler<'a> {
    pipeline: &'a Pipeline,
    run: &'a Context,
    states: Vec<State>,
    /// One per namespace.
    loops: Vec<LoopState>,
    /// Whether nodes are built only to learn their columns, so that a name may still be unknown.
    lenient: bool,
    /// Whether the nodes that give the items are being built, of which none can run per cell.
    reading_items: bool,
    /// The nodes that are being visited, outermost first.
    path: Vec<usize>,
    problems: Vec<Error>,
    items: Option<RecordBatch>,
    phases: IndexSet<Arc<str>>,
    cell_nodes: Vec<CellNode>,
    setup_tables: Vec<KeyedTable>,
    stage_tables: Vec<StageTable>,
    gathered: Vec<Gathered>,
    summary_nodes: Vec<SummaryNode>,
}

impl<'a> Compiler<'a> {
    fn visit_items(&mut self) {
        let defined = self.pipeline.namespaces[0].defines(ITEMS);
        if let Some(first) = self.pipeline.nodes.first().filter(|_| defined) {
            self.reading_items = true;
            self.connect(
                self.wiring().given_by(0, ITEMS, &first.keys.place),
                first.keys.place.clone(),
            );
            self.reading_items = false;
        }
    }

    fn visit(&mut self, index: usize) {
        for around in self.loops_around(self.pipeline.nodes[index].namespace) {
            self.visit_loop(around);
            match self.loops[around] {
                LoopState::Connecting => return,
                LoopState::Broken => self.states[index] = State::Broken,
                _ => {}
            }
        }
        if matches!(self.states[index], State::Unvisited) && !self.path.contains(&index) {
            self.path.push(index);
            let built =
                self.build(index).map_err(|error| error.at(&self.pipeline.nodes[index].keys.place));
            self.path.pop();
            self.states[index] = self.keep(built).map_or(State::Broken, State::Built);
        }
    }

    fn build(&mut self, index: usize) -> Result<Vec<(&'static str, Output)>> {
        let declared = &self.pipeline.nodes[index];
        let mut reads = declared.reads.0.clone();
        let mut implied = (declared.operator.implied_reads)(&self.node(index, 0)?)?;
        let at_node = |name: &str| Placed {
            value: vec![name.to_owned()],
            place: declared.keys.place.clone(),
        };
        if !matches!(declared.operator.build, Build::Table(_)) {
            reads.entry(ROWS.to_owned()).or_insert_with(|| at_node(ITEMS));
            implied.push(ROWS.to_owned());
        }
        for table in &implied {
            reads.entry(table.clone()).or_insert_with(|| at_node(table));
        }

        let mut ports = IndexMap::new();
        if declared.scope == Scope::Run
            && !declared.reads.0.contains_key(ROWS)
            && reads.shift_remove(ROWS).is_some()
        {
            ports.insert(ROWS.to_owned(), Connection::of(Output::Nothing, &declared.keys.place));
        }
        for (port, names) in reads {
            let wires = self.wiring().inside(declared.namespace, &names);
            let mut connection = self.connect(wires, names.place);
            let is_picked = port == ROWS && !declared.passes_others;
            for (_, when) in connection.tables.iter_mut().flatten().filter(|_| is_picked) {
                when.extend(declared.when.clone());
            }
            ports.insert(port, connection);
        }
        let build = match declared.operator.build {
            Build::Table(run) => return self.build_table_node(index, run, &ports, &implied),
            Build::Cell(grain, build) => (grain, build),
            Build::Either(run, build) => {
                if self.reading_items || self.takes_whole_tables(index, &ports) {
                    match self.build_table_node(index, run, &ports, &implied) {
                        // It may use the item's columns, or a parameter that differs between variants.
                        Err(_) if !self.reading_items => {}
                        built => return built,
                    }
                }
                (Grain::Row, build)
            }
        };
        if !ports.contains_key(ITEMS) {
            ports.insert(
                ITEMS.to_owned(),
                self.connect_name(declared.namespace, ITEMS, &declared.keys.place),
            );
        }
        implied.push(ITEMS.to_owned());
        self.items_table()?;
        self.build_cell_node(index, build, ports, &implied)
            .map_err(|error| error.hint_unknown("variable", |name| self.how_to_read(name)))
    }

    /// Whether nothing about a node, or about what it reads, is a matter of single cells.
    fn takes_whole_tables(&self, index: usize, ports: &IndexMap<String, Connection>) -> bool {
        let declared = &self.pipeline.nodes[index];
        let mut tables = ports.values().flat_map(|port| port.tables.iter().flatten());
        declared.scope == Scope::Cell
            && tables.all(|(output, when)| when.is_empty() && !matches!(output, Output::Cell(_)))
    }

    fn connect_name(&mut self, namespace: usize, name: &str, place: &Place) -> Connection {
        let names = Placed { value: vec![name.to_owned()], place: place.clone() };
        self.connect(self.wiring().inside(namespace, &names), names.place)
    }

    fn wiring(&self) -> Wiring<'a> {
        Wiring(&self.pipeline.namespaces)
    }

    fn node(&self, index: usize, variant: usize) -> Result<Node<'a>> {
        Node::new(self.pipeline, index, self.run, &self.run.variants[variant].params)
            .map(|node| node.leniently(self.lenient))
    }

    fn connect(&mut self, wires: Result<Vec<Wire>>, place: Place) -> Connection {
        let tables = self.keep(wires).and_then(|wires| {
            let table = |Wire { origin, when, place }| {
                let output = self.output(&origin).map_err(|error| error.at(place));
                Some((self.keep(output)?, when))
            };
            wires.into_iter().map(table).collect::<Vec<_>>().into_iter().collect()
        });
        Connection { tables, place }
    }

    /// Builds the node that a table comes from, and whatever that node needs.
    fn output(&mut self, origin: &Origin) -> Result<Output> {
        let nodes = &self.pipeline.nodes;
        let (index, name) = match origin {
            Origin::Node(index, name) => (*index, name),
            Origin::Engine(table) => {
                // The engine's tables are about all the cells, so every cell node comes before them.
                let cell_nodes =
                    nodes.iter().positions(|node| matches!(node.operator.build, Build::Cell(..)));
                cell_nodes.for_each(|index| self.visit(index));
                return Ok(Output::Engine(*table));
            }
            &(Origin::RoundStart(namespace) | Origin::Loop(namespace)) => {
                self.loops_around(namespace).into_iter().for_each(|around| self.visit_loop(around));
                return match (&self.loops[namespace], origin) {
                    (
                        LoopState::Building(start) | LoopState::Built { start, .. },
                        Origin::RoundStart(_),
                    ) => Ok(Output::Cell(start.clone())),
                    (LoopState::Built { end, .. }, _) => Ok(Output::Cell(end.clone())),
                    (LoopState::Broken, _) => Err(Error::already_reported()),
                    _ => {
                        Err(Error::new("the graph has a cycle: a loop reads what comes out of it"))
                    }
                };
            }
        };
        self.visit(index);
        match (&self.states[index], name) {
            (State::Built(outputs), name) => {
                let found = outputs
                    .iter()
                    .find(|(output, _)| name.as_ref().is_none_or(|name| name == output));
                let known = outputs.iter().map(|(output, _)| *output);
                let kind = format!("output of `{}`:", nodes[index].name);
                let unknown = || Error::unknown(&kind, name.as_deref().unwrap_or_default(), known);
                found.map(|(_, output)| output.clone()).ok_or_else(unknown)
            }
            (State::Broken, _) => Err(Error::already_reported()),
            (State::Unvisited, _) => {
                let cycle = self.path.iter().skip_while(|&&node| node != index).chain([&index]);
                let cycle = cycle.map(|&node| &nodes[node].name).join(" -> ");
                let error = Error::new(format!("the graph has a cycle: {cycle}"));
                Err(error.hint(
                    "to repeat steps, put them in a file and `use` it with `until` and `max`",
                ))
            }
        }
    }

    /// Refuses the ports that an operator never looked at, since it would ignore their tables.
    fn check_ports(
        ports: &IndexMap<String, PortView>,
        seen: &Seen<'_>,
        implied: &[String],
    ) -> Result<()> {
        let known = || seen.ports.iter().chain(implied).unique();
        let ignored = ports.iter().filter(|(port, _)| !known().contains(port));
        Error::all(
            ignored.map(|(port, view)| Error::unknown("port", port, known()).at(&view.place)),
        )
    }

    /// The first of `params` whose value differs between two variants.
    fn differing<'p>(&self, params: &'p [String], a: usize, b: usize) -> Option<&'p String> {
        let value = |variant: usize, name: &String| &self.run.variants[variant].params[name].value;
        params.iter().find(|name| value(a, name) != value(b, name))
    }

    /// A node that runs once for all variants cannot honour a parameter that is set for one of them.
    fn check_same_for_all(&self, node: &str, params: &[String]) -> Result<()> {
        let Some(name) =
            (1..self.run.variants.len()).find_map(|variant| self.differing(params, 0, variant))
        else {
            return Ok(());
        };
        let error = Error::new(format!(
            "`{name}` differs between variants, but `{node}` runs once for all of them"
        ));
        Err(error.hint(format!("set it for all variants: --set {name}=VALUE")))
    }

    fn check_same_in(&self, scope: &Scope, node: &str, params: &[String]) -> Result<()> {
        if *scope == Scope::Cell { Ok(()) } else { self.check_same_for_all(node, params) }
    }

    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error)).ok()
    }
}
