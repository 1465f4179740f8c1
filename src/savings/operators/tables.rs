//! The tables of the candidates that have a ruling.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use foldhash::HashMap;
use itertools::Itertools;

use super::RuledCandidate;
use crate::savings::{Amount, Distribution, Forecast, Gate, Validity};
use crate::table::{Row, row, text_array};

row! {
    /// A proposed saving, and the validator's ruling on it.
    pub struct CandidateRow {
        /// The candidate: in `validate`, the approach's id.
        candidate_id: Arc<str>,
        /// The bundle that it is for.
        bundle_id: Option<Arc<str>>,
        /// Its measure.
        label: String,
        /// The method that it names.
        method: Option<String>,
        /// The codes of its affected lines.
        codes: String,
        /// `validated`, `rejected`, or `unanchored` where there is no baseline to validate it on.
        outcome: Validity,
        /// The first gate that it failed.
        gate: Option<Gate>,
        /// Why it is not validated, and what would help.
        reason: Option<String>,
        /// The saving that it claims.
        claimed_saving: Option<f64>,
        /// The limit that the claim broke, else the lowest. Null if it did not come as far as the limits.
        limit: Option<Amount>,
        /// The highest claim that passes all the limits.
        max_claim: Option<Amount>,
        /// What the affected lines cost.
        affected_cost: Option<Amount>,
        /// The feasible saving at nominal prices: the cap times `affected_cost`.
        nominal_saving: Option<Amount>,
        /// The 10th percentile of the feasible saving.
        p10: Option<Amount>,
        /// Its median.
        p50: Option<Amount>,
        /// Its 90th percentile.
        p90: Option<Amount>,
        /// The standard error of `p10`: how much it would vary from seed to seed.
        p10_se: Option<f64>,
        /// The standard error of `p50`.
        p50_se: Option<f64>,
        /// The standard error of `p90`.
        p90_se: Option<f64>,
        /// The share of draws in which the feasible saving reaches the claim.
        chance: Option<f64>,
        /// True if no price has a band, so that every draw is the nominal saving.
        degenerate: Option<bool>,
        /// How many draws the percentiles rest on.
        draws: Option<usize>,
        /// How many of them `samples` has.
        draws_kept: Option<usize>,
    }
}

row! {
    /// An affected line of a candidate that came as far as the limits.
    pub struct CandidateLineRow {
        /// The candidate.
        candidate_id: Arc<str>,
        /// Its bundle.
        bundle_id: Option<Arc<str>>,
        /// The line's code.
        code: String,
        /// The baseline's quantity, or the candidate's own where there is no baseline.
        quantity: Amount,
        /// The unit price, from the same source.
        unit_price: Amount,
        /// Their product.
        total: Amount,
        /// The distribution of the unit price; null without a band.
        distribution: Option<Distribution>,
        /// The low end of the band.
        low: Option<f64>,
        /// The high end of the band.
        high: Option<f64>,
        /// The line's covariance with the saving, as a share of the saving's variance. Null if nothing varies.
        variance_share: Option<f64>,
    }
}

row! {
    /// A bar of the histogram of all of a candidate's draws. A degenerate simulation has one, of no width.
    pub struct HistogramRow {
        /// The candidate.
        candidate_id: Arc<str>,
        /// Its bundle.
        bundle_id: Option<Arc<str>>,
        /// The saving at which the bar starts.
        low: f64,
        /// The saving at which it ends.
        high: f64,
        /// How many draws fall in it.
        draws: u32,
    }
}

row! {
    /// One draw of a candidate's feasible saving.
    pub struct SampleRow {
        /// The candidate.
        candidate_id: Arc<str>,
        /// Its bundle.
        bundle_id: Option<Arc<str>>,
        /// The draw, from 0. A line has the same luck in the same draw of every candidate and variant.
        draw: u32,
        /// The feasible saving at the drawn prices.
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
        /// The most that those claims can save together, when no line gives more than its cap.
        pub joint_total: Amount,
        /// `validated_total` as a share of `baseline_total`.
        pub saving_share: Option<f64>,
        /// Draws per candidate.
        pub draws: usize,
        /// How many of them `samples` keeps.
        pub keep_draws: usize,
    }
}

