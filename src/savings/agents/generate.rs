//! Working out one approach. A round is one attempt: it is generated, validated and perhaps reviewed.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::meter::{Spent, StopReason};
use super::progress::{Agenda, is_open};
use super::replies::{self, Offer, json_line, stated};
use super::work::{Shown, Work};
use crate::graph::{
    AttemptRow, Brief, Carried, Cell, CellOperator, Checked, Decided, Ending, Node, Plugin, ROWS,
    Retry, Rule, State, Variable, computed,
};
use crate::model::{Outcome, OutputSchema};
use crate::savings::ClaimGate;
use crate::table::{Row, row};
use crate::{Halt, Result, Tokens};

pub const RULE: Plugin<dyn Rule> = Plugin::<dyn Rule>::new("savings.proposal", |node| {
    Work::expect(node)?;
    Ok(Box::new(Contract([false, true].map(replies::proposal_schema))))
});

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
        let (agenda, work) = (Agenda::of(cell)?, Work::of(cell)?);
        let (Work { approach, case, meter, .. }, config) = (&*work, agenda.config());
        brief.step.part = Some(approach.id.as_str().into());
        (brief.step.round, brief.step.attempt, brief.attempts) = (1, work.spent.rounds + 1, 1);
        brief.schema = Some(Cow::Borrowed(&self.0[usize::from(config.evidence)]));
        brief.token_limit =
            if meter.rounds_left() == Some(0) { Some(Tokens(0)) } else { meter.tokens_left() };

        let argued = case.position.iter().flat_map(|position| &position.codes).map(String::as_str);
        let codes = approach.codes().chain(argued).collect_vec();
        agenda.tell(cell, brief, &codes);
        let lines = agenda.bundle().prices.shown(&codes, &approach.label, config.cost_lines_shown);
        let errors = work.fault.clone().map(|fault| Retry::notice(&[fault]).as_str().into());
        let or_nothing = |variable: Option<Variable>| variable.unwrap_or(Variable::data(()));
        brief.variables.extend([
            ("cost_lines", lines.as_str().into()),
            ("approach", json_line(&stated(approach))),
            ("position", or_nothing(case.position.as_ref().map(json_line))),
            ("objection", or_nothing(case.objection.as_deref().map(Variable::from))),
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
        let (ending, mut work) = (cell.row::<Ending>()?, Work::copy(cell)?);
        let Some(attempt) = cell.rows::<AttemptRow>("attempts")?.pop() else {
            let has_rounds = work.meter.rounds_left() != Some(0);
            let stop = Some(if has_rounds { StopReason::Tokens } else { StopReason::Rounds });
            work.spend(Spent { stop, ..Spent::default() });
            cell.push_beside(ROWS, work.shown(false));
            return Ok(());
        };
        let offer = match attempt.errors {
            Some(error) => Offer::Unreadable { reply: attempt.reply, error },
            None => Offer::copy(cell)?,
        };
        let is_made = matches!(offer, Offer::Made(_));
        work.spend(Spent::on(&ending, 1));
        work.attempt(offer, &*Agenda::of(cell)?);

        // A rejection is a result, and so is a limit. A refusal is a failure, as are replies that stay unreadable.
        let was_refused = matches!(attempt.call_outcome, Outcome::Refused | Outcome::Rejected);
        let is_spent = work.own_attempts_left() == 0 && work.ruled.is_none();
        cell.push_beside(ROWS, work.shown(is_made));
        ending.error.filter(|_| was_refused || is_spent).map(Halt::failed).map_or(Ok(()), Err)
    })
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
    node.expect::<Carried<Work>>("validated").and(node.expect::<Decided>("reviewed"))?;
    node.despite_halts();
    computed([(ROWS, node.beside(&Work::columns_with::<Settled>())?)], |cell| {
        let latest = Work::all(cell, "validated")?.pop().map_or_else(|| Work::of(cell), Ok)?;
        let mut work = Work { halt: cell.halted_upstream().cloned(), ..Work::clone(&latest) };
        let is_sent_back = cell.rows("reviewed")?.pop().is_some_and(|decided| work.review(decided));
        let can_go_on = work.halt.is_none() && work.spent.stop.is_none();
        let settled = !(can_go_on && (is_sent_back || work.fault.is_some()));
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
        let (agenda, mut work) = (Agenda::of(cell)?, Work::copy(cell)?);
        work.ruled.take_if(|_| is_open(work.halt.as_ref()));
        if let Some(ruled) = &mut work.ruled {
            let out_of_reach = work.case.requirement().filter(|id| {
                agenda.bundle().documents.concepts().get(id).is_some()
                    && !agenda.library().scope.contains(id)
            });
            let outside = (agenda.config().dimension.objection(&work.approach, &ruled.candidate))
                .or(out_of_reach.map(|id| format!("it rests on `{id}`, in none of the folders")));
            let outside = outside
                .map(|why| (ClaimGate::Dimension, format!("it is outside the dimension: {why}")));
            work.case.objections().chain(outside).for_each(|(at, why)| ruled.row.reject(at, why));
        }
        cell.push_beside(ROWS, work.shown(true));
        Ok(())
    })
}
