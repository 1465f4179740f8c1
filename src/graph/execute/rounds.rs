//! Running a loop: each row goes round by itself.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::compute::cast;
use futures::future::join_all;
use itertools::Itertools;

use super::frame::{Frame, InLoop};
use super::node_run::NodeRun;
use crate::graph::checked::{Feed, Loop, LoopInstance, Over};
use crate::graph::engine_tables::Round;
use crate::graph::list::{Certainty, MOST_ROWS, Members};
use crate::graph::operator::Grain;
use crate::graph::path::{Mark, Piece, one_by_one};
use crate::table::Rows;
use crate::{Halt, Result, Tokens};

/// A loop, as one variant has it.
#[derive(Clone, Copy)]
struct Looping<'a> {
    index: usize,
    inner: &'a Loop,
    instance: &'a LoopInstance,
    /// Whether this row's rounds are only replayed.
    is_closed: bool,
}

/// What some rounds have come to.
struct Rounds {
    /// The rows that came out, and the halts.
    end: NodeRun,
    /// One for each node in the loop, unless there has been no round.
    body: Vec<NodeRun>,
}

impl Rounds {
    fn none(doubt: Option<Tokens>) -> Self {
        Self { end: NodeRun { doubt, ..NodeRun::default() }, body: Vec::new() }
    }

    fn append(&mut self, mut other: Self) {
        self.end.halts.append(&mut other.end.halts);
        self.end.append(other.end);
        if self.body.is_empty() {
            self.body = other.body;
        } else {
            self.body.iter_mut().zip(other.body).for_each(|(all, run)| all.append(run));
        }
    }
}

