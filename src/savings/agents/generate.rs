//! Working out one approach. A round is one attempt: it is generated, validated and perhaps reviewed.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::carried::{Carried, State};
use super::describe::describe;
use super::library::concept_id;
use super::meter::{Meter, Spent, StopReason};
use super::progress::{Agenda, Progress};
use super::record::ReviewRow;
use super::replies::{self, Offer, Proposal, json_line, stated};
use super::verdicts::verdict_key;
use crate::graph::{
    AttemptRow, Brief, Cell, CellOperator, Checked, Decided, Ending, Node, Plugin, ROWS, Retry,
    Rule, Variable, computed,
};
use crate::model::{Outcome, OutputSchema};
use crate::savings::{Approach, Candidate, Gate, Ruling, Validity};
use crate::table::{Row, Rows, row};
use crate::{Halt, Hash, Result, Tokens};

pub const RULE: Plugin<dyn Rule> = Plugin::<dyn Rule>::new("savings.proposal", |node| {
    Work::expect(node)?;
    Ok(Box::new(Contract(replies::schema::<Proposal>())))
});

/// A proposal, and the last word on it.
#[derive(Debug, Clone)]
pub struct Ruled {
    pub proposal: Proposal,
    pub candidate: Candidate,
    pub ruling: Ruling,
}

/// What one attempt came to.
#[derive(Debug, Clone)]
pub enum Tried {
    Ruled(Box<Ruled>),
    Declined(String),
    Unparsable { reply: String, error: String },
}

/// All that has come of one approach.
#[derive(Debug, Clone, Default)]
pub struct Work {
    pub approach: Approach,
    pub attempts: Vec<Tried>,
    pub reviews: Vec<ReviewRow>,
    /// The candidate that stands.
    pub ruled: Option<Ruled>,
    /// The one that a reviewer last sent back.
    sent_back: Option<Proposal>,
    pub spent: Spent,
    pub halt: Option<Halt>,
}

impl State for Work {
    const COLUMN: &'static str = "work";
}

impl State for Offer {
    const COLUMN: &'static str = "offer";
}

impl Work {
    pub fn on(approach: &Approach, halt: Option<Halt>) -> Self {
        Self { approach: approach.clone(), halt, ..Self::default() }
    }

    /// What reviewers have asked for, oldest first.
    pub fn feedback(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.reviews.iter().filter_map(|review| review.feedback.as_deref())
    }

    /// The codes that its attempts have named, each once.
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        let lines = self.attempts.iter().flat_map(|tried| match tried {
            Tried::Ruled(ruled) => &ruled.candidate.lines[..],
            _ => &[],
        });
        lines.map(|line| line.code.as_str()).unique()
    }

    /// What was wrong with the latest attempt, if it must be made again.
    pub fn fault(&self) -> Option<String> {
        match self.attempts.last()? {
            Tried::Unparsable { error, .. } => Some(error.clone()),
            Tried::Ruled(ruled) if ruled.ruling.outcome == Validity::Rejected => Some(format!(
                "the validator rejected your claim of {} on the lines {:?}: {}",
                ruled.candidate.claimed_saving,
                ruled.candidate.lines.iter().map(|line| &line.code).collect_vec(),
                ruled.ruling.reason.as_deref().unwrap_or_default()
            )),
            _ => None,
        }
    }

    fn record(&mut self, tried: Tried) {
        // A candidate that a reviewer has sent back is gone once the next attempt is in.
        if let Some(review) = self.reviews.last_mut().filter(|it| it.honoured == Some(false)) {
            (review.honoured, self.ruled) = (Some(true), None);
        }
        if let Tried::Ruled(ruled) = &tried {
            self.ruled = Some(Ruled::clone(ruled));
        }
        self.attempts.push(tried);
    }

    /// The bundle's meter, with what this approach has spent.
    fn meter(&self, progress: &Progress) -> Meter {
        progress.meter.after(self.spent)
    }

    /// With the columns that people are asked by. Those on a candidate are about `ruled`.
    fn shown(&self, ruled: Option<&Ruled>, agenda: &Agenda, progress: &Progress) -> Rows {
        let own_attempts_left = progress.max_attempts.saturating_sub(self.spent.rounds);
        let rounds_left = self.meter(progress).rounds_left();
        self.clone().into_row_with(Shown {
            approach_id: self.approach.id.clone(),
            attempt: self.attempts.len(),
            outcome: ruled.map(|ruled| ruled.ruling.outcome),
            facts: ruled.map(|ruled| describe(agenda.bundle(), &self.approach, ruled)),
            proposal_hash: ruled.map(|ruled| Hash::of_json(&ruled.proposal)),
            verdict_key: ruled.map(|ruled| verdict_key(&ruled.candidate)),
            objection: progress.debate.objection(&self.approach).map(Into::into),
            attempts_left: own_attempts_left.min(rounds_left.unwrap_or(u32::MAX)),
            own_attempts_left,
            rounds_left,
        })
    }
}

