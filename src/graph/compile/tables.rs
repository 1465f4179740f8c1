//! Building the nodes that read whole tables, and deciding which tables the run publishes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use foldhash::{HashSet, HashSetExt};
use indexmap::IndexMap;
use itertools::Itertools;

use super::{CellOutput, Compiler, Connection, Output, State};
use crate::graph::checked::{CellNode, Feed, Gathered, SummaryNode, Whole, Work};
use crate::graph::node::PortView;
use crate::graph::operator::{Grain, RunOnTables};
use crate::graph::source::Place;
use crate::graph::standard_tables::EngineTable;
use crate::graph::wiring::{Member, Origin, Wire};
use crate::graph::{ITEM_ID, ITEMS};
use crate::table::{stack_all, text_at, union_schema, without_views};
use crate::{Error, Result, bail};

impl Compiler<'_> {
    pub(super) fn build_table_node(
        &mut self,
        index: usize,
        run: RunOnTables,
        ports: &IndexMap<String, Connection>,
        implied: &[String],
    ) -> Result<Vec<(&'static str, Output)>> {
        let declared = &self.pipeline.nodes[index];
        if declared.when.is_some() || declared.always || declared.every_cell {
            let error = Error::new(format!(
                "`{}` reads whole tables, so `when`, `always` and `every_cell` don't apply",
                declared.name
            ));
            return Err(error.hint("filter a whole table with a `sql` node"));
        }
        let (mut views, mut wholes) = (IndexMap::new(), IndexMap::new());
        for (name, connection) in ports {
            let whole = self
                .whole(connection)
                .and_then(|whole| Ok((self.before_run(&whole)?.into(), whole)));
            let (table, whole) =
                self.keep(whole.map_err(|error| error.at(&connection.place))).unzip();
            let is_setup = matches!(whole, Some(Whole::Setup(_)));
            let members_of =
                connection.tables.iter().flatten().find_map(|(output, _)| match output {
                    Output::Cell(table) => self.members_of(table.node, table.output),
                    _ => None,
                });
            let place = connection.place.clone();
            views.insert(
                name.clone(),
                PortView { table, is_setup, is_item: false, members_of, place },
            );
            wholes.extend(whole.map(|whole| (name.clone(), (whole, connection.place.clone()))));
        }

        let phases: Vec<_> = self.phases.iter().cloned().collect();
        let node = self.node(index, 0)?.with_ports(views.clone(), &phases);
        let (names, batches): (Vec<_>, Vec<_>) = node.built(run)?.into_iter().unzip();
        let seen = node.into_seen();
        Self::check_ports(&views, &seen, implied)?;
        self.check_same_for_all(&declared.name, &seen.params.used)?;

        let outputs: Vec<_> = if views.values().all(|view| view.is_setup) {
            batches
                .into_iter()
                .enumerate()
                .map(|(output, batch)| Output::Setup(batch, (index, output)))
                .collect()
        } else {
            let node = self.summary_nodes.len();
            self.summary_nodes.push(SummaryNode {
                sources: self.sources_of_all(wholes.values().map(|(whole, _)| whole)),
                declared: index,
                ports: wholes,
                before_run: batches.iter().map(without_views).try_collect()?,
            });
            (0..names.len()).map(|output| Output::Summary { node, output }).collect()
        };
        Ok(names.into_iter().zip(outputs).collect())
    }

    /// The fan-out whose members all reach this output: nothing on the way collects or picks them.
    fn members_of(&self, node: usize, output: usize) -> Option<Arc<str>> {
        let CellNode { name, work, .. } = &self.cell_nodes[node];
        let rows = match work {
            Work::Operator(Grain::FanOut, _) if output == 0 => return Some(name.clone()),
            Work::Operator(Grain::Cell, _) | Work::RoundStart => return None,
            Work::Operator(_, instances) => &instances[0].ports[0],
            Work::Loop(inner) => &inner.instances[0].rows,
        };
        rows.feeds.iter().find_map(|(feed, when)| match *feed {
            Feed::Cell { node, output } if when.is_empty() => self.members_of(node, output),
            _ => None,
        })
    }

    /// The whole table on a port. Cell nodes' outputs are from now on gathered for it.
    pub(super) fn whole(&mut self, connection: &Connection) -> Result<Whole> {
        let (mut setup, mut cells, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (output, when) in connection.tables.as_ref().ok_or_else(Error::already_reported)? {
            if let Some(when) = when.first() {
                return Err(Error::new(
                    "`when` picks a cell's rows, and cannot filter a whole table",
                )
                .at(&when.text.place));
            }
            match output {
                Output::Setup(batch, _) => setup.push(batch.clone()),
                &Output::Cell(CellOutput { node, output, ref columns, every_cell, .. }) => {
                    self.cell_nodes[node].outputs[output].wanted = true;
                    cells.push(((node, output), columns.clone(), every_cell));
                }
                Output::Nothing => {}
                &Output::Summary { node, output } => parts.push(Whole::Summary { node, output }),
                Output::Engine(table) => parts.push(Whole::Engine(*table)),
            }
        }
        if !cells.is_empty() {
            let (outputs, schemas, every_cell): (Vec<_>, Vec<_>, Vec<_>) =
                cells.into_iter().multiunzip();
            let known = self.gathered.iter().position(|gathered| gathered.outputs == outputs);
            parts.insert(0, Whole::Gathered(known.unwrap_or(self.gathered.len())));
            if known.is_none() {
                let (name, columns) = (format!(".{}", self.gathered.len()), union_schema(schemas)?);
                self.gathered.push(Gathered {
                    name,
                    outputs,
                    columns,
                    every_cell: every_cell.contains(&true),
                });
            }
        }
        if !setup.is_empty() {
            parts.insert(0, Whole::Setup(stack_all(setup)?));
        }
        Ok(parts.into_iter().exactly_one().unwrap_or_else(|parts| Whole::Stack(parts.collect())))
    }

    /// The cell nodes that a table is made from; `None` if it needs one of the engine's tables.
    pub(super) fn sources(&self, whole: &Whole) -> Option<Vec<usize>> {
        match whole {
            Whole::Setup(_) => Some(Vec::new()),
            Whole::Gathered(index) => {
                Some(self.gathered[*index].outputs.iter().map(|(node, _)| *node).collect())
            }
            Whole::Engine(_) => None,
            Whole::Summary { node, .. } => self.summary_nodes[*node].sources.clone(),
            Whole::Stack(parts) => self.sources_of_all(parts.iter()),
        }
    }

    fn sources_of_all<'w>(&self, tables: impl Iterator<Item = &'w Whole>) -> Option<Vec<usize>> {
        let each: Vec<_> = tables.map(|table| self.sources(table)).collect::<Option<_>>()?;
        Some(each.into_iter().flatten().unique().collect())
    }

    /// A table as it is when no cell has run.
    pub(super) fn before_run(&self, whole: &Whole) -> Result<RecordBatch> {
        whole.before_run(&self.gathered, &self.summary_nodes)
    }

    /// Builds the table `items`, and says which output it is unless it stacks several.
    pub(super) fn items_table(&mut self) -> Result<Option<(usize, usize)>> {
        let place = &self.pipeline.nodes[self.path.last().copied().unwrap_or(0)].keys.place;
        if !self.pipeline.namespaces[0].defines(ITEMS) {
            let error = Error::new("a pipeline with cell nodes needs a table `items`");
            return Err(error.hint("add [nodes.items] with op = \"read_table\""));
        }
        let connection = self.connect(self.wiring().given_by(0, ITEMS, place), place.clone());
        if self.items.is_none() && connection.tables.is_some() {
            let Whole::Setup(items) = self.whole(&connection)? else {
                bail!("`items` must come from setup nodes")
            };
            check_item_ids(&items)?;
            self.items = Some(items);
        }
        Ok(match connection.tables.as_deref() {
            Some([(Output::Setup(_, id), _)]) => Some(*id),
            _ => None,
        })
    }

    /// The tables of the run folder, the pipeline's own first.
    pub(super) fn publications(&mut self) -> IndexMap<String, Whole> {
        let mut wanted = self.given_tables(0);
        if self.pipeline.namespaces[0].defines(ITEMS) && !self.pipeline.nodes.is_empty() {
            let place = self.pipeline.nodes[0].keys.place.clone();
            wanted.retain(|(name, ..)| name != ITEMS);
            wanted.push((
                ITEMS.to_owned(),
                self.wiring().given_by(0, ITEMS, &place),
                place.clone(),
            ));
            let items = self.items_table().map_err(|error| error.at(place));
            if self.problems.is_empty() {
                self.keep(items);
            }
        }
        let mut published = IndexMap::<String, Whole>::new();
        for (name, wires, place) in wanted {
            let connection = self.connect(wires, place);
            let same = |other: &str| other.eq_ignore_ascii_case(&name);
            let whole =
                if published.keys().any(|other| same(other)) || EngineTable::names().any(same) {
                    Err(Error::new(format!("the run already has a table `{name}`"))
                        .hint("give this one another name"))
                } else {
                    self.whole(&connection).and_then(|whole| self.before_run(&whole).map(|_| whole))
                };
            if let Some(whole) = self.keep(whole.map_err(|error| error.at(&connection.place))) {
                if let Whole::Gathered(index) = whole {
                    self.gathered[index].name.clone_from(&name);
                }
                published.insert(name, whole);
            }
        }
        published.extend(EngineTable::all().map(|table| (table.to_string(), Whole::Engine(table))));
        published
    }

    /// What a file's `[tables]` names and what its nodes publish; with no `[tables]`, every node's.
    fn given_tables(&self, at: usize) -> Vec<(String, Result<Vec<Wire>>, Place)> {
        let namespace = &self.pipeline.namespaces[at];
        let listed = namespace.tables.iter().flat_map(|tables| &tables.0);
        let mut tables: Vec<_> = listed
            .map(|(name, names)| {
                (name.clone(), self.wiring().inside(at, names), names.place.clone())
            })
            .collect();
        for (name, member) in namespace
            .members
            .iter()
            .filter(|(name, _)| namespace.tables.is_none() || namespace.publishes.contains(name))
            .filter(|(name, _)| !name.contains(':'))
        {
            match *member {
                Member::Part(part) => {
                    let inner = self.given_tables(part);
                    let Some(looping) = self.pipeline.namespaces[part].looping() else {
                        tables.extend(inner);
                        continue;
                    };
                    let place = looping.keys.place.clone();
                    let wire =
                        Wire { origin: Origin::Loop(part), when: Vec::new(), place: place.clone() };
                    tables.push((name.clone(), Ok(vec![wire]), place));
                    tables.extend(
                        inner
                            .into_iter()
                            .map(|(own, wires, place)| (format!("{name}_{own}"), wires, place)),
                    );
                }
                Member::Node(index) => {
                    let State::Built(outputs) = &self.states[index] else { continue };
                    let declared = &self.pipeline.nodes[index];
                    let outputs =
                        if declared.operator.has_side_outputs { &outputs[..1] } else { outputs };
                    let place = &declared.keys.place;
                    tables.extend(outputs.iter().map(|&(output, _)| {
                        let origin = Origin::Node(index, Some(output.to_owned()));
                        let wire = Wire { origin, when: Vec::new(), place: place.clone() };
                        (
                            if outputs.len() == 1 { name.clone() } else { output.to_owned() },
                            Ok(vec![wire]),
                            place.clone(),
                        )
                    }));
                }
                Member::Broken => {}
            }
        }
        tables
    }
}

fn check_item_ids(items: &RecordBatch) -> Result<()> {
    let Some(ids) = items.column_by_name(ITEM_ID).filter(|ids| *ids.data_type() == DataType::Utf8)
    else {
        return Err(Error::new("`items` has no text column `item_id`")
            .hint("select it in the node that gives `items`"));
    };
    let mut seen = HashSet::with_capacity(ids.len());
    match (0..ids.len())
        .map(|row| text_at(ids, row))
        .find(|id| id.is_none_or(|id| !seen.insert(id)))
    {
        Some(Some(id)) => bail!("`items` has the id `{id}` twice"),
        Some(None) => bail!("`items` has a row with no `item_id`"),
        None => Ok(()),
    }
}
