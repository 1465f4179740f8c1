//! `estimate.reading`: notes on a draft which files its specifier read, for the assessor to start from.

use itertools::Itertools;

use super::NoKeys;
use crate::Result;
use crate::estimate::agents::{OPENED, Opened};
use crate::graph::{CellOperator, Node, ROWS, computed};
use crate::table::{Row, row};

row! {
    struct Reading {
        /// The files that the specifier read, a line each.
        read: Option<String>,
    }
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Opened>(OPENED)?;
    computed([(ROWS, node.beside(&Reading::schema())?)], |cell| {
        let opened = cell.rows::<Opened>(OPENED)?;
        let read = opened.iter().map(|it| format!("- {}", it.path)).unique().join("\n");
        cell.push_beside(ROWS, vec![Reading { read: Some(read).filter(|read| !read.is_empty()) }]);
        Ok(())
    })
}
