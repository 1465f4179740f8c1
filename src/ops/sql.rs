//! `sql`: a query over the run's tables.

use itertools::Itertools;
use serde::Deserialize;

use crate::Result;
use crate::graph::{Node, Operator, Tables};
use crate::table::sql;

pub const OPERATOR: Operator = Operator::table("sql", run).reading(tables_named);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    query: String,
}

fn tables_named(node: &Node<'_>) -> Result<Vec<String>> {
    sql::tables_named(&node.config::<Config>()?.query)
        .map_err(|error| error.at(node.place_of("query")))
}

fn run(node: &Node<'_>) -> Result<Tables> {
    let tables: Vec<_> = tables_named(node)?
        .into_iter()
        .map(|name| node.table(&name).map(|table| (name, table)))
        .try_collect()?;
    let rows = sql::query(&node.config::<Config>()?.query, &tables)
        .map_err(|error| error.at(node.place_of("query")))?;
    Ok(vec![("rows", rows)])
}
