//! `estimate.price`: a ticket's state, and its price once nothing stands in the way.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::{DOCUMENTS, ESTIMATES, NoKeys};
use crate::estimate::tables::{Document, Estimate, Price, PriceState};
use crate::graph::{Cell, CellOperator, Node, ROWS};
use crate::table::Row;
use crate::{Error, Halt, Result};

const PRICES: &str = "prices";

struct Pricer;

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Price>(ROWS)?;
    node.expect::<Estimate>(ESTIMATES)?;
    node.expect::<Document>(DOCUMENTS)?;
    if node.run.variants.len() > 1 || node.run.repeats > 1 {
        return Err(Error::new("a ticket has one price, so this takes one variant and no repeats")
            .hint("`svep run estimate` compares variants"));
    }
    Ok(Box::new(Pricer))
}

impl CellOperator for Pricer {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(PRICES, Price::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let Some(approval) = cell.rows::<Price>(ROWS)?.pop() else { return Ok(()) };
            // Every pass derives the estimate from the current spec, analysis and scale, so none is stale.
            let whole = cell.rows::<Estimate>(ESTIMATES)?.into_iter().next();
            let price = match whole
                .filter(|whole| whole.score.is_some() && cell.halted_upstream().is_none())
            {
                Some(Estimate { class, score, customer_text, .. }) => {
                    Price { state: PriceState::Priced, class, score, customer_text, ..approval }
                }
                None if cell.batch(DOCUMENTS).num_rows() > 0 => {
                    Price { state: PriceState::Assessed, ..approval }
                }
                None => approval,
            };
            cell.push(PRICES, [price]);
            Ok(())
        }
        .boxed()
    }
}
