//! The operator `validate`: every approach is judged as it stands.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::{RuledCandidate, Site, Validation};
use crate::graph::{Cell, CellOperator, Decided, ITEM_ID, Node, Question, computed, question_id};
use crate::savings::binding::Binding;
use crate::savings::verdicts::{About, KIND, Verdict, verdict_key};
use crate::savings::{Amount, Approach, ApproachRow, ClaimGate, Validity};
use crate::table::{Row, column};
use crate::{Error, Result};

const APPROACHES: &str = "approaches";

/// Reads the setup table on the port `approaches`, besides what a [`Validation`] reads.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let (rules, keep_draws) = (node.key("rules")?, node.key("keep_draws")?);
    // The input that may name a verdict store. With one, or with an inbox, verdicts are asked for.
    let store: Option<String> = node.key("store")?;
    let has_store = store.map_or(Ok(&[][..]), |input| node.input(&input))?.len() == 1;
    let asks = has_store || node.run.inbox.is_some();
    node.expect::<ApproachRow>(APPROACHES)?;
    let approaches = node.setup(APPROACHES)?;
    let validation = Validation::build(node, rules, keep_draws, approaches.num_rows())?;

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
    let is_uncapped = |name: &&String| validation.validator.rules().method_cap(name).is_none();
    let uncapped = methods.iter().flatten().unique().filter(is_uncapped);
    if let uncapped @ [_, ..] = &uncapped.take(10).collect_vec()[..] {
        node.run.notice(format!("`method_caps` has no cap for `{}`", uncapped.iter().join("`, `")));
    }
    let outputs = Validation::outputs().into_iter().chain([("verdicts", Verdict::schema())]);
    computed(outputs, move |cell| {
        let (approaches, sites) =
            (cell.rows::<ApproachRow>(APPROACHES)?, validation.sites_in(cell));
        if asks && sites.iter().any(|site| site.name.is_none()) {
            cell.run().notice(format!(
                "the mandate `{}` has no `project_id`, so its verdicts hold only while the price \
                 schedule stays the same",
                cell.key().item_id
            ));
        }
        let ruled = approaches.into_par_iter().map(|row| rule_on(row, &validation, &sites));
        let (mut ruled, mut verdicts) = (ruled.collect::<Result<Vec<_>>>()?, Vec::new());
        for ruled in &mut ruled {
            let is_open = asks && ruled.row.outcome != Validity::Rejected;
            let given = is_open.then(|| ask_expert(cell, ruled)).flatten();
            ruled.decide(given.as_ref());
            verdicts.extend(given);
        }
        cell.push("verdicts", verdicts);
        validation.publish(cell, ruled);
        Ok(())
    })
}

fn rule_on(
    row: ApproachRow,
    validation: &Validation,
    sites: &[Arc<Site>],
) -> Result<RuledCandidate> {
    let approach = Approach::try_from(row)?;
    let site = &sites[validation.position(approach.bundle_id.as_deref())?];
    let mut candidate = approach.candidate();
    if approach.claimed_saving.is_none() {
        let computed = validation.validator.computed_saving(&candidate, &site.ground);
        candidate.claimed_saving = computed.map_or(f64::NAN, Amount::to_f64);
    }
    let mut ruling = validation.validate(&candidate, &site.ground);
    // Where prices are likely to fall, the claim that svep makes for it falls with them.
    if let (None, Some(ClaimGate::P90), Some(p90)) =
        (approach.claimed_saving, ruling.gate, ruling.limit)
        && p90 > Amount::ZERO
    {
        candidate.claimed_saving = p90.to_f64();
        ruling = validation.validate(&candidate, &site.ground);
    }
    let mut ruled = RuledCandidate::new(&approach.id, site.clone(), candidate, ruling);
    let (path, passage) = (approach.requirement.as_deref(), approach.passage.as_deref());
    if path.or(passage).is_some() {
        let no_bundle = "its passage cannot be checked without `--bundle`".to_owned();
        let bundle = site.documents.as_ref().ok_or(no_bundle);
        match bundle.and_then(|bundle| Binding::check(bundle, path, passage, |_| true)) {
            Ok(it) => {
                (ruled.row.document, ruled.row.passage) = (Some(it.document), Some(it.passage))
            }
            Err(fault) => ruled.row.reject(ClaimGate::Requirement, fault),
        }
    }
    ruled.row.rationale = approach.description;
    validation.standing.recall(&mut ruled);
    Ok(ruled)
}

/// The run does not wait for the answer, and takes it whenever it comes.
fn ask_expert(cell: &Cell<'_>, ruled: &RuledCandidate) -> Option<Verdict> {
    let subject = &format!("{}/{}", ruled.row.candidate_id, verdict_key(&ruled.candidate));
    let text = &(ruled.facts(&ruled.candidate.measure)
        + "\nGive your verdict with its rationale, or pass to give none.");
    let choices = &["approve TEXT", "reject TEXT", "pass"];
    let question = Question { kind: KIND, subject, text, choices, default: None };
    let answer = cell.ask_about(&question, Some(&About::of(ruled).to_json()))?;
    Verdict::given(cell, ruled, Decided::new(question_id(cell.key(), KIND, subject), Some(answer)))
}
