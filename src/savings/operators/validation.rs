//! A validator together with a run's baselines, and the tables that it writes for a cell.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;

use super::tables::{self, CandidateLineRow, CandidateRow, HistogramRow, PortfolioRow, SampleRow};
use crate::graph::{Cell, Node};
use crate::savings::{
    Amount, Baseline, Candidate, CostLine, Ground, Rules, Ruling, Validator, Validity, joint_total,
};
use crate::table::Row;
use crate::{Error, Result};

/// How many rows `samples` has at most, unless `keep_draws` is set.
const DEFAULT_SAMPLES: usize = 10_000_000;
const MAX_SAMPLES: usize = 50_000_000;

/// The keys of a node that validates.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The validator's parameters.
    pub rules: Rules,
    /// How many draws per candidate `samples` keeps.
    pub keep_draws: Option<usize>,
}

/// Judges the candidates of a run, each against its own bundle.
#[derive(Debug)]
pub struct Validation {
    validator: Validator,
    /// By bundle. In a run without bundles, the one baseline is under `None`.
    grounds: IndexMap<Option<String>, Ground>,
    keep_draws: usize,
}

/// A candidate, and what became of it.
#[derive(Debug, Clone)]
pub struct RuledCandidate {
    /// Unique within its cell.
    pub candidate_id: Arc<str>,
    /// The bundle that it is for.
    pub bundle_id: Option<Arc<str>>,
    /// What was proposed.
    pub candidate: Candidate,
    /// The last word on it.
    pub ruling: Ruling,
}

impl Validation {
    /// Reads the port `cost_lines`, and `mounts` and `documents` if they are connected.
    /// `candidates` is how many there will be over all items, for one variant and repeat.
    pub fn build(node: &Node<'_>, settings: Settings, candidates: usize) -> Result<Self> {
        let validator = Validator::new(settings.rules, node.run.seed)?;
        let candidates = candidates * node.run.variants.len() * node.run.repeats as usize;
        let keep_draws = draws_to_keep(settings.keep_draws, validator.rules().draws, candidates)?;
        if settings.keep_draws.is_none() && keep_draws < validator.rules().draws {
            let kept = format!("`samples` keeps the first {keep_draws} draws of each candidate");
            node.run.notice(kept + "; percentiles use all");
        }

        node.expect::<CostLine>("cost_lines")?;
        let mut grounds: IndexMap<_, _> = (super::bundles(node)?.into_iter())
            .map(|bundle| (Some(bundle.id().to_owned()), Ground::Text(bundle.into())))
            .collect();
        let lines = CostLine::from_batch(&node.setup("cost_lines")?)?;
        for (bundle_id, lines) in lines.into_iter().into_group_map_by(|line| line.bundle_id.clone())
        {
            grounds.insert(bundle_id, Ground::Baseline(Baseline::new(lines).into()));
        }
        Ok(Self { validator, grounds, keep_draws })
    }

    /// The rules that it judges by.
    pub fn rules(&self) -> &Rules {
        self.validator.rules()
    }

    /// What the candidates for a bundle are held to.
    pub fn ground(&self, bundle_id: Option<&str>) -> Result<&Ground> {
        let found = self.grounds.iter().find(|(id, _)| id.as_deref() == bundle_id);
        let unknown = || {
            Error::unknown("bundle", bundle_id.unwrap_or_default(), self.grounds.keys().flatten())
        };
        found.map(|(_, ground)| ground).ok_or_else(unknown)
    }

    /// Judges a candidate for a bundle.
    pub fn validate(&self, candidate: &Candidate, bundle_id: Option<&str>) -> Result<Ruling> {
        Ok(self.validator.validate(candidate, self.ground(bundle_id)?, self.keep_draws))
    }

