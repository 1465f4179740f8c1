//! Building a loop: a part whose output is its own next input.
//!
//! The nodes inside may read columns that only a later one of them gives. So where it matters, the
//! part is built once to learn what a round gives, and again with those columns on its port.

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use itertools::Itertools;
use serde::Deserialize;

use super::cells::check_own_columns;
use super::ports::Wired;
use super::{CellOutput, Compiler, Connection, LoopState, Output, State, order};
use crate::graph::checked::{CellNode, Loop, LoopInstance, NodeOutput, Over, Work};
use crate::graph::engine_tables::Round;
use crate::graph::list::{ListColumn, checked_max};
use crate::graph::node::{Node, handed_on};
use crate::graph::operator::Build;
use crate::graph::params::Lookup;
use crate::graph::pipeline::Otherwise;
use crate::graph::scope::Scope;
use crate::graph::wiring::{Looping, Use, When};
use crate::graph::{ITEMS, Placed, ROWS, RowView};
use crate::table::Row;
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    until: Option<String>,
    closed: Option<String>,
    max: Option<usize>,
    over: Option<String>,
    r#as: Option<String>,
    otherwise: Option<Otherwise>,
}

/// A loop as it was written, and what it reads.
struct WiredLoop<'a, 'c> {
    namespace: usize,
    used: &'a Use,
    looping: &'a Looping,
    rows: Wired<'c>,
    items: SchemaRef,
    /// The table that `over` names, if it names no column.
    table: Option<Wired<'c>>,
}

/// How much had been built at some point.
struct Checkpoint {
    states: Vec<State>,
    loops: Vec<LoopState>,
    lengths: [usize; 6],
}

impl<'a> Compiler<'a> {
    /// Builds the loop of this namespace, with all the nodes in it.
    pub(super) fn visit_loop(&mut self, namespace: usize) {
        let used = self.pipeline.namespaces[namespace].used.as_ref();
        let Some((used, looping)) = used.and_then(|used| Some((used, used.looping.as_ref()?)))
        else {
            return;
        };
        if matches!(self.loops[namespace], LoopState::Unvisited) {
            self.loops[namespace] = LoopState::Connecting;
            let built =
                self.build_loop(namespace, used, looping).map_err(|error| error.at(&used.place));
            if self.keep(built).is_none() {
                self.loops[namespace] = LoopState::Broken;
            }
        }
    }

    /// The loops that a namespace is in, outermost first.
    pub(super) fn loops_around(&self, namespace: usize) -> Vec<usize> {
        let namespaces = &self.pipeline.namespaces;
        let outwards = std::iter::successors(Some(namespace), |&at| {
            Some(namespaces[at].used.as_ref()?.namespace)
        });
        outwards
            .filter(|&at| namespaces[at].looping().is_some())
            .collect_vec()
            .into_iter()
            .rev()
            .collect()
    }

    /// Where the rounds start in the innermost loop that is being built.
    pub(super) fn round_start(&self) -> Option<&CellOutput> {
        let open = self.loops.iter().filter_map(|state| match state {
            LoopState::Building(start) => Some(start),
            _ => None,
        });
        open.max_by_key(|start| start.node)
    }

    pub(super) fn check_scope_in_loop(&self, scope: &Scope) -> Result<()> {
        match self.round_start() {
            Some(start) if self.cell_nodes[start.node].scope != *scope => {
                Err(Error::new("a node in a loop must have the loop's scope")
                    .hint("give the scope beside `use`, or move the node out of the loop"))
            }
            _ => Ok(()),
        }
    }

