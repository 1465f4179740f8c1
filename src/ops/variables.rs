//! What the templates of a row operator can use.

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use crate::Result;
use crate::graph::{Cell, ITEMS, Node, ROWS, RowView, Template, Variable};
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
    /// The columns that `view` knows: the row's, then the item's.
    schemas: [SchemaRef; 2],
}

impl Variables {
    pub fn new(node: &Node<'_>, given: Vec<&'static str>) -> Result<Self> {
        let schemas = [node.schema(ROWS)?, node.schema(ITEMS)?];
        let lists = further_ports(node).map(String::from).collect();
        Ok(Self { given, offered: node.offered(), lists, view: RowView::new(&schemas), schemas })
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
        self.schemas[0] == self.schemas[1] && self.others().next().is_none()
    }

    /// Leaves out the row's columns that these do not use, which then need never be built.
    pub fn only_for<'t>(self, templates: impl Iterator<Item = &'t Template>) -> Result<Self> {
        let names =
            templates.flat_map(Template::variables).filter(|name| !self.others().contains(name));
        let names = names.collect_vec();
        let is_used = |column: &usize| names.iter().any(|name| self.view.reads(name, *column));
        let used = (0..self.schemas[0].fields().len()).filter(is_used).collect_vec();
        let schemas = [self.schemas[0].project(&used)?.into(), self.schemas[1].clone()];
        Ok(Self { view: RowView::new(&schemas), schemas, ..self })
    }

    /// The values that a template needs for the cell's row.
    pub fn of<'t>(
        &self,
        cell: &Cell<'_>,
        template: &'t Template,
        given: &[(&str, Variable)],
    ) -> Result<Vec<(&'t str, Variable)>> {
        let row = cell.current().to_batch(&self.schemas[0])?;
        let value = |name: &'t str| {
            let fixed = given.iter().chain(&self.offered).find(|(known, _)| *known == name);
            let value = match fixed {
                Some((_, value)) => value.clone(),
                None if self.lists.iter().any(|port| port == name) => {
                    Variable::data(value_rows(cell.batch(name)))
                }
                None => self.view.variable(name, &[(&row, 0), (cell.item(), 0)])?,
            };
            Some((name, value))
        };
        Ok(template.variables().filter_map(value).collect())
    }

    /// A template's text for the cell's row.
    pub fn text(&self, cell: &Cell<'_>, template: &Template) -> Result<String> {
        template.render_text(&self.of(cell, template, &[])?)
    }
}
