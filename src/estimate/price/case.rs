//! The row that goes round the loops of `price`: one job, and what people have said of it so far.

use chrono::{DateTime, Utc};
use itertools::Itertools;

use crate::Hash;
use crate::estimate::job::JobId;
use crate::estimate::rules::documents::{quoted_ruling, title};
use crate::estimate::rules::text::words;
use crate::graph::Decided;
use crate::table::row;

/// The kinds of question.
pub const APPROVAL: &str = "approval";
pub const REOPENING: &str = "reopening";

/// The answers.
pub const APPROVE: &str = "approve";
pub const REJECT: &str = "reject";
pub const RESPEC: &str = "respec";
pub const CORRECTION: &str = "correction";
pub const DROP: &str = "drop";

/// A job that turns out to be several gives each its own number with one more digit: 2 becomes 21 and 22.
const DIGIT: u32 = 10;

row! {
    /// A job, from before its first draft on.
    #[derive(Default)]
    pub struct Case {
        /// Its number, if the request has several.
        pub job_number: Option<u32>,
        /// 1, and one more each time that it is reopened.
        pub revision: u32,
        /// How many drafts it has had.
        pub iteration: u32,
        /// Whether it needs another.
        pub drafting: bool,
        /// For the specifier: the drafts that were turned down, and why.
        pub rejections: String,
        /// The latest of those reasons.
        pub rejection: Option<String>,
        /// For the assessor: the facts that people have established.
        pub rulings: String,
        /// The titles of the request's other jobs, a line each.
        pub other_jobs: String,
        /// Their specs, likewise.
        pub other_specs: Option<String>,
        /// The last of its own specs that was turned down.
        pub old_spec: Option<String>,
        /// What the question is about that reopens this revision.
        pub reopening_subject: String,
    }
}

impl Case {
    /// The `position`th of `count` jobs that a draft has made of this one.
    pub fn member(self, position: u32, count: u32) -> Self {
        let own = self.job_number.unwrap_or(0).saturating_mul(DIGIT).saturating_add(position);
        Self { job_number: if count > 1 { Some(own) } else { self.job_number }, ..self }.named()
    }

    /// The next revision.
    pub fn reopened(self) -> Self {
        Self { revision: self.revision + 1, ..self }.named()
    }

    fn named(self) -> Self {
        Self { reopening_subject: format!("{}, revision {}", self.id(), self.revision), ..self }
    }

    pub fn id(&self) -> JobId {
        JobId { spec: self.job_number, part: None }
    }

    /// It needs another draft than `spec`.
    pub fn turned_down(mut self, spec: &str, reason: &str) -> Self {
        self.rejections += &format!("<draft>\n{spec}</draft>\n<reason>\n{reason}\n</reason>\n");
        if !self.other_jobs.is_empty() {
            let others = self.other_jobs.lines().collect::<Vec<_>>().join("; ");
            self.rejections += &format!(
                "Write only the job of that draft. These have specs of their own: {others}\n"
            );
        }
        let (rejection, old_spec) = (Some(reason.to_owned()), Some(spec.to_owned()));
        Self { drafting: true, rejection, old_spec, ..self }
    }

    /// Notes another job of its request.
    pub fn add_other(&mut self, spec: &str) {
        let Some(title) = title(spec) else { return };
        self.other_jobs += &format!("{title}\n");
        *self.other_specs.get_or_insert_default() += &(spec.split_whitespace().join(" ") + "\n");
    }

    /// Which specs of its new draft are those of the other jobs, written again in whatever words.
    /// Each job takes at most one, which must be more like it than like this job. One is always left.
    pub fn others_among(&self, specs: &[&str]) -> Vec<usize> {
        fn titled(spec: &str) -> [&str; 2] {
            [title(spec).unwrap_or_default(), spec]
        }
        let own = titled(self.old_spec.as_deref().unwrap_or_default());
        let texts = self.other_specs.iter().flat_map(|it| it.lines()).chain(std::iter::repeat(""));
        let others = self.other_jobs.lines().zip(texts).enumerate();
        let pairs = others.cartesian_product(specs.iter().enumerate());
        let leads = pairs.map(|((job, other), (at, spec))| {
            (likeness(titled(spec), other.into()) - likeness(titled(spec), own), job, at)
        });
        let (mut jobs, mut taken) = (Vec::new(), Vec::new());
        for (lead, job, at) in leads.sorted_by(|a, b| b.0.total_cmp(&a.0)) {
            let is_free = !jobs.contains(&job) && !taken.contains(&at);
            if lead > 0.0 && is_free && taken.len() + 1 < specs.len() {
                jobs.push(job);
                taken.push(at);
            }
        }
        taken
    }

