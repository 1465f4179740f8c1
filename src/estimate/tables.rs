//! The tables that `estimate` and `price` publish.

use chrono::{DateTime, Utc};

use super::job::{Axes, JobId};
use super::rules::documents::document_hash;
use super::rules::{Axis, Class, Conclusion, Confidence, Difference, Repair, Stamp};
use crate::table::{row, words};
use crate::{Hash, ItemId};

row! {
    /// A row of `estimates`: a whole ticket, one of its specs, or a part.
    #[derive(Default, serde::Serialize)]
    pub struct Estimate {
        /// The number of the spec, where a request gave several; null for the whole ticket.
        pub spec: Option<u32>,
        /// The number of the part of a split; null for the whole ticket or spec.
        pub part: Option<u32>,
        /// `scored`, `split` or a stop outcome; null if sizing failed or has not ended.
        pub outcome: Option<Conclusion>,
        /// The class that stands. A ticket of several specs has none.
        pub class: Option<Class>,
        /// The score that stands. After a split, and for several specs, the sum; null if any has none or is stopped, or if their scales differ.
        pub score: Option<f64>,
        /// The anchor that is surely smaller.
        pub floor: Option<String>,
        /// The anchor that is surely larger.
        pub ceiling: Option<String>,
        /// How sure the scorer is.
        pub confidence: Option<Confidence>,
        /// The class's stamp: `confirmed`, `tolerance` or `different`; null without a double run.
        pub class_double_run: Option<Stamp>,
        /// The score's stamp, likewise.
        pub score_double_run: Option<Stamp>,
        /// Whether class and score are far apart. For information only.
        pub flag: Option<bool>,
        /// How many quotes were repaired, in its parts too.
        pub quote_repairs: Option<u32>,
        /// The classifier's own outcome, which is kept when both axes stop.
        pub class_outcome: Option<Conclusion>,
        /// The scorer's own outcome, likewise.
        pub score_outcome: Option<Conclusion>,
        /// Whether it, or one of its specs, was split.
        pub split: Option<bool>,
        /// Whether it or a part has gone to a person, by the outcome `escalate` or a double run that differs.
        pub escalated: Option<bool>,
        /// The axes whose double run differs, until a ruling lifts that: `class`, `score` or `both`.
        pub disagreeing: Option<Axes>,
        /// Whether a class or score answer was rejected, even if its retry was accepted.
        pub broken_contract: Option<bool>,
        /// The latest round: 1, and one more for each ruling.
        pub round: Option<u32>,
        /// What the customer may read; null while anything stops the job.
        pub customer_text: Option<String>,
        /// The title of the spec, or what the part covers.
        pub spec_title: Option<String>,
        /// The spec's "Done when".
        pub spec_scope: Option<String>,
        /// The spec's "Not included".
        pub spec_exclusions: Option<String>,
        /// The result of each spec or part, a line each.
        pub parts: Option<String>,
        /// The hash of the scale. Scores are compared only where it is equal.
        pub scale_hash: Option<Hash>,
        /// Whether the ticket is one of the scale's anchors, and so is left out of accuracy figures.
        pub anchor: bool,
    }
}

impl Estimate {
    pub(super) fn job(&self) -> JobId {
        JobId { spec: self.spec, part: self.part }
    }

    /// Such as `A4..A7`.
    pub(super) fn bracket(&self) -> Option<String> {
        Some(format!("{}..{}", self.floor.as_deref().unwrap_or(""), self.ceiling.as_ref()?))
    }
}

row! {
    /// A row of `answers`: one answer of the classifier or the scorer, accepted or not.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct AnswerRow {
        #[serde(flatten)]
        pub job: JobId,
        /// Its name within the job, such as `score-pricing-v1-run2`.
        pub answer_id: String,
        /// `class` or `score`.
        pub axis: Axis,
        /// 1, and one more for each round in which this axis ran again.
        pub version: u32,
        /// 1, and one more for each ruling.
        pub round: u32,
        /// 2 in a double run, else 1.
        pub run: u32,
        /// 2 for the retry on a broken contract, else 1.
        pub attempt: u32,
        /// The answer's outcome; null if it was rejected.
        pub outcome: Option<Conclusion>,
        /// The score.
        pub score: Option<f64>,
        /// The anchor that is surely smaller.
        pub floor: Option<String>,
        /// The anchor that is surely larger.
        pub ceiling: Option<String>,
        /// How sure the scorer is.
        pub confidence: Option<Confidence>,
        /// `confirmed`, `tolerance` or `different`; null without a double run.
        pub stamp: Option<Stamp>,
        /// The answer of the other run, if that one stands instead.
        pub superseded_by: Option<String>,
        /// Whether only this axis ran in its round.
        pub partial_rerun: bool,
        /// In a partial rerun, the answer that stands on the other axis.
        pub pairs_with: Option<String>,
        /// Why it was rejected, a line each.
        pub contract_errors: Option<String>,
        /// How many of its quotes were repaired.
        pub quote_repairs: u32,
        /// A deviation from its instructions that the agent reported.
        pub deviation: Option<String>,
        /// The model that answered.
        pub model: String,
        /// The reasoning effort that was asked for.
        pub effort: Option<String>,
        /// When it was given.
        pub date: DateTime<Utc>,
        /// The hash of the spec that it sized.
        pub spec_hash: Hash,
        /// The hash of the analysis, with any rulings.
        pub impact_hash: Hash,
        /// The hash of the agent's reference text: its instructions and, for a score, the scale.
        pub reference_hash: Hash,
        /// The texts in it that a customer may read.
        pub customer_text: Option<String>,
        /// The answer as JSON, after any repair. A rejected one is the reply as it came.
        pub answer: String,
    }
}

