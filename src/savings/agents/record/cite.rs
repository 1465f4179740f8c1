//! The concepts that each candidate's agents had before them.

use itertools::Itertools;

use super::tables::{Coverage, CoverageRow};
use crate::savings::agents::progress::Agenda;
use crate::savings::agents::tools::ToolCallRow;
use crate::table::{row, words};

words! {
    /// How a cited text reached the agents.
    pub enum Reach { Whole, Delivered, Opened }
}

row! {
    /// A concept that a candidate's agents had before them.
    pub struct CitationRow {
        /// The candidate.
        pub candidate_id: String,
        /// Its bundle.
        pub bundle_id: String,
        /// The concept; null where the whole bundle was sent, which is no grounding.
        pub concept_id: Option<String>,
        /// `delivered` in a cut, `opened` with a tool, or `whole`.
        pub scope: Reach,
        /// The concept's file on disk, or the bundle's folder.
        pub locator: String,
        /// Whether it is the requirement that the debate declared as binding the candidate.
        pub binding: bool,
    }
}

/// For each candidate of a bundle, each concept that was delivered or opened, once.
pub fn citations(
    agenda: &Agenda,
    coverage: &[CoverageRow],
    calls: &[ToolCallRow],
) -> Vec<CitationRow> {
    let bundle = &agenda.bundle().documents;
    let delivered = agenda.briefing.delivered.iter().map(Option::as_deref);
    let delivered = delivered.map(|id| (id, id.map_or(Reach::Whole, |_| Reach::Delivered)));
    let calls = calls.iter().filter(|call| call.bundle_id.as_deref() == Some(bundle.id()));
    let opened = calls.filter_map(|call| Some((Some(call.concept_id.as_deref()?), Reach::Opened)));
    let seen = delivered.chain(opened).unique_by(|(id, _)| *id).collect_vec();
    let cite = |(candidate, (id, scope)): (&CoverageRow, (Option<&str>, Reach))| {
        let file = id.map(|id| bundle.locate(id).display().to_string());
        CitationRow {
            candidate_id: candidate.approach_id.clone(),
            bundle_id: candidate.bundle_id.clone(),
            concept_id: id.map(Into::into),
            scope,
            locator: file.unwrap_or_else(|| bundle.mount().root.clone()),
            binding: id.is_some() && id == candidate.requirement.as_deref(),
        }
    };
    let candidates = coverage.iter().filter(|row| row.outcome != Coverage::NotEvaluated);
    candidates.cartesian_product(seen).map(cite).collect()
}
