//! `read_table`: a user's file as a table.

use serde::Deserialize;

use crate::graph::{Node, Operator, Tables};
use crate::table::read::{self, ItemKind};
use crate::{Error, Result};

pub const OPERATOR: Operator = Operator::table("read_table", run);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    input: String,
    /// Whether the rows are tickets, which must have a title or a text.
    #[serde(default)]
    tickets: bool,
    /// Whether the rows are items. Others get no `item_id`, so every cell sees all of them.
    items: Option<bool>,
}

fn run(node: &Node<'_>) -> Result<Tables> {
    let Config { input, tickets, items } = node.config()?;
    let [path] = node.input(&input).map_err(|error| error.at(node.place_of("input")))? else {
        return Err(Error::new(format!(
            "`read_table` reads one file, so the input `{input}` must be given once"
        )));
    };
    let kind = if tickets { ItemKind::Tickets } else { ItemKind::Rows };
    let other_columns = read::Columns::default();
    let is_items = items.unwrap_or(true);
    let columns = if is_items { node.run.columns_for(read::ITEM_ROLES) } else { &other_columns };
    let table = read::items(path, kind, columns)
        .map_err(|error| error.at(format_args!("input `{input}`")))?;
    table.notices.into_iter().for_each(|notice| node.run.notice(notice));
    let keep_out = |name: &str| !is_items && name == crate::graph::ITEM_ID;
    Ok(vec![("rows", crate::table::without_columns(&table.batch, keep_out))])
}
