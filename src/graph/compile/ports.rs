//! Connecting a cell node's ports: where a cell finds each table, and what that node must wait for.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use itertools::Itertools;

use super::{CellOutput, Compiler, Connection, Output};
use crate::graph::checked::{CellNode, Feed, Port, StageTable, Work};
use crate::graph::engine_tables::CellName;
use crate::graph::keyed_table::KeyedTable;
use crate::graph::node::{PortView, or_placeholder};
use crate::graph::params::Lookup;
use crate::graph::scope::Scope;
use crate::graph::source::Place;
use crate::graph::wiring::When;
use crate::graph::{Condition, ITEMS, hide_truth};
use crate::table::{Row, no_columns, stack, union_schema};
use crate::{Error, Result};

/// A port before any variant's conditions are put on it.
pub(super) struct Wired<'c> {
    pub name: &'c str,
    feeds: Vec<(Feed, &'c [When])>,
    pub columns: SchemaRef,
    /// All its rows that are known before the run.
    known: RecordBatch,
    names_cells: bool,
    /// The fan-outs that its rows are members of, outermost first.
    pub open: Vec<usize>,
}

impl Wired<'_> {
    /// What the operator sees of a port, which is `None` if it has an error.
    pub fn view(port: Option<&Self>, place: &Place) -> PortView {
        let mut feeds = port.iter().flat_map(|port| &port.feeds);
        PortView {
            table: port.map(|port| port.known.clone().into()),
            is_setup: feeds.all(|(feed, _)| matches!(feed, Feed::Item | Feed::Setup(_))),
            is_item: port.is_some_and(Self::is_item),
            members_of: None,
            place: place.clone(),
        }
    }

    pub fn is_item(&self) -> bool {
        self.feeds.iter().all(|(feed, _)| *feed == Feed::Item)
    }

    /// Those of the columns whose value, for a row of this port, is the item's.
    pub fn item_gives(&self, columns: &Schema, item: &Schema) -> SchemaRef {
        let is_items = |field: &&FieldRef| {
            item.field_with_name(field.name()).is_ok_and(|own| own.data_type() == field.data_type())
                && (self.is_item() || self.columns.index_of(field.name()).is_err())
        };
        Schema::new(columns.fields().iter().filter(is_items).cloned().collect_vec()).into()
    }
}

