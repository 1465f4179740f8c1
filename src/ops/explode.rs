//! `explode`: a row for each member of a list.

use arrow::datatypes::Schema;
use serde::Deserialize;

use crate::Result;
use crate::graph::{
    CellOperator, Grain, ITEMS, ListColumn, Node, Operator, Placed, ROWS, computed,
};

pub const OPERATOR: Operator =
    Operator::of_grain("explode", Grain::FanOut, build).with_side_outputs();

/// The rows that it was given, which `collect` goes back to.
const PARENTS: &str = "parents";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    column: String,
    r#as: Option<String>,
    max: Option<usize>,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let Config { column, r#as, max } = node.config()?;
    let column = Placed { value: column, place: node.place_of("column").clone() };
    let list =
        ListColumn::new(node, &[node.schema(ROWS)?, node.schema(ITEMS)?], &column, r#as, max)?;
    let outputs = [(ROWS, node.beside(&list.columns)?), (PARENTS, node.beside(&Schema::empty())?)];
    computed(outputs, move |cell| cell.push_members(ROWS, &list).map(|()| cell.pass_on(PARENTS)))
}
