//! Building the nodes that run per cell.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;

use super::{Compiler, Connection, Output};
use crate::graph::Condition;
use crate::graph::checked::{Built, CellNode, Feed, Instance, Port, SetupTable};
use crate::graph::engine_tables::key_schema;
use crate::graph::node::{Node, PortView};
use crate::graph::operator::CellOperator;
use crate::graph::params::Lookup;
use crate::graph::wiring::When;
use crate::graph::{ITEMS, hide_truth};
use crate::table::{Table, column_names, stack, union_schema};
use crate::{Error, Result};

type Build = fn(&Node<'_>) -> Result<Box<dyn CellOperator>>;

/// A port before any variant's conditions are put on it.
struct Wired<'c> {
    name: &'c str,
    feeds: Vec<(Feed, &'c [When])>,
    columns: SchemaRef,
}

impl Compiler<'_> {
    pub(super) fn build_cell_node(
        &mut self,
        index: usize,
        build: Build,
        ports: &IndexMap<String, Connection>,
        implied: &[String],
    ) -> Result<Vec<(&'static str, Output)>> {
        let declared = &self.pipeline.nodes[index];
        let items = self.items_table()?;
        let (mut views, mut wired) = (IndexMap::new(), Vec::new());
        for (name, connection) in ports {
            let port = self.wire_port(name, connection, items, declared.shared);
            let (port, table) =
                self.keep(port.map_err(|error| error.at(&connection.place))).unzip();
            let is_setup = port
                .iter()
                .flat_map(|port| &port.feeds)
                .all(|(feed, _)| !matches!(feed, Feed::Cell { .. }));
            views.insert(
                name.clone(),
                PortView { table, is_setup, place: connection.place.clone() },
            );
            wired.extend(port);
        }

        let mut instances: Vec<Instance> = Vec::new();
        for variant in 0..self.run.variants.len() {
            let same = |(earlier, instance): &(usize, &Instance)| {
                self.differing(&instance.built.params, *earlier, variant).is_none()
            };
            let built = match instances.iter().enumerate().find(same) {
                Some((_, instance)) => Ok(instance.built.clone()),
                None => self.build_operator(index, variant, build, &views, implied),
            };
            match (built, self.ports_for(index, variant, &wired)) {
                (Ok(built), Ok(ports)) if wired.len() == views.len() => {
                    instances.push(Instance { built, ports })
                }
                (built, ports) => {
                    Error::all(built.err().into_iter().chain(ports.err()))?;
                    return Err(Error::already_reported());
                }
            }
        }
        self.phases.extend(
            instances
                .iter()
                .flat_map(|instance| instance.built.declarations.phases.iter().cloned()),
        );

        let feeds = wired.iter().flat_map(|port| &port.feeds);
        let parents: Vec<_> = feeds
            .filter_map(
                |(feed, _)| if let Feed::Cell { node, .. } = feed { Some(*node) } else { None },
            )
            .collect();
        let wave =
            parents.iter().map(|&parent| self.cell_nodes[parent].wave + 1).max().unwrap_or(0);
        let (outputs, node) = (outputs_of(&instances)?, self.cell_nodes.len());
        let tables = outputs.iter().enumerate().map(|(output, (name, schema))| {
            (
                *name,
                Output::Cell {
                    node,
                    output,
                    schema: schema.clone(),
                    every_cell: declared.every_cell && output == 0,
                },
            )
        });
        let tables = tables.collect();
        let (name, shared, always) = (declared.name.clone(), declared.shared, declared.always);
        self.cell_nodes.push(CellNode { name, shared, always, parents, wave, outputs, instances });
        Ok(tables)
    }

    fn build_operator(
        &self,
        index: usize,
        variant: usize,
        build: Build,
        views: &IndexMap<String, PortView>,
        implied: &[String],
    ) -> Result<Arc<Built>> {
        let node = self.node(index, variant)?.with_ports(views.clone(), &[]);
        let operator = build(&node)?;
        let seen = node.into_seen();
        Self::check_ports(views, &seen, implied)?;
        if self.pipeline.nodes[index].shared {
            self.check_same_for_all(index, &seen.params.used)?;
        }
        Ok(Built { operator, declarations: seen.declarations, params: seen.params.used }.into())
    }

    /// Finds where a cell gets each of a port's tables, and gives what the operator sees of them now.
    fn wire_port<'c>(
        &mut self,
        name: &'c str,
        connection: &'c Connection,
        items: Option<(usize, usize)>,
        shared: bool,
    ) -> Result<(Wired<'c>, Table)> {
        let (mut feeds, mut batches) = (Vec::new(), Vec::new());
        for (output, when) in connection.tables.as_ref().ok_or_else(Error::already_reported)? {
            let (feed, batch) = match output {
                Output::Setup(batch, id) => {
                    let batch = hide_truth(batch, self.run);
                    if Some(*id) == items {
                        (Feed::Item, batch)
                    } else {
                        self.setup_tables.push(SetupTable::new(batch.clone()));
                        (Feed::Setup(self.setup_tables.len() - 1), batch)
                    }
                }
                &Output::Cell { node, .. } if shared && !self.cell_nodes[node].shared => {
                    let parent = &self.cell_nodes[node].name;
                    let error = Error::new(format!(
                        "a shared node cannot read `{parent}`, which runs per variant"
                    ));
                    return Err(error.hint("share both nodes, or neither"));
                }
                &Output::Cell { node, output, ref schema, .. } => {
                    (Feed::Cell { node, output }, RecordBatch::new_empty(schema.clone()))
                }
                Output::Summary { .. } | Output::Engine(_) => {
                    let error = Error::new(
                        "a node that runs per cell cannot read a table that is made after all cells",
                    );
                    return Err(error.hint(
                        "SQL over a cell node's table runs last; pick a cell's rows with `when`",
                    ));
                }
            };
            feeds.push((feed, when.as_slice()));
            batches.push(batch);
        }
        let schema = union_schema(batches.iter().map(RecordBatch::schema))?;
        let table = stack(batches, &schema)?.into();
        Ok((Wired { name, feeds, columns: schema }, table))
    }

    /// The ports with their conditions, which can depend on a variant's parameters.
    fn ports_for(&self, index: usize, variant: usize, wired: &[Wired<'_>]) -> Result<Vec<Port>> {
        let items =
            wired.iter().find(|port| port.name == ITEMS).ok_or_else(Error::already_reported)?;
        let mut params = Lookup::new(&self.run.variants[variant].params);
        let mut ports = Vec::new();
        for Wired { name, feeds, columns } in wired {
            let schemas = [columns.clone(), items.columns.clone()];
            let mut condition = |when: &When| {
                Condition::compile(&when.text, &schemas, |name| params.param(&when.bindings, name))
            };
            let feeds = feeds.iter().map(|(feed, when)| {
                Ok((*feed, when.iter().map(&mut condition).collect::<Result<_>>()?))
            });
            ports.push(Port {
                name: (*name).to_owned(),
                feeds: feeds.collect::<Result<_>>()?,
                columns: columns.clone(),
            });
        }
        if self.pipeline.nodes[index].shared {
            self.check_same_for_all(index, &params.used)?;
        }
        Ok(ports)
    }
}

/// Each output with the columns that any variant gives it.
fn outputs_of(instances: &[Instance]) -> Result<Vec<(&'static str, SchemaRef)>> {
    let mut schemas = IndexMap::<_, Vec<_>>::new();
    for (name, schema) in instances.iter().flat_map(|instance| instance.built.operator.outputs()) {
        if let Some(key) =
            column_names(&schema).into_iter().find(|name| key_schema().index_of(name).is_ok())
        {
            let error = Error::new(format!(
                "a node cannot give a column `{key}`: that is part of the cell's key"
            ));
            return Err(error.hint("give the column another name"));
        }
        schemas.entry(name).or_default().push(schema);
    }
    schemas.into_iter().map(|(name, schemas)| Ok((name, union_schema(schemas)?))).collect()
}