impl Compiler<'_> {
    /// Finds where a node of this scope gets each of a port's tables.
    pub(super) fn wire_port<'c>(
        &mut self,
        name: &'c str,
        connection: &'c Connection,
        scope: &Scope,
        shared: bool,
    ) -> Result<Wired<'c>> {
        let items = self.items_table()?;
        let (mut feeds, mut batches, mut open) = (Vec::new(), Vec::new(), Vec::new());
        let mut names_cells = false;
        for (output, when) in connection.tables.as_ref().ok_or_else(Error::already_reported)? {
            let scope_of = |table: &CellOutput| &self.cell_nodes[table.node].scope;
            let (feed, batch) = match output {
                Output::Setup(..) if *scope == Scope::Run && name == ITEMS => {
                    (Feed::Item, no_columns())
                }
                Output::Setup(batch, id) if Some(*id) == items && *scope != Scope::Run => {
                    (Feed::Item, hide_truth(batch, self.run))
                }
                Output::Setup(batch, _) if *scope != Scope::Run => {
                    let batch = hide_truth(batch, self.run);
                    self.setup_tables.push(KeyedTable::new(batch.clone(), &[])?);
                    (Feed::Setup(self.setup_tables.len() - 1), batch)
                }
                Output::Nothing => (Feed::Item, no_columns()),
                Output::Cell(table) if shared && *scope_of(table) == Scope::Cell => {
                    let parent = &self.cell_nodes[table.node].name;
                    let error = Error::new(format!(
                        "a shared node cannot read `{parent}`, which runs per variant"
                    ));
                    return Err(
                        error.hint("with scope = \"item\" it sees the rows of all variants")
                    );
                }
                Output::Cell(table) if *scope != Scope::Run || *scope_of(table) == Scope::Run => {
                    let &CellOutput { node, output, ref columns, .. } = table;
                    names_cells |= *scope != Scope::Cell && !shared;
                    // A wider scope takes the members of all its cells together.
                    if scope_of(table) <= scope && table.open.len() > open.len() {
                        open.clone_from(&table.open);
                    }
                    self.cell_nodes[node].outputs[output].wanted = true;
                    (Feed::Cell { node, output }, RecordBatch::new_empty(columns.clone()))
                }
                whole => self.add_stage_table(whole, &connection.place)?,
            };
            feeds.push((feed, when.as_slice()));
            batches.push(batch);
        }
        let schemas =
            batches.iter().map(RecordBatch::schema).chain(names_cells.then(CellName::schema));
        let columns = union_schema(schemas)?;
        Ok(Wired { name, feeds, known: stack(batches, &columns)?, columns, names_cells, open })
    }

    /// Has a table made whole once all the cells that it comes from have ended.
    fn add_stage_table(&mut self, output: &Output, place: &Place) -> Result<(Feed, RecordBatch)> {
        let table = self.whole(&Connection::of(output.clone(), place))?;
        let Some(sources) = self.sources(&table) else {
            let error = Error::new(
                "a node that runs per cell cannot read a table that is made after all cells",
            );
            return Err(error
                .hint("`cells`, `calls`, `tokens`, `blocks` and `questions` are for summaries"));
        };
        if self.round_start().is_some_and(|start| sources.iter().any(|&node| node >= start.node)) {
            let error = Error::new("a node in a loop cannot read SQL over that loop's own tables");
            return Err(
                error.hint("use `derive` or `collect` there, or put the query after the loop")
            );
        }
        let sources = sources.into_iter().map(|node| self.outermost(node)).unique().collect_vec();
        let stage = sources.iter().map(|&node| self.cell_nodes[node].stage + 1).max().unwrap_or(0);
        let batch = hide_truth(&self.before_run(&table)?.slice(0, 0), self.run);
        self.stage_tables.push(StageTable { table, sources, stage });
        Ok((Feed::Stage(self.stage_tables.len() - 1), batch))
    }

    /// The rows that `members` came from: those that the nearest fan-out was given, or else the one
    /// that the loop's round or the cell started from.
    pub(super) fn parents_of(&mut self, members: &Connection, scope: &Scope) -> Result<Connection> {
        let tables = members.tables.iter().flatten().filter_map(|(output, _)| match output {
            Output::Cell(table) if self.cell_nodes[table.node].scope <= *scope => Some(&table.open),
            _ => None,
        });
        let start = self.round_start().cloned();
        let open = tables.max_by_key(|open| open.len()).and_then(|open| open.split_last());
        let parents =
            match open.filter(|(node, _)| start.as_ref().is_none_or(|start| **node > start.node)) {
                Some((&node, outer)) => {
                    let columns = self.cell_nodes[node].outputs[1].columns.clone();
                    Output::Cell(CellOutput {
                        node,
                        output: 1,
                        columns,
                        every_cell: false,
                        open: outer.to_vec(),
                    })
                }
                None => start.map_or(Output::Nothing, Output::Cell),
            };
        Ok(Connection::of(parents, &members.place))
    }

    /// The port with its conditions, for the variant that has these parameters.
    pub(super) fn port(
        &self,
        wired: &Wired<'_>,
        items: &SchemaRef,
        params: &mut Lookup<'_>,
    ) -> Result<Port> {
        let Wired { name, feeds, columns, names_cells, .. } = wired;
        let feeds = feeds.iter().map(|(feed, when)| {
            let conditions = when.iter().map(|when| self.condition(when, columns, items, params));
            Ok((*feed, conditions.collect::<Result<_>>()?))
        });
        let (name, feeds) = ((*name).to_owned(), feeds.collect::<Result<_>>()?);
        Ok(Port { name, feeds, columns: columns.clone(), names_cells: *names_cells })
    }

    pub(super) fn condition(
        &self,
        when: &When,
        rows: &SchemaRef,
        items: &SchemaRef,
        params: &mut Lookup<'_>,
    ) -> Result<Condition> {
        let schemas = [rows.clone(), items.clone()];
        or_placeholder(self.lenient, &when.text, |text| {
            Condition::compile(text, &schemas, |name| params.param(&when.bindings, name))
        })
    }

    /// A node that comes after all that its ports read. It has no outputs yet.
    pub(super) fn cell_node(
        &self,
        name: &Arc<str>,
        scope: &Scope,
        ports: &[Wired<'_>],
        work: Work,
    ) -> CellNode {
        let (mut parents, mut stage_tables) = (Vec::new(), Vec::new());
        for (feed, _) in ports.iter().flat_map(|port| &port.feeds) {
            match *feed {
                Feed::Cell { node, .. } => parents.push(self.outermost(node)),
                Feed::Stage(table) => stage_tables.push(table),
                Feed::Item | Feed::Setup(_) => {}
            }
        }
        let parents = parents.into_iter().unique().collect_vec();
        let of_tables = stage_tables.iter().map(|&table| self.stage_tables[table].stage);
        let stages = parents.iter().map(|&node| self.cell_nodes[node].stage).chain(of_tables);
        let (name, scope, stage) = (name.clone(), scope.clone(), stages.max().unwrap_or(0));
        CellNode {
            name,
            scope,
            parents,
            stage_tables,
            in_loop: None,
            stage,
            outputs: Vec::new(),
            work,
        }
    }

    /// The node itself, or the outermost of the finished loops that it is in.
    fn outermost(&self, node: usize) -> usize {
        self.cell_nodes[node].in_loop.map_or(node, |around| self.outermost(around))
    }
}