    /// Its next analysis is written with this fact.
    pub fn corrected(mut self, fact: &str, date: DateTime<Utc>) -> Self {
        self.rulings += &quoted_ruling(1, date.date_naive(), fact);
        self
    }
}

/// Whether the job with this number is `ancestor`, or has come of it.
pub fn descends(job: Option<u32>, ancestor: Option<u32>) -> bool {
    let mut line = std::iter::successors(job, |number| Some(number / DIGIT).filter(|it| *it > 0));
    ancestor.is_none_or(|ancestor| line.any(|number| number == ancestor))
}

row! {
    /// The ticket as it stood when a draft was asked for.
    pub struct Source {
        /// The hash of its words.
        pub request_hash: Hash,
        /// The words themselves.
        pub request_text: Option<String>,
    }
}

row! {
    /// A job's spec as it is put to a person.
    pub struct Proposal {
        /// The spec.
        pub spec: String,
        /// The block that only the reviewer reads.
        pub reviewer: String,
        /// The job's number, under the name that `estimate.job` reads.
        pub spec_number: Option<u32>,
        /// Null, since that number is final.
        pub spec_count: Option<u32>,
        /// What the question is about that approves it.
        pub approval_subject: String,
        /// Whether the ticket has been edited since it was written.
        pub ticket_edited: bool,
    }
}

row! {
    /// What the review of a revision adds to its row.
    pub struct Reopening {
        pub reopening: Option<String>,
        pub reopening_text: Option<String>,
        pub reopening_by: Option<String>,
        pub reopening_at: Option<DateTime<Utc>>,
    }
}

/// A person's word that ends a version.
pub struct Word {
    pub decision: String,
    pub text: String,
    pub by: String,
    pub at: DateTime<Utc>,
}

impl Word {
    pub fn of_draft(decided: Decided) -> Option<Self> {
        let Decided { decision, decision_text: text, decision_by: by, decision_at: at, .. } =
            decided;
        let decision = decision.filter(|decision| ![APPROVE, DROP].contains(&decision.as_str()))?;
        Some(Self { decision, text: text.unwrap_or_default(), by: by?, at: at? })
    }

    pub fn of_revision(it: Reopening) -> Option<Self> {
        let text = it.reopening_text.unwrap_or_default();
        Some(Self { decision: it.reopening?, text, by: it.reopening_by?, at: it.reopening_at? })
    }
}

/// The share of their words that two titles have in common, plus that of the two specs.
fn likeness(a: [&str; 2], b: [&str; 2]) -> f64 {
    let set = |text| foldhash::HashSet::from_iter(words(text).map(|(_, word)| word.to_lowercase()));
    let share = |(a, b)| {
        let (a, b) = (set(a), set(b));
        a.intersection(&b).count() as f64 / a.union(&b).count().max(1) as f64
    };
    a.into_iter().zip(b).map(share).sum()
}

/// Identifies the words of a ticket, however they are spaced.
pub fn request_hash(text: &str) -> Hash {
    Hash::of_json(&text.split_whitespace().collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_keeps_its_number_until_it_becomes_several() {
        let second = Case::default().member(1, 1).member(2, 3).member(1, 1);
        assert_eq!((second.job_number, second.member(1, 2).job_number), (Some(2), Some(21)));
        assert!(descends(Some(21), Some(2)) && descends(Some(2), None) && descends(None, None));
        assert!(!descends(Some(21), Some(1)) && !descends(None, Some(1)));
    }

    #[test]
    fn another_job_is_known_under_a_new_title_and_takes_one_spec_at_most() {
        let mut case = Case::default();
        case.add_other("# Phone field\n\nThe checkout form asks for a phone number.");
        let case = case.turned_down("# Shipping email\n\nA mail is sent when an order ships.", "");
        let phone = "# Collect mobiles\n\nCustomers give a number in the checkout form.";
        let mail = "# Dispatch notice\n\nWhen an order ships, the customer gets a mail.";
        let sms = "# Shipping text\n\nAn SMS is sent when an order ships.";
        let fax = "# Fax\n\nThe form takes a fax.";
        assert_eq!(case.others_among(&[mail, phone]), [1]);
        assert_eq!(case.others_among(&[fax, phone, mail]), [1]);
        assert!(
            case.others_among(&[mail, sms]).is_empty() && case.others_among(&[phone]).is_empty()
        );
    }
}
