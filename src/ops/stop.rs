//! `stop`: ends the rows for which a condition holds, and lets the others pass.

use arrow::datatypes::Schema;
use serde::Deserialize;

use super::variables::Variables;
use crate::graph::{CellOperator, Certainty, ITEMS, Node, Operator, Placed, ROWS, computed};
use crate::{Halt, Result};

pub const OPERATOR: Operator = Operator::row("stop", build);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    r#if: String,
    #[serde(rename = "reason")]
    _reason: String,
    #[serde(default)]
    status: Ending,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    #[default]
    Stopped,
    Failed,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let Config { r#if, status, .. } = node.config()?;
    let condition = Placed { value: r#if, place: node.place_of("if").clone() };
    let condition = node.formula(&condition, &[node.schema(ROWS)?, node.schema(ITEMS)?])?;
    let variables = Variables::new(node, Vec::new())?;
    let reason = node.template("reason", &variables.names())?;
    computed([(ROWS, node.beside(&Schema::empty())?)], move |cell| {
        let holds = || condition.holds(cell.current(), cell.item());
        let stops = match cell.certainty() {
            Certainty::Known => holds()?,
            Certainty::Likely => holds().unwrap_or(false),
            Certainty::Highest => false,
        };
        match status {
            Ending::Stopped if stops => return Err(Halt::stopped(variables.text(cell, &reason)?)),
            Ending::Failed if stops => return Err(Halt::failed(variables.text(cell, &reason)?)),
            _ => cell.pass_on(ROWS),
        }
        Ok(())
    })
}
