//! Checking a pipeline and building its graph.
//!
//! Nodes are visited after the nodes that they read. Setup nodes cost nothing, so they run here, and
//! the nodes after them are checked against the columns that the user's files really have. A node with
//! an error does not stop the others from being checked.

mod cells;
mod tables;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::checked::{CellNode, Gathered, Graph, SetupTable, SummaryNode};
use super::context::Context;
use super::engine_tables::EngineTable;
use super::keys::Placed;
use super::node::{Node, PortView, Seen};
use super::operator::Build;
use super::pipeline::Pipeline;
use super::source::Place;
use super::wiring::{Origin, When, Wire, Wiring};
use super::{ITEMS, ROWS};
use crate::{Error, Result};

/// Checks the pipeline with the run's inputs and parameters, and fails with every error at once.
pub fn compile(pipeline: Pipeline, run: &Context) -> Result<Graph> {
    let mut compiler = Compiler {
        pipeline: &pipeline,
        run,
        states: vec![State::Unvisited; pipeline.nodes.len()],
        path: Vec::new(),
        problems: pipeline.problems.clone(),
        items: None,
        phases: IndexSet::new(),
        cell_nodes: Vec::new(),
        setup_tables: Vec::new(),
        gathered: Vec::new(),
        summary_nodes: Vec::new(),
    };
    for index in 0..pipeline.nodes.len() {
        compiler.visit(index);
    }
    let published = compiler.publications();
    let Compiler {
        problems, items, phases, cell_nodes, setup_tables, gathered, summary_nodes, ..
    } = compiler;
    Error::all(problems)?;
    Ok(Graph {
        pipeline,
        items,
        phases,
        cell_nodes,
        setup_tables,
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

/// A table that a node gives.
#[derive(Clone)]
enum Output {
    /// With the node and output that gave it, by which it is told from others.
    Setup(RecordBatch, (usize, usize)),
    Cell {
        node: usize,
        output: usize,
        schema: SchemaRef,
        every_cell: bool,
    },
    Summary {
        node: usize,
        output: usize,
    },
    Engine(EngineTable),
}

/// The tables that a port stacks; `None` if one of them has an error.
struct Connection {
    tables: Option<Vec<(Output, Vec<When>)>>,
    place: Place,
}

struct Compiler<'a> {
    pipeline: &'a Pipeline,
    run: &'a Context,
    states: Vec<State>,
    /// The nodes that are being visited, outermost first.
    path: Vec<usize>,
    problems: Vec<Error>,
    items: Option<RecordBatch>,
    phases: IndexSet<Arc<str>>,
    cell_nodes: Vec<CellNode>,
    setup_tables: Vec<SetupTable>,
    gathered: Vec<Gathered>,
    summary_nodes: Vec<SummaryNode>,
}

impl<'a> Compiler<'a> {
    fn visit(&mut self, index: usize) {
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
        if matches!(declared.operator.build, Build::Cell(_)) {
            reads.entry(ROWS.to_owned()).or_insert_with(|| at_node(ITEMS));
            implied.extend([ROWS, ITEMS].map(String::from));
        }
        for table in &implied {
            reads.entry(table.clone()).or_insert_with(|| at_node(table));
        }

        let mut ports = IndexMap::new();
        for (port, names) in reads {
            let wires = self.wiring().inside(declared.scope, &names);
            let mut connection = self.connect(wires, names.place);
            for (_, when) in connection.tables.iter_mut().flatten().filter(|_| port == ROWS) {
                when.extend(declared.when.clone());
            }
            ports.insert(port, connection);
        }
        match declared.operator.build {
            Build::Table(run) => self.build_table_node(index, run, &ports, &implied),
            Build::Cell(build) => self.build_cell_node(index, build, &ports, &implied),
        }
    }

    fn wiring(&self) -> Wiring<'a> {
        Wiring(&self.pipeline.scopes)
    }

    fn node(&self, index: usize, variant: usize) -> Result<Node<'a>> {
        Node::new(self.pipeline, index, self.run, &self.run.variants[variant].params)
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
                    nodes.iter().positions(|node| matches!(node.operator.build, Build::Cell(_)));
                cell_nodes.for_each(|index| self.visit(index));
                return Ok(Output::Engine(*table));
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
                Err(error.hint("to repeat a step, add a second node with a `when` condition"))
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
    fn check_same_for_all(&self, index: usize, params: &[String]) -> Result<()> {
        let Some(name) =
            (1..self.run.variants.len()).find_map(|variant| self.differing(params, 0, variant))
        else {
            return Ok(());
        };
        let node = &self.pipeline.nodes[index].name;
        let error = Error::new(format!(
            "`{name}` differs between variants, but `{node}` runs once for all of them"
        ));
        Err(error.hint(format!("set it for all variants: --set {name}=VALUE")))
    }

    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error)).ok()
    }
}
