//! Working out one approach. A round is one attempt: it is generated, validated and perhaps reviewed.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::carried::{Carried, State};
use super::meter::{Spent, StopReason};
use super::progress::{Agenda, Progress};
use super::record::ReviewRow;
use super::replies::{self, Offer, json_line, stated};
use super::work::{Ruled, Shown, Tried, Work};
use crate::graph::{
    AttemptRow, Brief, Cell, CellOperator, Checked, Decided, Ending, Node, Plugin, ROWS, Retry,
    Rule, Variable, computed,
};
use crate::model::{Outcome, OutputSchema};
use crate::savings::binding::concept_id;
use crate::savings::{Approach, Gate, RuledCandidate};
use crate::table::{Row, row};
use crate::{Halt, Result, Tokens};

pub const RULE: Plugin<dyn Rule> = Plugin::<dyn Rule>::new("savings.proposal", |node| {
    Work::expect(node)?;
    Ok(Box::new(Contract([false, true].map(replies::proposal_schema))))
});

impl State for Offer {
    const COLUMN: &'static str = "offer";
}

/// The schema of a proposal without its figures, and with them.
struct Contract([OutputSchema; 2]);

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
        (brief.schema, brief.attempts) =
            (Some(Cow::Borrowed(&self.0[usize::from(agenda.project.evidence)])), 1);
        brief.token_limit =
            if meter.rounds_left() == Some(0) { Some(Tokens(0)) } else { meter.tokens_left() };

        let position = progress.debate.positions.get(&approach.id);
        let argued = position.iter().flat_map(|position| &position.codes).map(String::as_str);
        let codes = approach.codes().chain(argued).collect_vec();
        brief.opening.extend(agenda.rejections(cell, &codes));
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
            None => rule_on(&*Offer::of(cell)?, &work.approach, &agenda, &progress),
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

fn rule_on(offer: &Offer, approach: &Approach, agenda: &Agenda, progress: &Progress) -> Tried {
    match offer {
        Offer::Made(proposal) => {
            let candidate = approach.adopt(proposal.candidate());
            let ruling = agenda.project.library.validate(agenda.bundle(), &candidate);
            let site = agenda.project.sites[agenda.briefing.bundle].clone();
            let mut judged = RuledCandidate {
                rationale: Some(proposal.rationale.clone()).filter(|text| !text.trim().is_empty()),
                binding: progress.debate.binding(agenda, approach).and_then(Result::ok),
                ..RuledCandidate::new(&approach.id, site, candidate, ruling)
            };
            agenda.project.library.validation.standing.recall(&mut judged);
            Tried::Ruled(Ruled { proposal: proposal.clone(), judged }.into())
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

/// Rejects a candidate whose passage does not hold, that the checker has objected to, or that lies
/// outside the dimension. An approach that is still open has no candidate.
pub fn last_gates(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Work::expect(node)?;
    node.despite_halts();
    computed([(ROWS, node.beside(&Work::columns_with::<Shown>())?)], |cell| {
        let (agenda, progress) = (Agenda::of(cell)?, Progress::of(cell)?);
        let mut work = Work::clone(&*Work::of(cell)?);
        work.ruled.take_if(|_| work.halt.as_ref().is_some_and(|halt| !halt.status().is_finished()));
        let objections = work.objections(&agenda, &progress);
        if let Some(Ruled { judged, .. }) = &mut work.ruled {
            let (library, approach) = (&agenda.project.library, &work.approach);
            let out_of_reach = progress.debate.requirement(approach).map(concept_id).filter(|id| {
                agenda.bundle().documents.concepts().get(id).is_some()
                    && !library.scope.contains(id)
            });
            let outside = (library.dimension.objection(approach, &judged.candidate))
                .or(out_of_reach.map(|id| format!("it rests on `{id}`, in none of the folders")));
            let outside =
                outside.map(|why| (Gate::Dimension, format!("it is outside the dimension: {why}")));
            objections.chain(outside).for_each(|(gate, why)| judged.reject(gate, why));
        }
        cell.push_beside(ROWS, work.shown(work.ruled.as_ref(), &agenda, &progress));
        Ok(())
    })
}
