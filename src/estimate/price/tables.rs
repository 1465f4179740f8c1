//! The tables that only `price` publishes.

use chrono::{DateTime, Utc};

use crate::Hash;
use crate::estimate::rules::{Class, Conclusion};
use crate::table::{row, words};

words! {
    /// How far a job has come.
    pub enum PriceState {
        /// Its spec waits for approval.
        SpecDraft,
        /// Its spec is approved.
        SpecSynced,
        /// Its approved spec has an analysis, and something keeps it from a price.
        Assessed,
        /// It has a class and a score that stand.
        Priced,
        /// A person has taken it out of the request.
        Dropped,
    }
}

row! {
    /// A row of `prices`: where a job stands.
    #[derive(serde::Serialize)]
    pub struct Price {
        /// The job's number, where a request has several. It is `spec` in the other tables.
        pub job: Option<u32>,
        /// `spec_draft`, `spec_synced`, `assessed`, `priced` or `dropped`.
        pub state: PriceState,
        /// 1, and one more each time that a person has reopened it.
        pub revision: Option<u32>,
        /// 1, and one more for each new spec.
        pub iteration: u32,
        /// The spec, in Markdown, without the reviewer's block.
        pub spec: String,
        /// The hash of that text.
        pub spec_hash: Hash,
        /// Whether the ticket's words have changed since that spec was written.
        pub ticket_edited: Option<bool>,
        /// The id in `questions` of that spec's approval.
        pub approval_question: Hash,
        /// The id of the question that reopens it once it is approved.
        pub reopening_question: Option<Hash>,
        /// Who approved it.
        pub approved_by: Option<String>,
        /// How the approval came in.
        pub approval_source: Option<String>,
        /// When it was approved.
        pub approved_at: Option<DateTime<Utc>>,
        /// Why the spec before it was turned down.
        pub rejection: Option<String>,
        /// `scored`, `split` or a stop outcome; null until it has been sized.
        pub outcome: Option<Conclusion>,
        /// The class; null unless it is priced.
        pub class: Option<Class>,
        /// The score; null unless it is priced.
        pub score: Option<f64>,
        /// What the customer may read; null unless it is priced.
        pub customer_text: Option<String>,
    }
}

row! {
    /// A row of `versions`.
    #[derive(serde::Serialize)]
    pub struct Version {
        #[serde(flatten)]
        pub price: Price,
        /// The ticket's title and text, as its spec was written from them.
        pub request: Option<String>,
        /// Its last impact analysis, in Markdown.
        pub analysis: Option<String>,
        /// Whether a person has ended it.
        pub superseded: bool,
        /// Their word: `reject`, `respec`, `correction` or `drop`.
        pub superseded_with: Option<String>,
        /// Their text.
        pub superseded_because: Option<String>,
        /// Their name.
        pub superseded_by: Option<String>,
        /// When they did.
        pub superseded_at: Option<DateTime<Utc>>,
    }
}

row! {
    /// What `price` adds to the tables that it shares with `estimate`.
    #[derive(Copy)]
    pub struct Standing {
        /// In `price`: the revision of the job that the row belongs to.
        pub revision: Option<u32>,
        /// In `price`: whether a person has since turned down its spec or reopened its revision.
        pub superseded: Option<bool>,
    }
}

impl Standing {
    /// The revision, if it is not the current one.
    pub fn past(self) -> Option<u32> {
        self.revision.filter(|_| self.superseded == Some(true))
    }
}
