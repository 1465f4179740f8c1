//! `count_tokens`: a table with the `o200k_base` count of one of its text columns.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use rayon::prelude::*;
use serde::Deserialize;

use crate::graph::{Node, Operator, ROWS, Tables};
use crate::table::{Column, column, field, without_columns};
use crate::{Result, Tokens, tokens};

pub const OPERATOR: Operator = Operator::table("count_tokens", run);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    column: String,
    output: Option<String>,
}

fn run(node: &Node<'_>) -> Result<Tables> {
    let config: Config = node.config()?;
    let name = config.output.unwrap_or_else(|| format!("{}_tokens", config.column));
    let rows = node.table(ROWS)?.load()?;
    let texts = column::<Option<String>>(&rows, &config.column)
        .map_err(|error| error.at(node.place_of("column")))?;
    let counts: Vec<_> = texts.par_iter().map(|text| text.as_deref().map(tokens::count)).collect();

    let rows = without_columns(&rows, |column| column.eq_ignore_ascii_case(&name));
    let added = field::<Tokens>(&name, &format!("The `o200k_base` count of `{}`.", config.column));
    let schema = Schema::new([&rows.schema().fields()[..], &[added.into()]].concat());
    let columns = [rows.columns(), &[Tokens::to_array(counts.iter().map(Option::as_ref))]].concat();
    Ok(vec![("rows", RecordBatch::try_new(schema.into(), columns)?)])
}
