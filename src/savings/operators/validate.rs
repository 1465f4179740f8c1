//! The operator `validate`: every approach is judged as it stands.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Judged, Validation};
use crate::graph::{Cell, CellOperator, ITEM_ID, Node};
use crate::savings::{Approach, ApproachRow};
use crate::table::column;
use crate::{Error, Halt, Result};

const APPROACHES: &str = "approaches";

struct Validate(Validation);

/// Reads the setup table on the port `approaches`, besides what a [`Validation`] reads.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let settings = node.config()?;
    node.expect::<ApproachRow>(APPROACHES)?;
    let approaches = node.setup(APPROACHES)?;
    let validation = Validation::build(node, settings, approaches.num_rows())?;

    let with_approaches: Vec<String> = column(&approaches, ITEM_ID)?;
    let mandates: Vec<String> = column(&node.setup("mandates")?, ITEM_ID)?;
    Error::all(mandates.iter().filter(|id| !with_approaches.contains(id)).map(|id| {
        let hint = "add approaches with `codes` and a `claimed_saving`, \
            or let `svep run savings` look for some";
        Error::new(format!("the mandate `{id}` has no approaches to validate")).hint(hint)
    }))?;

    let bands: Vec<Option<String>> = column(&approaches, "assumptions")?;
    if let certain @ 1.. = bands.iter().filter(|bands| bands.is_none()).count() {
        node.run.notice(format!(
            "the simulation is degenerate (P10 = P50 = P90) for the approaches with no \
             price bands: {certain} of {}",
            bands.len()
        ));
    }
    let methods: Vec<Option<String>> = column(&approaches, "method")?;
    let is_uncapped = |name: &&String| validation.rules().method_cap(name).is_none();
    let uncapped = methods.iter().flatten().unique().filter(is_uncapped);
    if let uncapped @ [_, ..] = &uncapped.take(10).collect_vec()[..] {
        node.run.notice(format!("`method_caps` has no cap for `{}`", uncapped.iter().join("`, `")));
    }
    Ok(Box::new(Validate(validation)))
}

impl Validate {
    fn judge(&self, row: ApproachRow) -> Result<Judged> {
        let approach = Approach::try_from(row)?;
        let (candidate, bundle_id) = (approach.candidate(), approach.bundle_id.as_deref());
        Ok(Judged {
            ruling: self.0.validate(&candidate, bundle_id)?,
            candidate_id: approach.id.as_str().into(),
            bundle_id: bundle_id.map(Into::into),
            candidate,
        })
    }
}

impl CellOperator for Validate {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        Validation::outputs()
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let approaches = cell.rows::<ApproachRow>(APPROACHES)?.into_par_iter();
            let judged = approaches.map(|row| self.judge(row)).collect::<Result<Vec<_>>>()?;
            self.0.publish(cell, &judged);
            Ok(())
        }
        .boxed()
    }
}