fn forecast(ruled: &RuledCandidate) -> Option<&Forecast> {
    ruled.ruling.assessment.as_ref().map(|assessment| &assessment.forecast)
}

pub fn candidate(ruled: &RuledCandidate, draws: usize) -> CandidateRow {
    let RuledCandidate { candidate, ruling, .. } = ruled;
    let (assessment, forecast) = (ruling.assessment.as_ref(), forecast(ruled));
    let percentiles = [0, 1, 2].map(|which| forecast.map(|forecast| forecast.percentiles[which]));
    let [p10, p50, p90] = percentiles.map(|percentile| Some(percentile?.value));
    let [p10_se, p50_se, p90_se] = percentiles.map(|percentile| Some(percentile?.standard_error));
    CandidateRow {
        candidate_id: ruled.candidate_id.clone(),
        bundle_id: ruled.bundle_id.clone(),
        label: candidate.measure.clone(),
        method: candidate.method.clone(),
        codes: candidate.lines.iter().map(|line| &line.code).join(", "),
        outcome: ruling.outcome,
        gate: ruling.gate,
        reason: ruling.reason.clone(),
        claimed_saving: Some(candidate.claimed_saving).filter(|claim| claim.is_finite()),
        limit: ruling.limit,
        max_claim: assessment.map(|assessment| assessment.max_claim),
        affected_cost: assessment.map(|assessment| assessment.cost),
        nominal_saving: assessment.map(|assessment| assessment.nominal),
        p10,
        p50,
        p90,
        p10_se,
        p50_se,
        p90_se,
        chance: forecast.map(|forecast| forecast.chance),
        degenerate: forecast.map(|forecast| forecast.degenerate),
        draws: forecast.map(|_| draws),
        draws_kept: forecast.map(|forecast| forecast.samples.len()),
    }
}

pub fn lines(ruled: &RuledCandidate) -> impl Iterator<Item = CandidateLineRow> {
    ruled.ruling.assessment.iter().flat_map(|assessment| {
        assessment.lines.iter().enumerate().map(|(position, line)| CandidateLineRow {
            candidate_id: ruled.candidate_id.clone(),
            bundle_id: ruled.bundle_id.clone(),
            code: line.code.clone(),
            quantity: line.figures.quantity,
            unit_price: line.figures.unit_price,
            total: line.figures.total,
            distribution: line.band.map(|band| band.distribution),
            low: line.band.map(|band| band.low),
            high: line.band.map(|band| band.high),
            variance_share: assessment.forecast.variance_shares.get(position).copied(),
        })
    })
}

pub fn bars(ruled: &RuledCandidate) -> impl Iterator<Item = HistogramRow> {
    forecast(ruled).into_iter().flat_map(|forecast| &forecast.histogram).map(|bar| HistogramRow {
        candidate_id: ruled.candidate_id.clone(),
        bundle_id: ruled.bundle_id.clone(),
        low: bar.low,
        high: bar.high,
        draws: bar.draws,
    })
}

/// A batch for each candidate with `kept` draws. They run to millions of rows, so the columns that are
/// the same in several are built once, and the draws are not copied.
pub fn samples(ruled: &[RuledCandidate], kept: usize) -> impl Iterator<Item = RecordBatch> {
    let draw: ArrayRef = Arc::new(Int64Array::from_iter_values(0..kept as i64));
    let repeated = move |text| text_array(repeat_n(text, kept));
    let mut bundle_ids = HashMap::default();
    ruled.iter().filter_map(move |ruled| {
        let samples = forecast(ruled).map(|forecast| forecast.samples.clone());
        let saving = Float64Array::new(samples.filter(|samples| !samples.is_empty())?, None);
        let bundle_id = ruled.bundle_id.as_deref();
        let columns = vec![
            repeated(Some(&*ruled.candidate_id)),
            bundle_ids.entry(bundle_id).or_insert_with(|| repeated(bundle_id)).clone(),
            draw.clone(),
            Arc::new(saving),
        ];
        let batch = RecordBatch::try_new(SampleRow::schema(), columns);
        Some(batch.expect("these are the row's columns, and every candidate keeps as many draws"))
    })
}