row! {
    struct Shown {
        /// The approach.
        approach_id: String,
        /// How many attempts it has had.
        attempt: usize,
        /// `validated`, `unanchored` or `rejected`; null with no candidate.
        outcome: Option<Validity>,
        /// The candidate, for a person to read.
        facts: Option<String>,
        /// The hash of all that the model proposed.
        proposal_hash: Option<Hash>,
        /// The hash of the candidate's structure.
        verdict_key: Option<String>,
        /// The checker's objection.
        objection: Option<String>,
        /// How many attempts are left, under both of the next two.
        attempts_left: u32,
        /// How many `max_attempts` leaves.
        own_attempts_left: u32,
        /// How many `max_rounds` leaves.
        rounds_left: Option<u32>,
    }
}

struct Contract(OutputSchema);

impl Rule for Contract {
    fn variables(&self) -> &[&'static str] {
        &[
            "objective",
            "dimension",
            "cost_lines",
            "approach",
            "position",
            "objection",
            "revised",
            "feedback",
            "errors",
        ]
    }

    fn columns(&self) -> Option<SchemaRef> {
        Some(Carried::<Offer>::schema())
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        let (agenda, progress, work) = (Agenda::of(cell)?, Progress::of(cell)?, Work::of(cell)?);
        let (approach, meter) = (&work.approach, work.meter(&progress));
        brief.step.part = Some(approach.id.as_str().into());
        (brief.step.round, brief.step.attempt) = (1, work.spent.rounds + 1);
        (brief.schema, brief.attempts) = (Some(Cow::Borrowed(&self.0)), 1);
        brief.token_limit =
            if meter.rounds_left() == Some(0) { Some(Tokens(0)) } else { meter.tokens_left() };

        let position = progress.debate.positions.get(&approach.id);
        let argued = position.iter().flat_map(|position| &position.codes).map(String::as_str);
        let codes = approach.codes().chain(argued).collect_vec();
        let errors = work.fault().map(|fault| Retry::notice(&[fault]).as_str().into());
        let or_nothing = |variable: Option<Variable>| variable.unwrap_or(Variable::data(()));
        brief.variables.extend([
            ("objective", agenda.project.objective.as_str().into()),
            ("dimension", Variable::data(agenda.project.library.dimension.in_words())),
            ("cost_lines", agenda.cost_lines(&codes, &approach.label).as_str().into()),
            ("approach", json_line(&stated(approach))),
            ("position", or_nothing(position.map(json_line))),
            ("objection", or_nothing(progress.debate.objection(approach).map(Variable::from))),
            ("revised", or_nothing(work.sent_back.as_ref().map(json_line))),
            ("feedback", work.feedback().join("\n\n").as_str().into()),
            ("errors", or_nothing(errors)),
        ]);
        Ok(())
    }

    fn check(&self, _: &Cell<'_>, reply: &str) -> Result<Checked> {
        Ok(Offer::read(reply).map(Carried::from).into())
    }
}

/// Puts a generator's proposal before the validator. The port `attempts` has its reply, if a limit has
/// not kept it from being asked.
pub fn validate(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Offer::expect(node)?;
    node.expect::<Ending>(ROWS).and(node.expect::<AttemptRow>("attempts"))?;
    node.phase("validate");
    computed([(ROWS, node.beside(&Work::columns_with::<Shown>())?)], |cell| {
        let (agenda, progress, ending) =
            (Agenda::of(cell)?, Progress::of(cell)?, cell.row::<Ending>()?);
        let mut work = Work::clone(&*Work::of(cell)?);
        let Some(attempt) = cell.rows::<AttemptRow>("attempts")?.pop() else {
            let has_rounds = work.meter(&progress).rounds_left() != Some(0);
            work.spent.stop =
                Some(if has_rounds { StopReason::Tokens } else { StopReason::Rounds });
            cell.push_beside(ROWS, work.shown(None, &agenda, &progress));
            return Ok(());
        };
        let tried = match attempt.errors {
            Some(error) => Tried::Unparsable { reply: attempt.reply, error },
            None => rule_on(&*Offer::of(cell)?, &work.approach, &agenda),
        };
        work.spent = work.spent.and(Spent::on(&ending, 1));
        work.record(tried);
        let ruled =
            work.ruled.as_ref().filter(|_| matches!(work.attempts.last(), Some(Tried::Ruled(_))));
        cell.push_beside(ROWS, work.shown(ruled, &agenda, &progress));

        // A rejection is a result, and so is a limit. A refusal is a failure, as are replies that stay unreadable.
        let was_refused = matches!(attempt.call_outcome, Outcome::Refused | Outcome::Rejected);
        let is_spent = work.spent.rounds >= progress.max_attempts && work.ruled.is_none();
        ending.error.filter(|_| was_refused || is_spent).map(Halt::failed).map_or(Ok(()), Err)
    })
}

