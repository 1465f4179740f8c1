//! What the board has decided about a ticket, and which writes are due.

use chrono::Utc;
use serde_json::{Value, json};

use super::names::{Names, same};
use super::outbox::{Change, Outbox, Write};
use super::task::{Field, Story, Task};
use super::wording::Wording;
use crate::estimate::price::{APPROVE, REJECT};
use crate::journal::Answer;
use crate::{Error, Hash, Result, bail};

/// The `source` of an answer that was read from the board.
pub const SOURCE: &str = "board";
const WITHDRAWN: &str = "withdrawn";
/// Opens the last line of each comment, by which it is found again.
const REFERENCE: &str = "Reference: svep";

/// A ticket as the run has it. Every text here may be shown to the customer.
#[derive(Debug, Clone, Default)]
pub struct Offer {
    pub title: String,
    pub text: String,
    /// The current specs, with what identifies their approval.
    pub spec: Option<(Hash, String)>,
    /// The answer that holds for them all.
    pub answer: Option<Answer>,
    /// The reasons that were given outside the board, each with its question.
    pub rejections: Vec<(Hash, String)>,
    /// The score and its explanation, once the ticket is priced.
    pub price: Option<(f64, String)>,
}

/// What a command has to do for a ticket.
#[derive(Debug, Clone, PartialEq)]
pub enum Due {
    Writes(Vec<Write>),
    /// The run is to be given this.
    Answer(Answer),
    /// Nothing, for this reason.
    Nothing(String),
    /// It could be done if the board said otherwise.
    Held(String),
}

/// A ticket on the board and in the run.
pub struct OnBoard<'a> {
    pub offer: &'a Offer,
    pub task: &'a Task,
    pub stories: &'a [Story],
    pub names: &'a Names,
    pub outbox: &'a Outbox<'a>,
}

