//! `derive`: columns that are computed from a row's others.

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::{Schema, SchemaRef};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::variables::further_ports;
use crate::graph::{
    Cell, CellOperator, Formula, ITEMS, Node, Operator, Placed, ROWS, Tables, ValueType, computed,
    hide_truth,
};
use crate::table::{Rows, assemble, text_array, text_of, value_rows, with_columns};
use crate::{Error, Result};

pub const OPERATOR: Operator = Operator::row_or_table("derive", build, run);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    columns: IndexMap<String, Value>,
}

/// The expression that a value under `columns` stands for. A number or a flag is itself.
pub(super) fn expression(node: &Node<'_>, written: &Value) -> Placed<String> {
    Placed { value: text_of(written), place: node.place_of("columns").clone() }
}

/// Each new column, as a table of its own, with what gives its value.
/// `schemas` are those of the rows and of any table beside them. A formula sees the ones before it.
fn formulas(
    node: &Node<'_>,
    config: Config,
    mut schemas: Vec<SchemaRef>,
) -> Result<Vec<(SchemaRef, Formula)>> {
    if config.columns.is_empty() {
        return Err(
            Error::new("`columns` is empty").hint(r#"write columns = { days = "hours / 8" }"#)
        );
    }
    let compile = |(name, written): (String, Value)| {
        let formula = node.formula(&expression(node, &written), &schemas)?;
        let column = SchemaRef::from(Schema::new(vec![formula.field(&name)]));
        schemas[0] = with_columns(&schemas[0], &column);
        Ok((column, formula))
    };
    config.columns.into_iter().map(compile).collect()
}

fn run(node: &Node<'_>) -> Result<Tables> {
    let config = node.config()?;
    let table = node.table(ROWS)?.load()?;
    let visible = hide_truth(&table, node.run);
    let (mut columns, mut added) = (table.schema(), Vec::new());
    let formulas = formulas(node, config, vec![visible.schema()])?;
    let mut rows = Rows::from(visible);
    for (column, formula) in formulas {
        let batch = RecordBatch::try_new(column.clone(), vec![formula.array(&rows, None)?])?;
        (columns, rows) = (with_columns(&columns, &column), rows.beside(batch.clone()));
        added.push(batch);
    }
    let column =
        |name: &str| added.iter().chain([&table]).find_map(|it| it.column_by_name(name)).cloned();
    Ok(vec![(ROWS, assemble(&columns, table.num_rows(), column)?)])
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config = node.config()?;
    let list = |port: &str| ValueType::List.field(port, "The rows on this port.");
    let lists = SchemaRef::from(Schema::new(Vec::from_iter(further_ports(node).map(list))));
    let schemas = vec![with_columns(&*node.schema(ROWS)?, &lists), node.schema(ITEMS)?];
    let formulas = formulas(node, config, schemas)?;
    let used = formulas.iter().flat_map(|(_, it)| it.expression().variables()).collect_vec();
    if let Some(port) = further_ports(node).find(|port| !used.contains(port)) {
        return Err(Error::new(format!("none of the `columns` uses the port `{port}`")));
    }
    let added = formulas
        .iter()
        .fold(Schema::empty().into(), |all: SchemaRef, (column, _)| with_columns(&all, column));
    computed([(ROWS, node.beside(&added)?)], move |cell| {
        let (given, mut added) = (with_lists(cell, &lists)?, Rows::blank());
        for (column, formula) in &formulas {
            let row = given.clone().beside(added.clone());
            let value = match formula.array(&row, Some(cell.item())) {
                Err(_) if cell.is_guessed() => new_null_array(column.field(0).data_type(), 1),
                value => value?,
            };
            added = added
                .beside(RecordBatch::try_new(column.clone(), vec![value]).map_err(Error::from)?);
        }
        cell.push_beside(ROWS, added);
        Ok(())
    })
}

/// The cell's row, with the rows on each of these ports as a list.
fn with_lists(cell: &Cell<'_>, ports: &SchemaRef) -> Result<Rows> {
    if ports.fields().is_empty() {
        return Ok(cell.current().clone());
    }
    let list = |port: &str| {
        let json = serde_json::to_string(&value_rows(cell.batch(port))).ok();
        Some(text_array(std::iter::once(json.as_deref())))
    };
    Ok(cell.current().clone().beside(assemble(ports, 1, list)?))
}