    /// The outputs that [`Self::publish`] writes to.
    pub fn outputs() -> Vec<(&'static str, SchemaRef)> {
        vec![
            ("candidates", CandidateRow::schema()),
            ("portfolio", PortfolioRow::schema()),
            ("candidate_lines", CandidateLineRow::schema()),
            ("histograms", HistogramRow::schema()),
            ("samples", SampleRow::schema()),
        ]
    }

    /// Writes all of a cell's candidates, and their portfolio. Call it once per cell.
    pub fn publish(&self, cell: &Cell<'_>, ruled: &[RuledCandidate]) {
        rayon::join(
            || {
                cell.push("portfolio", [self.portfolio(ruled)]);
                cell.push("candidate_lines", ruled.iter().flat_map(tables::lines).collect_vec());
            },
            || {
                let row = |ruled| tables::candidate(ruled, self.rules().draws);
                cell.push("candidates", ruled.iter().map(row).collect_vec());
                cell.push("histograms", ruled.iter().flat_map(tables::bars).collect_vec());
            },
        );
        tables::samples(ruled, self.keep_draws).for_each(|batch| cell.push_batch("samples", batch));
    }

    fn portfolio(&self, ruled: &[RuledCandidate]) -> PortfolioRow {
        let with = |outcome| ruled.iter().filter(move |ruled| ruled.ruling.outcome == outcome);
        let (mut baseline_total, mut validated_total, mut joint) =
            (None, Amount::ZERO, Amount::ZERO);
        for (bundle_id, ground) in &self.grounds {
            let is_here =
                |ruled: &&RuledCandidate| ruled.bundle_id.as_deref() == bundle_id.as_deref();
            if ruled.is_empty() || ruled.iter().any(|ruled| is_here(&ruled)) {
                let total = ground.baseline().and_then(Baseline::total);
                baseline_total =
                    baseline_total.into_iter().chain(total).reduce(|sum, total| sum + total);
            }
            let claims = with(Validity::Validated)
                .filter(is_here)
                .filter_map(|ruled| ruled.ruling.assessment.as_ref());
            validated_total = validated_total + claims.clone().map(|assessed| assessed.claim).sum();
            joint = joint
                + joint_total(claims.map(|assessed| {
                    (
                        assessed.claim,
                        assessed.lines.iter().map(|line| (line.code.as_str(), line.cap)),
                    )
                }));
        }
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let validated = with(Validity::Validated).count();
        PortfolioRow {
            candidates: ruled.len(),
            validated,
            rejected: with(Validity::Rejected).count(),
            unanchored: with(Validity::Unanchored).count(),
            validated_share: share(validated as f64, ruled.len() as f64),
            baseline_total,
            validated_total,
            joint_total: joint,
            saving_share: baseline_total
                .and_then(|total: Amount| share(validated_total.to_f64(), total.to_f64())),
            draws: self.rules().draws,
            keep_draws: self.keep_draws,
        }
    }
}

fn draws_to_keep(asked: Option<usize>, draws: usize, candidates: usize) -> Result<usize> {
    let keep = asked.unwrap_or(DEFAULT_SAMPLES / candidates.max(1)).min(draws);
    if keep * candidates > MAX_SAMPLES {
        let message = format!(
            "`samples` would have {} rows, and the limit is {MAX_SAMPLES}",
            keep * candidates
        );
        return Err(Error::new(message)
            .hint(format!("set `keep_draws` to at most {}", MAX_SAMPLES / candidates)));
    }
    Ok(keep)
}

#[cfg(test)]
mod tests {
    use super::draws_to_keep;

    #[test]
    fn all_draws_are_kept_up_to_ten_million_rows() {
        assert_eq!(draws_to_keep(None, 10_000, 5), Ok(10_000));
        assert_eq!(draws_to_keep(None, 10_000, 2000), Ok(5000));
        assert_eq!(draws_to_keep(Some(20_000), 10_000, 2000), Ok(10_000));
        assert!(
            draws_to_keep(Some(10_000), 10_000, 20_000)
                .unwrap_err()
                .to_string()
                .contains("at most 2500")
        );
    }
}
