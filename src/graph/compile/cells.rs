//! Building the nodes that run per cell.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use indexmap::IndexMap;
use itertools::Itertools;

use super::ports::Wired;
use super::{CellOutput, Compiler, Connection, Output};
use crate::graph::checked::{Built, Bypass, CellNode, Instance, NodeOutput, Work};
use crate::graph::engine_tables::key_schema;
use crate::graph::node::{PortView, handed_on};
use crate::graph::operator::{BuildForCells, Grain};
use crate::graph::params::Lookup;
use crate::graph::{ITEMS, MEMBERS, ROWS};
use crate::table::{column_names, union_schema};
use crate::{Error, Result};

impl Compiler<'_> {
    pub(super) fn build_cell_node(
        &mut self,
        index: usize,
        (grain, build): (Grain, BuildForCells),
        mut ports: IndexMap<String, Connection>,
        implied: &[String],
    ) -> Result<Vec<(&'static str, Output)>> {
        let declared = &self.pipeline.nodes[index];
        if declared.passes_others && (grain != Grain::Row || declared.when.is_none()) {
            let error =
                Error::new("`otherwise` needs a `when`, on a node that gives a row for a row");
            return Err(
                error.hint("stack this node and another, with opposite conditions, in `reads`")
            );
        }
        if declared.keeps && grain == Grain::FanOut {
            let error = Error::new("a node that fans out cannot be kept");
            return Err(error.hint("keep the node that gives its list"));
        }
        self.check_scope_in_loop(&declared.scope)?;
        if grain == Grain::Parent {
            let members = ports.swap_remove(ROWS).expect("a cell node has the port `rows`");
            ports.insert(ROWS.to_owned(), self.parents_of(&members, &declared.scope)?);
            ports.insert(MEMBERS.to_owned(), members);
        }
        ports.sort_by_key(|name, _| name != ROWS);

        let (mut views, mut wired) = (IndexMap::new(), Vec::new());
        for (name, connection) in &ports {
            let port = self.wire_port(name, connection, &declared.scope, declared.shared);
            let port = self.keep(port.map_err(|error| error.at(&connection.place)));
            views.insert(name.clone(), Wired::view(port.as_ref(), &connection.place));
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
            if wired.len() < views.len() {
                return built.and(Err(Error::already_reported()));
            }
            instances.push(self.instance(index, variant, built, &wired)?);
        }
        let declarations = || instances.iter().map(|instance| &instance.built.declarations);
        self.phases.extend(declarations().flat_map(|declared| declared.phases.iter().cloned()));

        let node = self.cell_nodes.len();
        let mut open = match grain {
            Grain::Cell => self.round_start().map(|start| start.open.clone()).unwrap_or_default(),
            _ => wired[0].open.clone(),
        };
        let before = open.clone();
        open.extend((grain == Grain::FanOut).then_some(node));
        let mut outputs = outputs_of(&instances)?;
        if declared.passes_others {
            let passed = handed_on(&wired[0].columns, wired[0].is_item(), &Schema::empty());
            outputs[0].columns = union_schema([passed, outputs[0].columns.clone()])?;
        }
        let tables =
            outputs.iter().enumerate().map(|(output, NodeOutput { name, columns, .. })| {
                let table = CellOutput {
                    node,
                    output,
                    columns: columns.clone(),
                    every_cell: declared.every_cell && output == 0,
                    open: if output == 0 { open.clone() } else { before.clone() },
                };
                (*name, Output::Cell(table))
            });
        let tables = tables.collect();
        let work = Work::Operator(grain, instances);
        self.cell_nodes.push(CellNode {
            outputs,
            ..self.cell_node(&declared.name, &declared.scope, &wired, work)
        });
        Ok(tables)
    }

    /// How a node can come by a column that it lacks, if its loop or an earlier node has one.
    pub(super) fn how_to_read(&self, column: &str) -> Option<String> {
        let has = |columns: &SchemaRef| columns.index_of(column).is_ok();
        let start = self.round_start();
        if start.is_some_and(|start| has(&start.columns)) {
            return Some("the loop's rows have it, and `reads = \"rows\"` reads those".to_owned());
        }
        let gives = |node: &&CellNode| node.outputs.iter().any(|output| has(&output.columns));
        let (at, giver) = self.cell_nodes.iter().find_position(gives)?;
        let reader =
            if start.is_some_and(|start| at < start.node) { "the loop" } else { "this node" };
        Some(format!("the node `{}` gives it, so name that in the `reads` of {reader}", giver.name))
    }

    fn build_operator(
        &self,
        index: usize,
        variant: usize,
        build: BuildForCells,
        views: &IndexMap<String, PortView>,
        implied: &[String],
    ) -> Result<Arc<Built>> {
        let node = self.node(index, variant)?.with_ports(views.clone(), &[]);
        let operator = node.built(build)?;
        let seen = node.into_seen();
        Self::check_ports(views, &seen, implied)?;
        Ok(Built { operator, declarations: seen.declarations, params: seen.params.used }.into())
    }

    /// The node for one variant, whose parameters its conditions can use.
    fn instance(
        &self,
        index: usize,
        variant: usize,
        built: Result<Arc<Built>>,
        wired: &[Wired<'_>],
    ) -> Result<Instance> {
        let declared = &self.pipeline.nodes[index];
        let items = &wired.iter().find(|port| port.name == ITEMS).expect("it is implied").columns;
        let mut params = Lookup::new(&self.run.variants[variant].params);
        let ports: Result<Vec<_>> =
            wired.iter().map(|port| self.port(port, items, &mut params)).collect();
        let when = declared.when.as_ref().filter(|_| declared.passes_others);
        let picks = when
            .map(|when| self.condition(when, &wired[0].columns, items, &mut params))
            .transpose();
        let errors = [built.as_ref().err(), ports.as_ref().err(), picks.as_ref().err()];
        Error::all(errors.into_iter().flatten().cloned())?;

        let (built, ports) = (built?, ports?);
        self.check_same_in(
            &declared.scope,
            &declared.name,
            &[&built.params[..], &params.used].concat(),
        )?;
        let given = built.operator.outputs().first().map(|(_, columns)| columns.clone());
        let bypass = picks?
            .zip(given)
            .map(|(picks, given)| Bypass { picks, from_item: wired[0].item_gives(&given, items) });
        let always = declared.always || built.declarations.despite_halts;
        Ok(Instance { built, ports, always, keeps: declared.keeps, bypass })
    }
}

/// Each output with the columns that any variant gives it.
fn outputs_of(instances: &[Instance]) -> Result<Vec<NodeOutput>> {
    let mut schemas = IndexMap::<_, Vec<SchemaRef>>::new();
    for (name, schema) in instances.iter().flat_map(|instance| instance.built.operator.outputs()) {
        check_own_columns(&schema)?;
        schemas.entry(name).or_default().push(schema);
    }
    let output =
        |(name, schemas)| Ok(NodeOutput { name, columns: union_schema(schemas)?, wanted: false });
    schemas.into_iter().map(output).collect()
}

pub(super) fn check_own_columns(columns: &SchemaRef) -> Result<()> {
    match column_names(columns).into_iter().find(|name| key_schema().index_of(name).is_ok()) {
        Some(key) => Err(Error::new(format!(
            "a node cannot give a column `{key}`: that is part of the cell's key"
        ))
        .hint("give the column another name")),
        None => Ok(()),
    }
}
