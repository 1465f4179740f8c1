//! The verdicts that are in force, and what they mean for a candidate.

use std::sync::Arc;

use itertools::Itertools;

use super::{Decision, Verdict, latest, verdict_key};
use crate::savings::RuledCandidate;

/// The last word on each candidate, newest first.
#[derive(Debug, Default)]
pub struct Standing(Vec<Arc<Verdict>>);

impl Standing {
    pub fn new(verdicts: Vec<Verdict>) -> Self {
        Self(latest(verdicts).into_iter().rev().map(Arc::new).collect())
    }

    /// Gives a candidate the verdict on itself, and the rejection of one like it: the same in another
    /// project, or another on one of its lines.
    pub fn recall(&self, ruled: &mut RuledCandidate) {
        if self.0.is_empty() {
            return;
        }
        let (key, project) = (verdict_key(&ruled.candidate), &ruled.site.project_id);
        let is_on_it = |verdict: &Verdict| {
            verdict.verdict_key == key
                && verdict.project_id.as_ref().zip(project.as_ref()).is_none_or(|(a, b)| a == b)
        };
        let is_alike = |verdict: &Verdict| {
            let shares_a_line =
                || ruled.candidate.lines.iter().any(|it| verdict.codes().contains(&it.code));
            verdict.verdict_key == key || (verdict.project_id == *project && shares_a_line())
        };
        ruled.verdict = ruled.verdict.take().or(self.0.iter().find(|it| is_on_it(it)).cloned());
        let warning = self.rejected().find(|it| !is_on_it(it) && is_alike(it));
        ruled.warning = warning.cloned().or(ruled.warning.take());
    }

    /// Warns the candidates of one another's rejections, which the store may not have had yet.
    pub fn warn_one_another(ruled: &mut [RuledCandidate]) {
        let verdicts = ruled.iter().filter_map(|it| it.verdict.as_deref().cloned());
        let standing = Self::new(verdicts.collect());
        ruled.iter_mut().filter(|it| it.ruling.gate.is_none()).for_each(|it| standing.recall(it));
    }

    /// At most `most` of the rejections in some projects: those on the `codes`, and then the newest.
    pub fn rejections(&self, projects: &[&str], codes: &[&str], most: usize) -> Vec<Arc<Verdict>> {
        let is_here =
            |it: &&Arc<Verdict>| it.project_id.as_deref().is_none_or(|id| projects.contains(&id));
        let is_beside =
            |it: &&Arc<Verdict>| !it.codes().iter().any(|code| codes.contains(&&**code));
        self.rejected().filter(is_here).sorted_by_key(is_beside).take(most).cloned().collect()
    }

    fn rejected(&self) -> impl Iterator<Item = &Arc<Verdict>> {
        self.0.iter().filter(|verdict| verdict.decision == Decision::Rejected)
    }
}
