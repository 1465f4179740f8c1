//! `collect`: from the members of a list back to the row that they came from.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::Value;
use serde::Deserialize;

use super::derive::expression;
use crate::graph::{
    Cell, CellOperator, Formula, Grain, ITEMS, MEMBERS, Node, Operator, ROWS, ValueType, computed,
};
use crate::table::{SCHEMA, with_metadata};
use crate::{Error, Result};

pub const OPERATOR: Operator = Operator::of_grain("collect", Grain::Parent, build);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    columns: IndexMap<String, serde_json::Value>,
    /// Whether a row is given though some of its members have halted.
    #[serde(default)]
    partial: bool,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let Config { columns, partial } = node.config()?;
    if columns.is_empty() {
        return Err(
            Error::new("`columns` is empty").hint(r#"write columns = { notes = "answer" }"#)
        );
    }
    if partial {
        node.despite_halts();
    }
    let schemas = [node.schema(MEMBERS)?, node.schema(ITEMS)?];
    let formulas =
        columns.values().map(|written| node.formula(&expression(node, written), &schemas));
    let (formulas, errors): (Vec<_>, Vec<_>) = formulas.partition_result();
    Error::all(errors)?;
    let list = |(name, formula): (&String, &Formula)| {
        let expression = formula.expression();
        let field =
            ValueType::List.field(name, &format!("Each member's `{}`.", expression.source()));
        let stated = serde_json::json!({"type": "array", "items": {"type": expression.value_type().json_name()}});
        with_metadata(field, SCHEMA, stated.to_string())
    };
    let lists = SchemaRef::from(Schema::new(columns.keys().zip(&formulas).map(list).collect_vec()));
    computed([(ROWS, node.beside(&lists)?)], move |cell| {
        // A list that lacks members which are still to come would have what follows paid for twice.
        if cell.halted_upstream().is_none_or(|halt| halt.status().is_finished()) {
            cell.push_beside(ROWS, collected(cell, &formulas, &lists)?);
            cell.leave_out_halted_members();
        }
        Ok(())
    })
}

fn collected(cell: &Cell<'_>, formulas: &[Formula], columns: &SchemaRef) -> Result<RecordBatch> {
    let list = |formula: &Formula| {
        let values =
            cell.pieces(MEMBERS).iter().flat_map(|rows| formula.values(rows, Some(cell.item())));
        let values = values.map(|value| match value {
            Err(_) if cell.is_guessed() => Ok(Value::from(())),
            value => value,
        });
        ValueType::List.array(&[values.collect::<Result<Vec<_>>>()?.into()])
    };
    Ok(RecordBatch::try_new(columns.clone(), formulas.iter().map(list).collect::<Result<_>>()?)?)
}
