//! The tables of the candidates that have a ruling.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::RuledCandidate;
use crate::savings::verdicts::Decision;
use crate::savings::{Amount, Bar, Basis, ClaimGate, Distribution, Validity};
use crate::table::{Row, row, text_array};

row! {
    /// A proposed saving, and the validator's ruling on it.
    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    pub struct CandidateRow {
        /// The candidate: in `validate`, the approach's id.
        pub candidate_id: Arc<str>,
        /// The bundle that it is for.
        pub bundle_id: Option<Arc<str>>,
        /// Its measure.
        pub label: String,
        /// The method that it names.
        pub method: Option<String>,
        /// The codes of its affected lines.
        pub codes: String,
        /// `validated`, `rejected`, or `unanchored` where there is no baseline to validate it on.
        pub outcome: Validity,
        /// The first gate that it failed.
        pub gate: Option<ClaimGate>,
        /// Why it is not validated, and what would help.
        pub reason: Option<String>,
        /// The saving that it claims.
        pub claimed_saving: Option<f64>,
        /// `computed` if it gives its lines' figures after the measure, or `cap` if only the cap holds it.
        pub basis: Option<Basis>,
        /// What those figures save, less the new costs.
        pub computed_saving: Option<Amount>,
        /// What it adds to `joint_total`; null unless it is validated.
        pub counted_saving: Option<Amount>,
        /// What the measure costs that no line has, as a JSON list.
        pub new_costs: Option<String>,
        /// The limit that the claim broke, else the lowest. Null if it did not come as far as the limits.
        pub limit: Option<Amount>,
        /// The highest claim that passes all the limits.
        pub max_claim: Option<Amount>,
        /// What the lines that it makes cheaper cost.
        pub affected_cost: Option<Amount>,
        /// The most that the cap allows at nominal prices.
        pub nominal_saving: Option<Amount>,
        /// The 10th percentile of the computed saving, or else of what the cap allows.
        pub p10: Option<Amount>,
        /// Its median.
        pub p50: Option<Amount>,
        /// Its 90th percentile.
        pub p90: Option<Amount>,
        /// The standard error of `p10`: how much it would vary from seed to seed.
        pub p10_se: Option<f64>,
        /// The standard error of `p50`.
        pub p50_se: Option<f64>,
        /// The standard error of `p90`.
        pub p90_se: Option<f64>,
        /// The share of draws that reach the claim. With the basis `cap` it says nothing of the measure.
        pub chance: Option<f64>,
        /// True if no price has a band, so that every draw is the nominal saving.
        pub degenerate: Option<bool>,
        /// How many draws the percentiles rest on.
        pub draws: Option<usize>,
        /// How many of them `samples` has.
        pub draws_kept: Option<usize>,
        /// The case for it, in words.
        pub rationale: Option<String>,
        /// The document that binds it, if its passage was found there.
        pub document: Option<String>,
        /// That passage.
        pub passage: Option<String>,
        /// `approved` or `rejected`, if an expert has said.
        pub verdict: Option<Decision>,
        /// That verdict, with who gave it, when and why.
        pub verdict_text: Option<String>,
        /// An expert's rejection of a candidate like it.
        pub warning: Option<String>,
        /// The name of its project.
        pub project: Option<Arc<str>>,
        /// The currency of the project's prices.
        pub currency: Option<Arc<str>>,
        /// The cost of all the project's priced lines.
        pub baseline_total: Option<Amount>,
    }
}

