//! What the templates of a row operator can use.

use itertools::Itertools;

use crate::Result;
use crate::graph::{Cell, ITEMS, Node, ROWS, RowAt, RowView, Template, Variable};
use crate::table::value_rows;

/// A node's ports besides its rows and its item.
pub(super) fn further_ports<'n>(node: &'n Node<'_>) -> impl Iterator<Item = &'n str> {
    node.ports().filter(|port| ![ROWS, ITEMS].contains(port) && node.has(port))
}

/// In the order in which a name is looked up: what rules give and offer, each further port as a list
/// of rows, the row's columns, and the item's.
pub(super) struct Variables {
    given: Vec<&'static str>,
    offered: Vec<(&'static str, Variable)>,
    lists: Vec<String>,
    pub view: RowView,
    is_row_the_item: bool,
}

impl Variables {
    pub fn new(node: &Node<'_>, given: Vec<&'static str>) -> Result<Self> {
        let schemas = [node.schema(ROWS)?, node.schema(ITEMS)?];
        let lists = further_ports(node).map(String::from).collect();
        let (view, is_row_the_item) = (RowView::new(&schemas), schemas[0] == schemas[1]);
        Ok(Self { given, offered: node.offered(), lists, view, is_row_the_item })
    }

    fn others(&self) -> impl Iterator<Item = &str> {
        let offered = self.offered.iter().map(|(name, _)| *name);
        self.given.iter().copied().chain(offered).chain(self.lists.iter().map(String::as_str))
    }

    pub fn names(&self) -> Vec<&str> {
        self.others().chain(self.view.names()).unique().collect()
    }

    /// Whether the item's columns are all there is.
    pub fn are_the_items(&self) -> bool {
        self.is_row_the_item && self.others().next().is_none()
    }

    /// The values that a template needs for the cell's row.
    pub fn of<'t>(
        &self,
        cell: &Cell<'_>,
        template: &'t Template,
        given: &[(&str, Variable)],
    ) -> Vec<(&'t str, Variable)> {
        let at = RowAt::only(cell.current(), cell.item());
        let value = |name: &'t str| {
            let fixed = given.iter().chain(&self.offered).find(|(known, _)| *known == name);
            let value = match fixed {
                Some((_, value)) => value.clone(),
                None if self.lists.iter().any(|port| port == name) => {
                    Variable::data(value_rows(cell.batch(name)))
                }
                None => self.view.variable(name, at)?,
            };
            Some((name, value))
        };
        template.variables().filter_map(value).collect()
    }

    /// A template's text for the cell's row.
    pub fn text(&self, cell: &Cell<'_>, template: &Template) -> Result<String> {
        template.render_text(&self.of(cell, template, &[]))
    }
}