impl Frame<'_> {
    /// The nodes inside end up in this frame, each with the rows of all its rounds.
    pub(super) async fn run_loop(&self, index: usize, inner: &Loop, run: &mut NodeRun) {
        let instance = &inner.instances[self.walk.caller.variant];
        let looping = Looping { index, inner, instance, is_closed: self.is_closed() };
        let mut rows = one_by_one(self.read(&looping.instance.rows, run), index);
        if rows.is_empty() {
            return;
        }
        let table = match &looping.instance.over {
            Some(Over::Table(port)) => self.read(port, run),
            _ => Vec::new(),
        };
        let before = run.halts.clone();
        rows.retain(|row| !self.holds_back(run, &before, &row.path, Grain::Row));

        let mut all = Rounds::none(run.doubt);
        let each = rows.into_iter().map(|row| self.go_round(looping, row, &table, run.doubt));
        join_all(each).await.into_iter().for_each(|rounds| all.append(rounds));
        run.add_halts(std::mem::take(&mut all.end.halts).into_iter());
        run.append(all.end);
        inner.body.clone().zip(all.body).for_each(|(node, run)| self.keep(node, run));
    }

    async fn go_round(
        &self,
        looping: Looping<'_>,
        row: Piece,
        table: &[Piece],
        doubt: Option<Tokens>,
    ) -> Rounds {
        let mut all = Rounds::none(doubt);
        if let Err(halt) = self.take_rounds(looping, &row, table, &mut all).await {
            self.halt(&mut all.end, &row.path, halt);
        }
        all
    }

    async fn take_rounds(
        &self,
        mut looping: Looping<'_>,
        row: &Piece,
        table: &[Piece],
        all: &mut Rounds,
    ) -> Result<(), Halt> {
        let LoopInstance { picks, max, until, closed, .. } = looping.instance;
        let first = self.first_row(looping, &row.rows)?;
        if let Some(picks) = picks
            && self.picked(picks, row.rows.clone(), all.end.doubt)?.is_none()
        {
            all.end.outputs.push((0, Piece { path: row.path.clone(), rows: first }));
            return Ok(());
        }
        if let Some(closed) = closed {
            looping.is_closed |= self.picked(closed, row.rows.clone(), None)?.is_some();
        }
        let members = self.members(looping, row, table, all.end.doubt)?;
        let path = match members.as_ref().map_or(1, |members| members.weight) {
            1 => row.path.clone(),
            weight => row.path.child(Mark {
                node: looping.index,
                name: None,
                id: None,
                number: 1,
                of: 1,
                weight,
            }),
        };
        let rounds = members.as_ref().map(|members| members.rows.len()).or(*max).unwrap_or(0);
        let mut going = vec![Piece { path, rows: first }];

        for (number, position) in (1..).zip(0..rounds) {
            let member = members.as_ref().map(|members| &members.rows[position]);
            let doubt = all.end.doubt;
            let each = going.iter().map(|row| self.round_of(looping, row, number, member, doubt));
            let ended = join_all(each).await;
            going.clear();
            for (next, round) in ended {
                all.append(round);
                let (rows, goes_on) = match next {
                    Next::Given(rows) => (rows, true),
                    Next::Unchanged(row) => (vec![row], member.is_some()),
                };
                for row in rows {
                    let is_done = match until
                        .as_ref()
                        .filter(|_| self.certainty(all.end.doubt) != Certainty::Highest)
                    {
                        Some(until) if goes_on => {
                            self.picked(until, row.rows.clone(), all.end.doubt)
                        }
                        _ => Ok((!goes_on).then(|| row.rows.clone())),
                    };
                    match is_done {
                        Ok(Some(_)) => all.end.outputs.push((0, row)),
                        Ok(None) => going.push(row),
                        Err(error) => self.halt(&mut all.end, &row.path, error.into()),
                    }
                }
            }
            if going.len() > MOST_ROWS {
                return Err(Halt::failed(format!(
                    "round {number} gave {} rows, past the limit of {MOST_ROWS}",
                    going.len()
                )));
            }
            if going.is_empty() {
                break;
            }
        }
        all.end.outputs.extend(going.into_iter().map(|row| (0, row)));
        Ok(())
    }

    /// What a fold takes in turn, for this row.
    fn members(
        &self,
        looping: Looping<'_>,
        row: &Piece,
        table: &[Piece],
        doubt: Option<Tokens>,
    ) -> Result<Option<Members>, Halt> {
        match &looping.instance.over {
            None => Ok(None),
            Some(Over::List(list)) => {
                list.members(&row.rows, self.partition.item(), self.certainty(doubt)).map(Some)
            }
            Some(Over::Table(_)) => {
                let related = table.iter().filter(|piece| !piece.path.is_apart(&row.path));
                let rows = related.flat_map(|piece| piece.rows.one_by_one()).collect_vec();
                match looping.instance.max.unwrap_or(MOST_ROWS) {
                    limit if rows.len() > limit => Err(Halt::failed(format!(
                        "the table under `over` has {} rows, past the limit of {limit}",
                        rows.len()
                    ))),
                    _ => Ok(Some(Members { rows, weight: 1 })),
                }
            }
        }
    }

    /// A row as it is before its first round.
    fn first_row(&self, Looping { inner, instance, .. }: Looping<'_>, row: &Rows) -> Result<Rows> {
        let mut row = self.handed_on(row, &instance.rows, &inner.from_item)?;
        if !inner.widened.fields().is_empty() {
            let all = row.to_batch(&instance.rows.columns)?;
            let widen = |field: &arrow::datatypes::FieldRef| {
                Ok(cast(crate::table::array(&all, field.name())?, field.data_type())?)
            };
            let columns = inner.widened.fields().iter().map(widen).collect::<Result<_>>()?;
            row = row.beside(RecordBatch::try_new(inner.widened.clone(), columns)?);
        }
        Ok(row.beside(vec![Round { round: 0 }]))
    }

    async fn round_of(
        &self,
        looping: Looping<'_>,
        row: &Piece,
        number: u32,
        member: Option<&Rows>,
        doubt: Option<Tokens>,
    ) -> (Next, Rounds) {
        let Looping { index, inner, instance, is_closed } = looping;
        let numbered = |rows: Rows| rows.beside(vec![Round { round: number }]).compact();
        let start = numbered(member.into_iter().cloned().fold(row.rows.clone(), Rows::beside));
        let start = Piece { path: row.path.clone(), rows: start };
        let runs = inner.body.clone().map(|_| OnceLock::new()).collect_vec();
        let name =
            self.pass.sweep.graph.cell_nodes[index].name.rsplit('.').next().unwrap_or_default();
        let frame = Frame {
            first: inner.body.start,
            runs: &runs,
            path: row.path.clone(),
            round: Some(InLoop { outer: self, name, number, is_closed }),
            ..*self
        };
        frame.keep(
            frame.first,
            NodeRun { outputs: vec![(0, start.clone())], doubt, ..NodeRun::default() },
        );
        frame.run(&inner.waves).await;

        let mut end = NodeRun::default();
        let given = one_by_one(frame.read(&instance.next, &mut end), index);
        let mut body =
            runs.into_iter().map(|run| run.into_inner().unwrap_or_default()).collect_vec();
        // Within what is closed, a halt still holds the next nodes back.
        if is_closed && !self.is_closed() {
            body.iter_mut().for_each(NodeRun::close);
        }
        let outputs = instance.next.feeds.iter().filter_map(|(feed, _)| match feed {
            Feed::Cell { node, .. } => body.get(node.checked_sub(inner.body.start)?),
            _ => None,
        });
        let in_the_way = outputs.flat_map(|run| run.halts.clone()).collect_vec();
        for run in &mut body {
            // Calls and questions are listed round by round.
            end.trace.get_mut().append(run.trace.get_mut().take());
            end.add_halts(run.halts.iter().cloned());
            end.left_out.append(&mut run.left_out);
            end.doubt = end.doubt.max(run.doubt);
        }
        let is_among =
            |halts: &[Arc<_>], halt: &Arc<_>| halts.iter().any(|it| Arc::ptr_eq(it, halt));
        end.halts.retain(|halt| !is_among(&end.left_out, halt) || is_among(&in_the_way, halt));
        let is_free = end.halts.is_empty() || self.outlives(&end.halts, &row.path);
        let next = match given.is_empty() && is_free {
            true => Next::Unchanged(start),
            false => {
                let next = |Piece { path, rows }| Piece {
                    path,
                    rows: numbered(start.rows.clone().beside(rows)),
                };
                Next::Given(given.into_iter().map(next).collect())
            }
        };
        (next, Rounds { end, body })
    }
}

/// What a round has made of its row.
enum Next {
    /// These rows, which are none if it halted.
    Given(Vec<Piece>),
    /// Nothing, since a `when` left it out.
    Unchanged(Piece),
}
