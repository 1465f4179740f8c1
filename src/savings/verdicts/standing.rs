//! The verdicts that are in force, and what they mean for a candidate.

use std::sync::Arc;

use itertools::Itertools;

use super::{Decision, Verdict, claim_key, latest, verdict_key};
use crate::Result;
use crate::graph::Node;
use crate::savings::RuledCandidate;
use crate::table::Row;

/// The verdicts that are known.
#[derive(Debug, Default)]
pub struct Standing {
    /// The last word on each candidate, newest first.
    latest: Vec<Arc<Verdict>>,
    all: Vec<Verdict>,
}

impl Standing {
    /// Those of the setup table on a port.
    pub fn on(node: &Node<'_>, port: &str) -> Result<Self> {
        Verdict::from_batch(&node.setup(port)?).map(Self::new)
    }

    fn new(all: Vec<Verdict>) -> Self {
        Self { latest: latest(all.clone()).into_iter().rev().map(Arc::new).collect(), all }
    }

    /// Gives a candidate the verdicts on itself, and the rejection of another on one of its lines.
    /// Its client is shown these, so none is another project's.
    pub fn recall(&self, ruled: &mut RuledCandidate) {
        if self.all.is_empty() {
            return;
        }
        let (candidate, project) = (&ruled.candidate, &ruled.site.project_id);
        let (key, by_claim) = (verdict_key(candidate), claim_key(candidate));
        let is_on_it = |it: &Verdict| {
            (it.verdict_key == key || (it.workings.is_none() && it.verdict_key == by_claim))
                && (it.project_id.is_none() || it.project_id == *project)
        };
        let is_alike = |it: &Verdict| {
            it.project_id == *project && it.codes().any(|code| candidate.codes().contains(code))
        };
        ruled.history = self.all.iter().filter(|it| is_on_it(it)).cloned().collect();
        if let (None, Some(verdict)) = (&ruled.verdict, self.latest.iter().find(|it| is_on_it(it)))
        {
            ruled.row.mention(verdict);
            ruled.verdict = Some(verdict.clone());
        }
        if let Some(like) = self.rejected().find(|it| !is_on_it(it) && is_alike(it)) {
            ruled.row.warning = Some(format!("“{}” was {}", like.measure(), like.in_words()));
        }
    }

    /// Warns the candidates of one another's rejections, which the store may not have had yet.
    pub fn warn_one_another(ruled: &mut [RuledCandidate]) {
        let verdicts = ruled.iter().filter_map(|it| it.verdict.as_deref().cloned());
        let standing = Self::new(verdicts.collect());
        ruled.iter_mut().filter(|it| it.row.gate.is_none()).for_each(|it| standing.recall(it));
    }

    /// At most `most` of the rejections in some projects: those on the `codes`, and then the newest.
    pub fn rejections(&self, projects: &[&str], codes: &[&str], most: usize) -> Vec<Arc<Verdict>> {
        let is_here =
            |it: &&Arc<Verdict>| it.project_id.as_deref().is_none_or(|id| projects.contains(&id));
        let is_beside = |it: &&Arc<Verdict>| !it.codes().any(|code| codes.contains(&code));
        self.rejected().filter(is_here).sorted_by_key(is_beside).take(most).cloned().collect()
    }

    fn rejected(&self) -> impl Iterator<Item = &Arc<Verdict>> {
        self.latest.iter().filter(|verdict| verdict.decision == Decision::Rejected)
    }
}