impl OnBoard<'_> {
    /// Refuses a task that is not the request that the run worked on.
    pub fn check(&self) -> Result<()> {
        let agree = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
        if agree(&self.task.name, &self.offer.title) && agree(&self.task.notes, &self.offer.text) {
            return Ok(());
        }
        Err(Error::new("the task's name or description is not the one that the run read")
            .hint("price it in a new run"))
    }

    fn wording(&self) -> Wording {
        let Offer { title, text, spec, .. } = self.offer;
        Wording::of(&format!("{title}\n{text}"), spec.as_ref().map_or("", |(_, spec)| spec))
    }

    pub fn status(&self) -> Result<&Field> {
        self.task.field(&self.names.status_field)
    }

    /// The spec as a comment, then the status that asks for its approval.
    pub fn spec_writes(&self) -> Result<Due> {
        let Some((question, spec)) = &self.offer.spec else {
            return Ok(Due::Nothing("there is no spec yet".into()));
        };
        if self.offer.answer.as_ref().is_some_and(|answer| answer.decision == REJECT) {
            return Ok(Due::Nothing("the spec is rejected; `svep resume` writes the next".into()));
        }
        let status = self.status()?;
        let awaiting = json!({ &status.gid: status.option(&self.names.awaiting)?.gid });
        let comment = self.comment("spec", *question, &self.wording().spec(spec));
        let is_due = match self.since_spec() {
            Some(since) => {
                !since.iter().any(|story| story.changes(status))
                    && !same(status.chosen(), &self.names.awaiting)
            }
            None => comment.is_some(),
        };
        let fields = self.fields("spec", *question, awaiting).filter(|_| is_due);
        Ok(unless_empty(comment.into_iter().chain(fields), "the spec is posted"))
    }

    /// A comment for each rejection that the board has not heard of.
    pub fn rejection_writes(&self) -> Due {
        let comments = self.offer.rejections.iter().filter_map(|(question, reason)| {
            self.comment("rejection", *question, &self.wording().rejection(reason))
        });
        unless_empty(comments, "there is no rejection to post")
    }

    /// The explanation as a comment, then the score and the new status in one request.
    pub fn score_writes(&self) -> Result<Due> {
        let (Some((question, _)), Some((score, text))) = (&self.offer.spec, &self.offer.price)
        else {
            return Ok(Due::Nothing("it is not priced".into()));
        };
        let (status, field) = (self.status()?, self.task.field(&self.names.score_field)?);
        let ready = status.option(&self.names.ready)?;
        let values = json!({ &field.gid: score_value(field, *score)?, &status.gid: ready.gid });
        let subject = Hash::of_json(&(question, score, text));
        let comment = self.comment("score", subject, text);
        let moved_on = self.since(&reference("score", subject)).is_some_and(|since| {
            same(status.chosen(), &ready.name) || since.iter().any(|story| story.changes(status))
        });
        let has_score = match &field.number_value {
            Some(number) => number.as_f64() == Some(*score),
            None => field.display_value.as_deref() == values[&field.gid].as_str(),
        };
        let Some(fields) =
            self.fields("score", subject, values).filter(|_| !(moved_on && has_score))
        else {
            return Ok(Due::Nothing("the score is written".into()));
        };
        let is_approved =
            self.offer.answer.as_ref().is_some_and(|answer| answer.decision == APPROVE);
        Ok(match self.decision()? {
            Some(answer) if answer.decision == APPROVE => match is_approved {
                true => Due::Writes(comment.into_iter().chain([fields]).collect()),
                false => {
                    Due::Held("the run has not heard of the approval; run `svep board pull`".into())
                }
            },
            _ => Due::Held(self.disagreement()?),
        })
    }

    fn disagreement(&self) -> Result<String> {
        let (status, approved) = (self.status()?.chosen(), &self.names.approved);
        Ok(match self.since_spec() {
            None => "the board has not seen this spec; run `svep board post-specs`".to_owned(),
            Some(_) if same(status, approved) => {
                "the board's approval is of another spec".to_owned()
            }
            Some(_) => format!("the board says `{status}`, not `{approved}`"),
        })
    }

    /// The board's answer to the current spec, where the run has another or none.
    pub fn news(&self) -> Result<Due> {
        if self.offer.spec.is_none() {
            return Ok(Due::Nothing("there is no spec yet".into()));
        }
        let known = self.offer.answer.as_ref();
        let status = self.status()?;
        let is_withdrawn = known
            .is_some_and(|known| known.source == SOURCE && known.decision == APPROVE)
            && !same(status.chosen(), &self.names.approved)
            && !self.is_past_approval(status);
        let withdrawal = || self.answer(WITHDRAWN, String::new(), status);
        Ok(match self.decision()?.or_else(|| is_withdrawn.then(withdrawal)) {
            Some(answer) if known.is_none_or(|known| known.decision != answer.decision) => {
                Due::Answer(answer)
            }
            Some(_) => Due::Nothing("the run and the board agree".into()),
            None if self.is_past_approval(status) => Due::Nothing("it is past approval".into()),
            None => Due::Nothing(self.disagreement()?),
        })
    }

    /// Any status but the three that come before `ready` is a later one, such as `Invoiced`.
    fn is_past_approval(&self, status: &Field) -> bool {
        let Names { awaiting, approved, rejected, .. } = self.names;
        !["", awaiting, approved, rejected].iter().any(|name| same(status.chosen(), name))
    }

    /// The status as an answer, if it was set when the current spec was the last on the task.
    fn decision(&self) -> Result<Option<Answer>> {
        let status = self.status()?;
        status.option(&self.names.approved)?;
        let (Some((question, _)), Some(since)) = (&self.offer.spec, self.since_spec()) else {
            return Ok(None);
        };
        let later_spec = format!("{REFERENCE} spec ");
        let comments = || since.iter().filter_map(Story::comment);
        let is_fresh = since.iter().any(|story| story.changes(status))
            || self.outbox.is_done(self.key("spec fields", *question));
        if !is_fresh || comments().any(|text| text.contains(&later_spec)) {
            return Ok(None);
        }
        Ok(if same(status.chosen(), &self.names.approved) {
            Some(self.answer(APPROVE, String::new(), status))
        } else if same(status.chosen(), &self.names.rejected) {
            let said = itertools::join(comments().filter(|text| !text.contains(REFERENCE)), "\n\n");
            let reason = if said.is_empty() { "No reason was given.".to_owned() } else { said };
            Some(self.answer(REJECT, reason, status))
        } else {
            None
        })
    }

    fn answer(&self, decision: &str, text: String, status: &Field) -> Answer {
        let since = self.since_spec().unwrap_or_default();
        let change = since.iter().rfind(|story| story.changes(status));
        let by = change.and_then(|story| story.created_by.as_ref()).map_or("Asana", |by| &by.name);
        let at = change.map_or_else(Utc::now, |story| story.created_at);
        Answer { decision: decision.into(), text, by: by.into(), source: SOURCE.into(), at }
    }

    /// What has happened since the current spec was posted, if it is on the task.
    fn since_spec(&self) -> Option<&[Story]> {
        self.since(&reference("spec", self.offer.spec.as_ref()?.0))
    }

    fn since(&self, reference: &str) -> Option<&[Story]> {
        let is_it = |story: &Story| story.comment().is_some_and(|text| text.contains(reference));
        Some(&self.stories[self.stories.iter().position(is_it)? + 1..])
    }

    /// A comment, unless it has been made.
    fn comment(&self, kind: &str, subject: Hash, text: &str) -> Option<Write> {
        let (key, reference) = (self.key(kind, subject), reference(kind, subject));
        let change = Change::Comment(format!("{}\n\n{reference}", text.trim_end()));
        (!self.outbox.is_done(key) && self.since(&reference).is_none())
            .then_some(Write { key, change })
    }

    /// A change of fields, unless the journal knows that it has been made.
    fn fields(&self, kind: &str, subject: Hash, values: Value) -> Option<Write> {
        let key = self.key(&format!("{kind} fields"), subject);
        (!self.outbox.is_done(key)).then_some(Write { key, change: Change::Fields(values) })
    }

    fn key(&self, kind: &str, subject: Hash) -> Hash {
        Hash::of_json(&(&self.task.gid, kind, subject))
    }
}

fn reference(kind: &str, subject: Hash) -> String {
    format!("{REFERENCE} {kind} {subject:.12}")
}

fn unless_empty(writes: impl Iterator<Item = Write>, otherwise: &str) -> Due {
    let writes: Vec<_> = writes.collect();
    if writes.is_empty() { Due::Nothing(otherwise.to_owned()) } else { Due::Writes(writes) }
}

/// The score as the field takes it. A field that would show another number is refused.
fn score_value(field: &Field, score: f64) -> Result<Value> {
    let Field { name, kind, precision, .. } = field;
    let hides = |decimals: &usize| {
        format!("{score:.decimals$}").parse().is_ok_and(|shown: f64| (shown - score).abs() > 1e-9)
    };
    match (kind.as_str(), precision.filter(hides)) {
        ("number", Some(decimals)) => {
            Err(Error::new(format!("`{name}` keeps {decimals} decimals, too few for {score}"))
                .hint("give the field more in Asana"))
        }
        ("number", None) => Ok(score.into()),
        ("text", _) => Ok(score.to_string().into()),
        _ => bail!("`{name}` is not a number field or a text field"),
    }
}