    fn build_loop(&mut self, namespace: usize, used: &'a Use, looping: &'a Looping) -> Result<()> {
        let Looping { scope, .. } = looping;
        let keys = self.loop_keys(used, looping, 0)?;
        let config: Config = keys.config()?;
        self.check_scope_in_loop(scope)?;
        // All that it reads is built first, so that the nodes inside it follow each other.
        let mut connections = indexmap::IndexMap::new();
        for (port, names) in &used.reads.0 {
            let wires = self.wiring().connected(used, port);
            connections.insert(port.as_str(), self.connect(wires, names.place.clone()));
        }
        let items = self.connect_name(used.namespace, ITEMS, &used.place);
        let items = self.wire_port(ITEMS, &items, scope, false)?.columns;
        let rows = self.wire_port(ROWS, &connections[ROWS], scope, false)?;
        let columns = RowView::new(&[rows.columns.clone(), items.clone()]);
        let names = &self.pipeline.namespaces[used.namespace];
        let table = config.over.filter(|over| !columns.has(over) && names.may_mean(over));
        let table =
            table.map(|name| self.connect_name(used.namespace, &name, keys.place_of("over")));
        let table =
            table.as_ref().map(|table| self.wire_port("over", table, scope, false)).transpose()?;
        let written = WiredLoop { namespace, used, looping, rows, items, table };

        let member = match (
            &written.table,
            self.over(&written, &keys, &mut Lookup::new(&self.run.variants[0].params))?,
        ) {
            (Some(table), _) => handed_on(&table.columns, false, &Schema::empty()),
            (_, Some(Over::List(list))) => list.columns,
            _ => Schema::empty().into(),
        };
        check_own_columns(&member)?;
        let first = handed_on(&written.rows.columns, written.rows.is_item(), &member);
        let first = handed_on(&first, false, &Round::schema());

        let checkpoint = self.checkpoint();
        let mut next = self.build_body(&written, &first);
        let has_errors = self.problems.len() > checkpoint.lengths[0];
        if has_errors {
            self.go_back(&checkpoint);
            let lenient = std::mem::replace(&mut self.lenient, true);
            next = self.build_body(&written, &first);
            self.lenient = lenient;
        }
        let mut columns = with_given(&first, &next)?;
        let from_item = written.rows.item_gives(&columns, &written.items);
        let is_widened = |field: &&FieldRef| {
            first
                .field_with_name(field.name())
                .is_ok_and(|was| was.data_type() != field.data_type())
        };
        let widened = SchemaRef::from(Schema::new(
            columns.fields().iter().filter(is_widened).cloned().collect_vec(),
        ));
        if has_errors || !from_item.fields().is_empty() || !widened.fields().is_empty() {
            self.go_back(&checkpoint);
            next = self.build_body(&written, &columns);
            columns = with_given(&columns, &next)?;
        }

        let start = self.round_start().expect("its body has just been built").clone();
        let body = start.node..self.cell_nodes.len();
        let next = self.wire_port(ROWS, &next, scope, false)?;
        let instances = (0..self.run.variants.len())
            .map(|variant| self.loop_instance(&written, &next, &columns, variant));
        let instances = instances.collect::<Result<_>>()?;
        let own =
            body.clone().filter(|&node| self.cell_nodes[node].in_loop.is_none()).collect_vec();
        own.iter().for_each(|&node| self.cell_nodes[node].in_loop = Some(body.end));
        let waves = order::waves(&self.cell_nodes, &own[1..]);
        let inner_stage = own.iter().map(|&node| self.cell_nodes[node].stage).max().unwrap_or(0);

        let end = CellOutput { node: body.end, columns: columns.clone(), ..start.clone() };
        let work = Work::Loop(Loop { body, waves, from_item, widened, instances }.into());
        let ports = [written.rows].into_iter().chain(written.table).collect_vec();
        let node = self.cell_node(&looping.name, scope, &ports, work);
        self.cell_nodes.push(CellNode {
            outputs: only_output(columns),
            stage: node.stage.max(inner_stage),
            ..node
        });
        self.loops[namespace] = LoopState::Built { start, end };
        Ok(())
    }

    /// Builds the nodes inside, for rounds that start with these columns. Gives what a round gives.
    fn build_body(&mut self, written: &WiredLoop<'a, '_>, columns: &SchemaRef) -> Connection {
        let WiredLoop { namespace, used, looping, rows, .. } = written;
        let (node, open) = (self.cell_nodes.len(), rows.open.clone());
        let start = self.cell_node(&looping.name, &looping.scope, &[], Work::RoundStart);
        self.cell_nodes.push(CellNode { outputs: only_output(columns.clone()), ..start });
        let start =
            CellOutput { node, output: 0, columns: columns.clone(), every_cell: false, open };
        self.loops[*namespace] = LoopState::Building(start);
        for index in looping.nodes.clone() {
            if !matches!(self.pipeline.nodes[index].operator.build, Build::Table(_)) {
                self.visit(index);
            }
        }
        let main =
            self.pipeline.namespaces[*namespace].main_table().ok_or_else(Error::already_reported);
        let wires = main.and_then(|main| self.wiring().given_by(*namespace, main, &used.place));
        self.connect(wires, used.place.clone())
    }

