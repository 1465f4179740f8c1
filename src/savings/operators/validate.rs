//! The operator `validate`: every approach is judged as it stands.

use itertools::Itertools;
use rayon::prelude::*;

use super::{RuledCandidate, Validation};
use crate::graph::{CellOperator, ITEM_ID, Node, computed};
use crate::savings::{Approach, ApproachRow};
use crate::table::column;
use crate::{Error, Result};

const APPROACHES: &str = "approaches";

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
    computed(Validation::outputs(), move |cell| {
        let approaches = cell.rows::<ApproachRow>(APPROACHES)?.into_par_iter();
        let ruled = approaches.map(|row| rule_on(row, &validation)).collect::<Result<Vec<_>>>()?;
        validation.publish(cell, &ruled);
        Ok(())
    })
}

fn rule_on(row: ApproachRow, validation: &Validation) -> Result<RuledCandidate> {
    let approach = Approach::try_from(row)?;
    let (candidate, bundle_id) = (approach.candidate(), approach.bundle_id.as_deref());
    Ok(RuledCandidate {
        ruling: validation.validate(&candidate, bundle_id)?,
        candidate_id: approach.id.as_str().into(),
        bundle_id: bundle_id.map(Into::into),
        candidate,
    })
}
