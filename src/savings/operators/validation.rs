//! A validator together with a run's baselines, and the tables that it writes for a cell.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;

use super::tables::{self, CandidateLineRow, CandidateRow, HistogramRow, PortfolioRow, SampleRow};
use super::{RuledCandidate, Site, Workings};
use crate::documents::Bundle;
use crate::graph::{Cell, Node};
use crate::savings::verdicts::{Standing, Verdict};
use crate::savings::{
    Amount, Baseline, Basis, Candidate, CostLine, Ground, Rules, Ruling, Validator, Validity,
};
use crate::table::{Row, text_at};
use crate::{Error, Hash, Result};

/// The optional port that has the verdicts in force.
const STANDING: &str = "standing";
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
    pub validator: Validator,
    /// The verdicts that are in force now.
    pub standing: Standing,
    sites: Vec<Site>,
    keep_draws: usize,
}

impl Validation {
    /// Reads the port `cost_lines`, and `mounts`, `documents` and `standing` if they are connected.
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
        let lines = CostLine::from_batch(&node.setup("cost_lines")?)?;
        let mut lines = lines.into_iter().into_group_map_by(|line| line.bundle_id.clone());
        let site = |documents: Option<Bundle>| {
            let mount = documents.as_ref().map(Bundle::mount);
            let ground = match lines.remove(&mount.map(|mount| mount.bundle_id.clone())) {
                Some(lines) => Ground::Baseline(Baseline::new(lines).into()),
                None => Ground::Text(documents.clone()?.into()),
            };
            Some(Site {
                bundle_id: mount.map(|mount| mount.bundle_id.as_str().into()),
                project_id: mount
                    .map(|it| it.project_id.clone())
                    .or_else(|| ground.baseline().map(schedule_id)),
                name: mount.map(|mount| mount.project_name.as_str().into()),
                currency: None,
                baseline_total: ground.baseline().and_then(Baseline::total),
                draws: validator.rules().draws,
                ground,
                documents,
            })
        };
        let sites =
            super::bundles(node)?.into_iter().map(Some).chain([None]).filter_map(site).collect();
        let standing = match node.has(STANDING) {
            true => Standing::new(Verdict::from_batch(&node.setup(STANDING)?)?),
            false => Standing::default(),
        };
        Ok(Self { validator, standing, sites, keep_draws })
    }

    /// The rules that it judges by.
    pub fn rules(&self) -> &Rules {
        self.validator.rules()
    }

    /// What the candidates for a bundle are held to.
    pub fn ground(&self, bundle_id: Option<&str>) -> Result<&Ground> {
        Ok(&self.sites[self.position(bundle_id)?].ground)
    }

    /// Where a bundle stands among the [`Self::sites`].
    pub fn position(&self, bundle_id: Option<&str>) -> Result<usize> {
        let ids = || self.sites.iter().map(|site| site.bundle_id.as_deref());
        let unknown = || Error::unknown("bundle", bundle_id.unwrap_or_default(), ids().flatten());
        ids().position(|id| id == bundle_id).ok_or_else(unknown)
    }

    /// The projects in the order of their bundles, with what the cell's mandate says of them.
    pub fn sites(&self, cell: &Cell<'_>) -> Vec<Arc<Site>> {
        let stated = |name| text_at(cell.item().column_by_name(name)?, 0);
        let site = |site: &Site| Site {
            project_id: stated("project_id")
                .filter(|_| site.bundle_id.is_none())
                .map(Into::into)
                .or(site.project_id.clone()),
            name: site.name.clone().or(stated("project_id").map(Into::into)),
            currency: stated("currency").map(Into::into),
            ..site.clone()
        };
        self.sites.iter().map(site).map(Arc::new).collect()
    }

    /// Judges a candidate.
    pub fn validate(&self, candidate: &Candidate, ground: &Ground) -> Ruling {
        self.validator.validate(candidate, ground, self.keep_draws)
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
    pub fn publish(&self, cell: &Cell<'_>, ruled: &mut [RuledCandidate]) {
        Standing::warn_one_another(ruled);
        let ruled = &*ruled;
        let (mut all, bars): (Vec<_>, _) = rayon::join(
            || ruled.par_iter().map(Workings::of).collect(),
            || ruled.iter().flat_map(tables::bars).collect_vec(),
        );
        cell.push("histograms", bars);
        self.count(&mut all);
        let (candidates, lines) = Workings::into_rows(all);
        cell.push("portfolio", [self.portfolio(&candidates)]);
        cell.push("candidates", candidates);
        cell.push("candidate_lines", lines);
        tables::samples(ruled, self.keep_draws).for_each(|batch| cell.push_batch("samples", batch));
    }

    /// Counts bundle by bundle, and leaves the candidates in the order of their bundles.
    fn count(&self, all: &mut [Workings]) {
        all.sort_by_key(|it| self.position(it.candidate.bundle_id.as_deref()).ok());
        for project in all.chunk_by_mut(|a, b| a.candidate.bundle_id == b.candidate.bundle_id) {
            Workings::count(project);
        }
    }

    fn portfolio(&self, candidates: &[CandidateRow]) -> PortfolioRow {
        let with = |outcome| candidates.iter().filter(move |it| it.outcome == outcome);
        let is_concerned = |site: &&Site| {
            candidates.is_empty() || candidates.iter().any(|it| it.bundle_id == site.bundle_id)
        };
        let totals = self.sites.iter().filter(is_concerned).filter_map(|site| site.baseline_total);
        let baseline_total = totals.reduce(|sum, total| sum + total);
        let counted = |basis| -> Amount {
            candidates
                .iter()
                .filter(|it| it.basis == Some(basis))
                .filter_map(|it| it.counted_saving)
                .sum()
        };
        let joint_total = counted(Basis::Computed) + counted(Basis::Cap);
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let validated = with(Validity::Validated).count();
        PortfolioRow {
            candidates: candidates.len(),
            validated,
            rejected: with(Validity::Rejected).count(),
            unanchored: with(Validity::Unanchored).count(),
            validated_share: share(validated as f64, candidates.len() as f64),
            baseline_total,
            validated_total: with(Validity::Validated)
                .filter_map(|it| Amount::new(it.claimed_saving?))
                .sum(),
            joint_total,
            computed_total: counted(Basis::Computed),
            currency: candidates.first().and_then(|it| it.currency.clone()),
            saving_share: baseline_total
                .and_then(|total| share(joint_total.to_f64(), total.to_f64())),
            draws: self.rules().draws,
            keep_draws: self.keep_draws,
        }
    }
}

/// A project that has no id is known by its price schedule. Stores keep this, so it must never change.
fn schedule_id(baseline: &Baseline) -> String {
    let lines = baseline.lines().iter().map(|it| (&it.code, it.quantity, it.unit_price));
    format!("schedule-{}", &Hash::of_json(&lines.collect_vec()).to_string()[..12])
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
