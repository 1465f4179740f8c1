//! A candidate as a reviewer or an expert is shown it.

use itertools::Itertools;

use super::generate::Ruled;
use super::library::PricedBundle;
use super::wording::sum;
use crate::savings::{Approach, Assessment};

pub fn describe(
    bundle: &PricedBundle,
    approach: &Approach,
    Ruled { proposal, ruling, .. }: &Ruled,
) -> String {
    let mut facts = vec![
        ("Project", bundle.documents.mount().project_name.clone()),
        ("Approach", format!("{}: {}", approach.id, approach.label)),
        ("Measure", proposal.measure.clone()),
        ("Why", proposal.rationale.clone()),
    ];
    match &ruling.assessment {
        Some(assessment) => facts.extend(figures(bundle, assessment)),
        None => facts.push(("Lines", proposal.lines.iter().map(|line| &line.code).join(", "))),
    }
    facts.push(("Claim", format!("{}, {}", sum(proposal.claimed_saving), ruling.outcome)));
    facts.extend(ruling.reason.clone().map(|reason| ("Note", reason)));
    // A model's text could otherwise move the cursor, or pass for another line of the question.
    let one_line = |text: &str| text.replace(char::is_control, " ");
    let stated = facts.iter().filter(|(_, text)| !text.is_empty());
    stated.map(|(name, text)| format!("{name:<9} {}\n", one_line(text))).collect()
}

fn figures(bundle: &PricedBundle, assessment: &Assessment) -> Vec<(&'static str, String)> {
    let lines = assessment.lines.iter().map(|line| {
        let about = bundle.prices.get(&line.code).map_or("", |price| &price.description);
        let figures = line.figures;
        let [price, total] = [figures.unit_price, figures.total].map(sum);
        ("Line", format!("{} {about}: {} x {price} = {total}", line.code, figures.quantity))
    });
    let [p10, p50, p90] = assessment.forecast.percentiles.map(|percentile| sum(percentile.value));
    let feasible = match assessment.forecast.degenerate {
        true => format!("{p50} (no price is uncertain)"),
        false => format!("P10 {p10}, P50 {p50}, P90 {p90}"),
    };
    lines.chain([("Feasible", feasible), ("Limit", sum(assessment.max_claim))]).collect()
}