words! {
    /// What a document is.
    pub enum DocumentKind {
        /// The spec that a customer and the sizing agents read.
        Spec,
        /// The assumptions and open choices that only a reviewer reads.
        Reviewer,
        /// The impact analysis.
        Impact,
    }
}

row! {
    /// A row of `documents`.
    pub struct Document {
        pub job: JobId,
        /// `spec`, `reviewer` or `impact`.
        pub kind: DocumentKind,
        /// For a spec and its reviewer block the iteration, and for an analysis the round.
        pub version: u32,
        /// The hash that `answers` cites it by.
        pub hash: Hash,
        /// The hash of the sources that its writer could read.
        pub manifest_hash: Hash,
        /// The document, in Markdown.
        pub text: String,
    }
}

impl Document {
    pub fn new(job: JobId, kind: DocumentKind, version: u32, sources: Hash, text: &str) -> Self {
        let (hash, text) = (document_hash(text), text.to_owned());
        Self { job, kind, version, hash, manifest_hash: sources, text }
    }
}

row! {
    /// A row of `repairs`: a quote that was replaced by the sentence it meant.
    pub struct RepairRow {
        pub job: JobId,
        /// `class` or `score`.
        pub axis: Axis,
        /// The answer's round.
        pub round: u32,
        /// The answer's run.
        pub run: u32,
        pub repair: Repair,
    }
}

row! {
    /// A row of `deviations`: what an agent reports that it did otherwise than asked.
    pub struct Deviation {
        pub job: JobId,
        /// The agent, such as `assessor`.
        pub role: String,
        /// The answer's round, or for a spec its iteration.
        pub round: u32,
        /// The answer's run.
        pub run: u32,
        /// 2 for a retry, else 1.
        pub attempt: u32,
        /// The agent's own words.
        pub deviation: String,
    }
}

row! {
    /// A row of `disagreements`: a field in which the two runs of a double run differ.
    pub struct Disagreement {
        pub job: JobId,
        /// The round of the double run.
        pub round: u32,
        /// `class` or `score`.
        pub axis: Axis,
        pub difference: Difference,
        /// Run 1's result on that axis, with its bracket, drivers and reasons, a line each.
        pub reasons_1: Option<String>,
        /// Run 2's, likewise.
        pub reasons_2: Option<String>,
    }
}

words! {
    /// What a reviewer's ruling does.
    pub enum RulingKind {
        /// It changes no fact and reaches no prompt. The axes that differed run again, twice.
        Weighting,
        /// It is appended to the analysis, and both axes run again.
        Factual,
    }
}

row! {
    /// A row of `rulings`: a reviewer's answer to a double run that differed.
    #[derive(serde::Serialize)]
    pub struct Ruling {
        #[serde(flatten)]
        pub job: JobId,
        /// The round that it starts.
        pub round: u32,
        /// `weighting` or `factual`.
        pub kind: RulingKind,
        /// Whether it changes a fact, so that the assessor ran again.
        pub changes_fact: bool,
        /// The axes that ran again.
        pub axes: Axes,
        /// The ruling, word for word.
        pub text: String,
        /// Who gave it.
        pub ruled_by: String,
        /// When it was given.
        pub date: DateTime<Utc>,
    }
}

row! {
    /// A row of `escalations`: whether a ticket gets the more searching spec prompt.
    pub struct Escalation {
        /// The ticket.
        pub item_id: ItemId,
        /// Whether it does.
        pub escalated: bool,
        /// The risks that its text speaks of.
        pub risks: Option<String>,
        /// Whether the ticket's column `escalate` decided, and not the rule.
        pub overridden: bool,
    }
}