    fn loop_keys(&self, used: &Use, looping: &'a Looping, variant: usize) -> Result<Node<'a>> {
        let params = &self.run.variants[variant].params;
        Node::of_keys(self.pipeline, &looping.name, &looping.keys, used.namespace, self.run, params)
    }

    fn over(
        &self,
        written: &WiredLoop<'a, '_>,
        keys: &Node<'_>,
        params: &mut Lookup<'_>,
    ) -> Result<Option<Over>> {
        let Config { over, r#as, max, .. } = keys.config()?;
        match (&written.table, over, r#as) {
            (Some(table), _, None) => {
                self.port(table, &written.items, params).map(|port| Some(Over::Table(port)))
            }
            (None, Some(value), name) => {
                let column = Placed { value, place: keys.place_of("over").clone() };
                let schemas = [written.rows.columns.clone(), written.items.clone()];
                Ok(Some(Over::List(ListColumn::new(keys, &schemas, &column, name, max)?.into())))
            }
            (.., Some(_)) => {
                Err(Error::new("`as` names the member of a list, and `over` names no list")
                    .at(keys.place_of("as")))
            }
            (None, None, None) => Ok(None),
        }
    }

    fn loop_instance(
        &self,
        written: &WiredLoop<'a, '_>,
        next: &Wired<'_>,
        columns: &SchemaRef,
        variant: usize,
    ) -> Result<LoopInstance> {
        let WiredLoop { used, looping, items, .. } = written;
        let keys = self.loop_keys(used, looping, variant)?;
        let (Config { until, closed, max, otherwise, .. }, mut params) =
            (keys.config()?, Lookup::new(&self.run.variants[variant].params));
        let over = self.over(written, &keys, &mut params)?;
        // `otherwise` or `closed` alone takes the rows through the part once.
        let is_once = otherwise.is_some() || closed.is_some();
        let max = max.or((is_once && until.is_none() && over.is_none()).then_some(1));
        if max.is_none() && over.is_none() {
            return Err(Error::new(format!(
                "the loop `{}` has no `max`, so it might never end",
                looping.name
            ))
            .hint("add the most rounds that a row may take, such as `max = 3`"));
        }
        let [until, closed] = [("until", until), ("closed", closed)].map(|(key, value)| {
            let text = Placed { value: value?, place: keys.place_of(key).clone() };
            Some(When { text, bindings: self.pipeline.namespaces[used.namespace].bindings.clone() })
        });
        let picks = used.when.as_ref().filter(|_| otherwise.is_some());
        let picks =
            picks.map(|when| self.condition(when, &written.rows.columns, items, &mut params));
        let instance = LoopInstance {
            picks: picks.transpose()?,
            rows: self.port(&written.rows, items, &mut params)?,
            next: self.port(next, items, &mut params)?,
            until: until
                .map(|until| self.condition(&until, columns, items, &mut params))
                .transpose()?,
            closed: closed
                .map(|closed| self.condition(&closed, &written.rows.columns, items, &mut params))
                .transpose()?,
            max: checked_max(&keys, max)?,
            over,
        };
        self.check_same_in(
            &looping.scope,
            &looping.name,
            &[keys.into_seen().params.used, params.used].concat(),
        )?;
        Ok(instance)
    }

    fn checkpoint(&self) -> Checkpoint {
        let lengths = [
            self.problems.len(),
            self.cell_nodes.len(),
            self.setup_tables.len(),
            self.stage_tables.len(),
            self.gathered.len(),
            self.summary_nodes.len(),
        ];
        Checkpoint { states: self.states.clone(), loops: self.loops.clone(), lengths }
    }

    fn go_back(&mut self, Checkpoint { states, loops, lengths }: &Checkpoint) {
        self.states.clone_from(states);
        self.loops.clone_from(loops);
        let [problems, cell_nodes, setup_tables, stage_tables, gathered, summary_nodes] = *lengths;
        self.problems.truncate(problems);
        self.cell_nodes.truncate(cell_nodes);
        self.setup_tables.truncate(setup_tables);
        self.stage_tables.truncate(stage_tables);
        self.gathered.truncate(gathered);
        self.summary_nodes.truncate(summary_nodes);
    }
}

fn only_output(columns: SchemaRef) -> Vec<NodeOutput> {
    vec![NodeOutput { name: ROWS, columns, wanted: true }]
}

/// The columns that a round starts with, together with those that it gives.
fn with_given(first: &SchemaRef, next: &Connection) -> Result<SchemaRef> {
    let mut columns = first.fields().to_vec();
    for (output, _) in next.tables.iter().flatten() {
        let Output::Cell(CellOutput { columns: given, .. }) = output else {
            let error = Error::new(
                "the part's first table must be made from its `rows`, to be their next round",
            );
            return Err(
                error.hint("list that table first under [tables], or make its node the last")
            );
        };
        for field in given.fields() {
            match columns.iter_mut().find(|known| known.name() == field.name()) {
                None => columns.push(field.clone()),
                Some(known) if known.data_type() == field.data_type() => {}
                Some(known)
                    if (known.data_type(), field.data_type())
                        == (&DataType::Int64, &DataType::Float64) =>
                {
                    *known = field.clone();
                }
                Some(known) => {
                    let (name, was, is) = (field.name(), known.data_type(), field.data_type());
                    let error = Error::new(format!(
                        "the column `{name}` enters the loop as {was}, and a round makes it {is}"
                    ));
                    return Err(error.hint(
                        "give it the one type before the loop, with `derive`, or use two names",
                    ));
                }
            }
        }
    }
    Ok(Schema::new(columns).into())
}
