//! A validator together with a run's baselines, and the tables that it writes for a cell.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use rayon::prelude::*;

use super::tables::{self, CandidateLineRow, CandidateRow, HistogramRow, PortfolioRow, SampleRow};
use super::{RuledCandidate, Workings};
use crate::documents::Bundle;
use crate::graph::{Cell, Node};
use crate::savings::verdicts::Standing;
use crate::savings::{
    Amount, Baseline, Basis, Candidate, CostLine, Ground, Rules, Ruling, Validator, Validity, share,
};
use crate::table::{Row, text_at};
use crate::{Error, Hash, Result};

/// The optional port that has the verdicts in force.
const STANDING: &str = "standing";
/// How many rows `samples` has at most, unless `keep_draws` is set.
const DEFAULT_SAMPLES: usize = 10_000_000;
const MAX_SAMPLES: usize = 50_000_000;

/// The project that candidates are for: a bundle, or in a run without any the price schedule.
#[derive(Debug, Clone)]
pub struct Site {
    pub bundle_id: Option<Arc<str>>,
    pub documents: Option<Bundle>,
    pub project_id: Option<String>,
    pub name: Option<Arc<str>>,
    pub currency: Option<Arc<str>>,
    pub ground: Ground,
    pub baseline_total: Option<Amount>,
}

/// Judges the candidates of a run, each against its own bundle.
#[derive(Debug)]
pub struct Validation {
    pub validator: Validator,
    /// The verdicts that are in force now.
    pub standing: Standing,
    /// In the order of their bundles.
    pub sites: Vec<Site>,
    keep_draws: usize,
}

impl Validation {
    /// Reads the port `cost_lines`, and `mounts`, `documents` and `standing` if they are connected.
    /// `candidates` is how many there will be over all items, for one variant and repeat.
    pub fn build(
        node: &Node<'_>,
        rules: Rules,
        keep: Option<usize>,
        candidates: usize,
    ) -> Result<Self> {
        let (draws, validator) = (rules.draws, Validator::new(rules, node.run.seed)?);
        let candidates = candidates * node.run.variants.len() * node.run.repeats as usize;
        let keep_draws = draws_to_keep(keep, draws, candidates)?;
        if keep.is_none() && keep_draws < draws {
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
            let declared = mount.map(|mount| mount.project_id.clone());
            Some(Site {
                bundle_id: mount.map(|mount| mount.bundle_id.as_str().into()),
                project_id: declared.or_else(|| ground.baseline().map(schedule_id)),
                name: mount.map(|mount| mount.project_name.as_str().into()),
                currency: None,
                baseline_total: ground.baseline().and_then(Baseline::total),
                ground,
                documents,
            })
        };
        let sites =
            super::bundles(node)?.into_iter().map(Some).chain([None]).filter_map(site).collect();
        let standing = node.has(STANDING).then(|| Standing::on(node, STANDING)).transpose()?;
        Ok(Self { validator, standing: standing.unwrap_or_default(), sites, keep_draws })
    }

    /// Where a bundle stands among the [`Self::sites`].
    pub fn position(&self, bundle_id: Option<&str>) -> Result<usize> {
        let ids = || self.sites.iter().map(|site| site.bundle_id.as_deref());
        let unknown = || Error::unknown("bundle", bundle_id.unwrap_or_default(), ids().flatten());
        ids().position(|id| id == bundle_id).ok_or_else(unknown)
    }

    /// The sites, with what the cell's mandate says of them.
    pub fn sites_in(&self, cell: &Cell<'_>) -> Vec<Arc<Site>> {
        let stated = |name| text_at(cell.item().column_by_name(name)?, 0);
        let site = |mut site: Site| {
            if let (None, Some(id)) = (&site.bundle_id, stated("project_id")) {
                (site.project_id, site.name) = (Some(id.into()), Some(id.into()));
            }
            Arc::new(Site { currency: stated("currency").map(Into::into), ..site })
        };
        self.sites.iter().cloned().map(site).collect()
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
    pub fn publish(&self, cell: &Cell<'_>, mut ruled: Vec<RuledCandidate>) {
        Standing::warn_one_another(&mut ruled);
        let bars = ruled.par_chunks(4096).map(|it| it.iter().flat_map(tables::bars).collect_vec());
        bars.collect::<Vec<_>>().into_iter().for_each(|bars| cell.push("histograms", bars));
        tables::samples(&ruled, self.keep_draws).for_each(|it| cell.push_batch("samples", it));
        let all = ruled.into_par_iter().map(|it| Workings { candidate: it.row, lines: it.lines });
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|it| self.position(it.candidate.bundle_id.as_deref()).ok());
        let projects = all.chunk_by_mut(|a, b| a.candidate.bundle_id == b.candidate.bundle_id);
        let joint_total = projects.map(Workings::count).sum();
        let (candidates, lines) = Workings::into_rows(all);
        cell.push("portfolio", [self.portfolio(&candidates, joint_total)]);
        cell.push("candidates", candidates);
        cell.push("candidate_lines", lines);
    }

    fn portfolio(&self, candidates: &[CandidateRow], joint_total: Amount) -> PortfolioRow {
        let with = |outcome| candidates.iter().filter(move |it| it.outcome == outcome);
        let is_concerned = |site: &&Site| {
            candidates.is_empty() || candidates.iter().any(|it| it.bundle_id == site.bundle_id)
        };
        let totals = self.sites.iter().filter(is_concerned).filter_map(|site| site.baseline_total);
        let baseline_total = totals.reduce(|sum, total| sum + total);
        let claims = with(Validity::Validated).filter_map(|it| Amount::new(it.claimed_saving?));
        let computed = candidates.iter().filter(|it| it.basis == Some(Basis::Computed));
        let validated = with(Validity::Validated).count();
        PortfolioRow {
            candidates: candidates.len(),
            validated,
            rejected: with(Validity::Rejected).count(),
            unanchored: with(Validity::Unanchored).count(),
            validated_share: share(validated as f64, candidates.len() as f64),
            baseline_total,
            validated_total: claims.sum(),
            joint_total,
            computed_total: computed.filter_map(|it| it.counted_saving).sum(),
            currency: candidates.first().and_then(|it| it.currency.clone()),
            saving_share: baseline_total.and_then(|total| share(joint_total, total)),
            draws: self.validator.rules().draws,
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
    let rows = keep * candidates;
    if rows > MAX_SAMPLES {
        let message = format!("`samples` would have {rows} rows, and the limit is {MAX_SAMPLES}");
        let hint = format!("set `keep_draws` to at most {}", MAX_SAMPLES / candidates);
        return Err(Error::new(message).hint(hint));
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
