//! What each side of a debate is shown and must answer, and the operator that hears it.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use itertools::Itertools;

use super::debate::{Group, Side, Speech, among};
use super::meter::Spent;
use super::progress::{Agenda, Progress};
use super::replies::{Check, Position, json_line, read_each, schema_each, stated};
use super::tools::Logged;
use crate::graph::{
    Brief, Carried, Cell, CellOperator, Checked, Ending, INSTRUCTIONS, Node, Plugin, ROWS, Rule,
    State, Variable, computed,
};
use crate::savings::{Approach, verdicts};
use crate::table::{Row, Rows, row};
use crate::{Halt, Result};

pub const RULES: &[Plugin<dyn Rule>] = &[
    Plugin::new("savings.positions", |node| Side::Proposer.build(node)),
    Plugin::new("savings.objections", |node| Side::Checker.build(node)),
];

const ALREADY_READ: &str =
    "\nThe debate has already opened these documents, so do not open them again:\n";
const TOOL_CALLS: &str = "tool_calls";

impl Side {
    fn build(self, node: &Node<'_>) -> Result<Box<dyn Rule>> {
        Group::expect(node)?;
        Ok(Box::new(self))
    }
}

impl Rule for Side {
    fn variables(&self) -> &[&'static str] {
        &[
            "objective",
            "dimension",
            "cost_lines",
            "approaches",
            "ids",
            "verdicts",
            "positions",
            "checks",
            "faults",
        ]
    }

    fn columns(&self) -> Option<SchemaRef> {
        Some(Carried::<Speech>::schema())
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        let (agenda, group, progress) = (Agenda::of(cell)?, Group::of(cell)?, Progress::of(cell)?);
        let (config, debate) = (agenda.config(), &progress.debate);
        let approaches = &debate.at_issue(&group);
        (brief.step.part, brief.step.run) = (Some(agenda.bundle().id().into()), group.number);
        brief.token_limit = progress.meter.tokens_left();
        let fields = [("passage", config.evidence), ("withdrawn", config.short_debate)];
        brief.schema = Some(Cow::Owned(match self {
            Self::Proposer => schema_each::<Position>(approaches, &fields),
            Self::Checker => schema_each::<Check>(approaches, &[]),
        }));

        let positions = among(approaches, &debate.positions);
        let argued = positions.values().flat_map(|position| &position.codes).map(String::as_str);
        let codes =
            approaches.iter().flat_map(Approach::codes).chain(argued).unique().collect_vec();
        let subject =
            approaches.iter().map(|it| &it.label).chain([&agenda.project.objective]).join(" ");
        // The checker does not choose lines, so it needs only those that are argued.
        let is_brief = *self == Self::Checker && config.short_debate;
        let most = if is_brief { codes.len() } else { config.cost_lines_shown };
        let cost_lines = agenda.bundle().prices.shown(&codes, &subject, most);
        let fault = |it: &Approach| Some((it.id.clone(), debate.case(&agenda, it).binding?.err()?));
        let faults: IndexMap<_, _> = approaches.iter().filter_map(fault).collect();

        brief.opening.push(agenda.briefing.block.clone());
        agenda.tell(cell, brief, &codes);
        let pages = debate.pages(&group);
        if config.short_debate && !pages.is_empty() {
            brief.opening.push(cell.block(INSTRUCTIONS, ALREADY_READ));
            brief.opening.extend(pages);
        }
        brief.variables.extend([
            ("cost_lines", cost_lines.as_str().into()),
            ("approaches", approaches.iter().map(stated).join("\n").as_str().into()),
            ("ids", Variable::data(approaches.iter().map(|it| &it.id).collect_vec())),
            ("verdicts", verdicts::fold(&group.verdicts).as_str().into()),
            ("positions", json_line(&positions)),
            ("checks", json_line(&among(approaches, &debate.checks))),
            ("faults", if faults.is_empty() { Variable::data(()) } else { json_line(&faults) }),
        ]);
        Ok(())
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        let group = Group::of(cell)?;
        let (asked, all) = (&Progress::of(cell)?.debate.at_issue(&group), &group.approaches);
        let speech = match self {
            Self::Proposer => read_each(reply, asked, all).map(Speech::Positions),
            Self::Checker => read_each(reply, asked, all).map(Speech::Checks),
        };
        Ok(speech.map(Carried::from).into())
    }
}

row! {
    struct Heard {
        /// Whether nothing is in dispute any more.
        agreed: bool,
    }
}

/// Adds what a side has said, spent and opened (on the port `tool_calls`) to the bundle's `progress`.
/// A side that cannot be read ends the bundle's run as failed, but running out of tokens is a result.
pub fn hear(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Speech::expect(node).and(node.expect::<Ending>(ROWS))?;
    node.expect::<Carried<Logged>>(TOOL_CALLS)?;
    let columns = node.beside(&Progress::columns_with::<Heard>())?;
    computed([(ROWS, columns), ("progress", Carried::<Progress>::schema())], |cell| {
        let group = Group::of(cell)?;
        let (ending, mut progress) = (cell.row::<Ending>()?, Progress::of(cell)?.next());
        progress.meter.spent.add(Spent::on(&ending, 0));
        progress.debate.tool_calls.extend(Logged::all(cell, TOOL_CALLS)?);
        if ending.error.is_none() {
            progress.debate.add(&*Speech::of(cell)?, &group, &*Agenda::of(cell)?, cell.round());
        }
        let heard = Heard { agreed: progress.debate.is_agreed(&group) };
        let progress = vec![Carried::from(progress)];
        cell.push("progress", progress.clone());
        if let Some(error) = ending.error.filter(|_| !ending.out_of_tokens) {
            return Err(Halt::failed(error));
        }
        cell.push_beside(ROWS, Rows::from(progress).beside(vec![heard]));
        Ok(())
    })
}