fn rule_on(offer: &Offer, approach: &Approach, agenda: &Agenda) -> Tried {
    match offer {
        Offer::Made(proposal) => {
            let candidate = approach.adopt(proposal.candidate());
            let ruling = agenda.project.library.validate(agenda.bundle(), &candidate);
            Tried::Ruled(Ruled { proposal: proposal.clone(), candidate, ruling }.into())
        }
        Offer::Declined(reason) => Tried::Declined(reason.clone()),
    }
}

row! {
    struct Settled {
        /// False if the approach needs another attempt.
        settled: bool,
    }
}

/// Ends a round however far it came, by the ports `validated` and `reviewed`.
pub fn settle(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Work::expect(node)?;
    node.expect::<Shown>("validated").and(node.expect::<Decided>("reviewed"))?;
    node.despite_halts();
    computed([(ROWS, node.beside(&Work::columns_with::<Settled>())?)], |cell| {
        let latest = Work::all(cell, "validated")?.pop().map_or_else(|| Work::of(cell), Ok)?;
        let mut work = Work { halt: cell.halted_upstream().cloned(), ..Work::clone(&latest) };
        let mut is_sent_back = false;
        let review =
            cell.rows::<Decided>("reviewed")?.pop().zip(cell.rows::<Shown>("validated")?.pop());
        if let (Some((decided, shown)), Some(ruled)) = (review, &latest.ruled) {
            let bundle_id = Agenda::of(cell)?.bundle().id().to_owned();
            let review = ReviewRow::new(bundle_id, &work, ruled, decided, shown.attempts_left);
            is_sent_back = review.feedback.is_some();
            work.sent_back = Some(ruled.proposal.clone()).filter(|_| is_sent_back);
            work.reviews.push(review);
        }
        let can_go_on = work.halt.is_none() && work.spent.stop.is_none();
        let settled = !(can_go_on && (is_sent_back || work.fault().is_some()));
        cell.push_beside(ROWS, work.into_row_with(Settled { settled }));
        Ok(())
    })
}

/// Rejects a candidate that the checker has objected to, or that lies outside the dimension. An approach
/// that is still open has no candidate.
pub fn last_gates(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Work::expect(node)?;
    node.despite_halts();
    computed([(ROWS, node.beside(&Work::columns_with::<Shown>())?)], |cell| {
        let (agenda, progress) = (Agenda::of(cell)?, Progress::of(cell)?);
        let mut work = Work::clone(&*Work::of(cell)?);
        work.ruled.take_if(|_| work.halt.as_ref().is_some_and(|halt| !halt.status().is_finished()));
        if let Some(Ruled { candidate, ruling, .. }) = &mut work.ruled {
            let (library, approach) = (&agenda.project.library, &work.approach);
            let out_of_reach = progress.debate.requirement(approach).map(concept_id).filter(|id| {
                agenda.bundle().documents.concepts().get(id).is_some()
                    && !library.scope.contains(id)
            });
            let outside = (library.dimension.objection(approach, candidate))
                .or(out_of_reach.map(|id| format!("it rests on `{id}`, in none of the folders")));
            if let Some(why) = progress.debate.objection(approach) {
                *ruling =
                    ruling.clone().reject(Gate::Checker, format!("the checker objects: {why}"));
            }
            if let Some(why) = outside {
                *ruling = ruling
                    .clone()
                    .reject(Gate::Dimension, format!("it is outside the dimension: {why}"));
            }
        }
        cell.push_beside(ROWS, work.shown(work.ruled.as_ref(), &agenda, &progress));
        Ok(())
    })
}