row! {
    /// An affected line of a candidate that came as far as the limits.
    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    pub struct CandidateLineRow {
        /// The candidate.
        pub candidate_id: Arc<str>,
        /// Its bundle.
        pub bundle_id: Option<Arc<str>>,
        /// The line's code.
        pub code: String,
        /// What the line is for.
        pub description: Option<String>,
        /// The unit of its quantity.
        pub unit: Option<String>,
        /// The baseline's quantity, or the candidate's own where there is no baseline.
        pub quantity: Amount,
        /// The unit price, from the same source.
        pub unit_price: Amount,
        /// Their product.
        pub total: Amount,
        /// The quantity after the measure; null with the basis `cap`.
        pub quantity_after: Option<Amount>,
        /// The unit price after the measure.
        pub unit_price_after: Option<Amount>,
        /// How much less the line costs after the measure.
        pub saving: Option<Amount>,
        /// The cap times `total`.
        pub cap: Amount,
        /// The distribution of the unit price; null without a band.
        pub distribution: Option<Distribution>,
        /// The low end of the band.
        pub low: Option<f64>,
        /// The high end of the band.
        pub high: Option<f64>,
        /// The line's covariance with the saving, as a share of the saving's variance. Null if nothing varies.
        pub variance_share: Option<f64>,
    }
}

row! {
    /// A bar of the histogram of all of a candidate's draws. A degenerate simulation has one, of no width.
    pub struct HistogramRow {
        /// The candidate.
        candidate_id: Arc<str>,
        /// Its bundle.
        bundle_id: Option<Arc<str>>,
        bar: Bar,
    }
}

row! {
    /// One draw of a candidate's computed saving, or else of what the cap allows.
    pub struct SampleRow {
        /// The candidate.
        candidate_id: Arc<str>,
        /// Its bundle.
        bundle_id: Option<Arc<str>>,
        /// The draw, from 0. A line has the same luck in the same draw of every candidate and variant.
        draw: u32,
        /// The saving at the drawn prices.
        saving: f64,
    }
}

row! {
    /// What a cell's candidates come to.
    pub struct PortfolioRow {
        /// How many candidates were judged.
        pub candidates: usize,
        /// How many were validated.
        pub validated: usize,
        /// How many were rejected.
        pub rejected: usize,
        /// How many passed with no baseline to be validated on.
        pub unanchored: usize,
        /// `validated` as a share of `candidates`.
        pub validated_share: Option<f64>,
        /// The cost of all priced lines.
        pub baseline_total: Option<Amount>,
        /// The sum of the validated claims.
        pub validated_total: Amount,
        /// What those claims save together, with nothing counted twice. This is the total to quote.
        pub joint_total: Amount,
        /// The part of `joint_total` whose basis is `computed`.
        pub computed_total: Amount,
        /// The currency of the prices.
        pub currency: Option<Arc<str>>,
        /// `joint_total` as a share of `baseline_total`.
        pub saving_share: Option<f64>,
        /// Draws per candidate.
        pub draws: usize,
        /// How many of them `samples` keeps.
        pub keep_draws: usize,
    }
}

pub fn bars(ruled: &RuledCandidate) -> impl Iterator<Item = HistogramRow> {
    ruled.forecast.iter().flat_map(|it| &it.histogram).map(|&bar| HistogramRow {
        candidate_id: ruled.row.candidate_id.clone(),
        bundle_id: ruled.row.bundle_id.clone(),
        bar,
    })
}

/// A batch for each candidate with `kept` draws. They run to millions of rows, so the columns that are
/// the same in several are built once, and the draws are not copied.
pub fn samples(ruled: &[RuledCandidate], kept: usize) -> impl Iterator<Item = RecordBatch> {
    let draw: ArrayRef = Arc::new(Int64Array::from_iter_values(0..kept as i64));
    let repeated = move |text| text_array(repeat_n(text, kept));
    let mut bundle_ids = HashMap::default();
    ruled.iter().filter_map(move |ruled| {
        let samples = ruled.forecast.as_ref().filter(|_| kept > 0)?.samples.clone();
        let bundle_id = ruled.site.bundle_id.as_deref();
        let columns = vec![
            repeated(Some(&*ruled.row.candidate_id)),
            bundle_ids.entry(bundle_id).or_insert_with(|| repeated(bundle_id)).clone(),
            draw.clone(),
            Arc::new(Float64Array::new(samples, None)),
        ];
        let batch = RecordBatch::try_new(SampleRow::schema(), columns);
        Some(batch.expect("these are the row's columns, and every candidate keeps as many draws"))
    })
}
