//! Running nodes, each on its rows: those of a cell, or those of one round of a loop.

use std::sync::OnceLock;

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::join_all;
use itertools::Itertools;

use super::guess::Guesswork;
use super::halts::RowHalt;
use super::node_run::{NodeRun, Trace};
use super::partition::{Partition, Walk};
use super::{Branches, Mode, Pass};
use crate::graph::checked::{CellNode, Feed, Instance, Port, Waves, Work};
use crate::graph::engine_tables::CellName;
use crate::graph::list::Certainty;
use crate::graph::operator::Grain;
use crate::graph::path::{Path, Piece, one_by_one};
use crate::graph::scope::Scope;
use crate::graph::{Cell, Condition, MEMBERS};
use crate::table::Rows;
use crate::{Result, Tokens};

/// Some nodes as they run for one caller, and all that they can read.
pub(in crate::graph) struct Frame<'a> {
    pub pass: &'a Pass,
    pub(super) partition: &'a Partition,
    pub(super) walk: &'a Walk,
    /// The index of its first node.
    pub(super) first: usize,
    pub(super) runs: &'a [OnceLock<NodeRun>],
    /// The path that all its rows are at or under.
    pub(super) path: Path,
    pub(super) round: Option<InLoop<'a>>,
}

/// The round that a frame is.
pub(super) struct InLoop<'a> {
    pub outer: &'a Frame<'a>,
    pub name: &'a str,
    pub number: u32,
    /// Whether it, or a round that it is in, is only replayed.
    pub is_closed: bool,
}

impl<'a> Frame<'a> {
    pub(super) fn new(pass: &'a Pass, partition: &'a Partition, walk: &'a Walk) -> Self {
        Self {
            pass,
            partition,
            walk,
            first: 0,
            runs: &walk.runs,
            path: walk.path.clone(),
            round: None,
        }
    }

    pub(super) async fn run(&self, waves: &Waves) {
        for wave in waves {
            match wave[..] {
                [only] => self.run_node(only).await,
                _ => drop(join_all(wave.iter().map(|&index| self.run_node(index))).await),
            }
        }
    }

    async fn run_node(&self, index: usize) {
        let node = &self.pass.sweep.graph.cell_nodes[index];
        let mut run = self.inherited(node);
        match &node.work {
            Work::Operator(grain, instances) => {
                self.run_operator(index, *grain, &instances[self.walk.caller.variant], &mut run)
                    .await;
            }
            Work::Loop(inner) => Box::pin(self.run_loop(index, inner, &mut run)).await,
            Work::RoundStart => unreachable!("its loop gives it its row"),
        }
        self.keep(index, run);
    }

    pub(super) fn keep(&self, index: usize, run: NodeRun) {
        assert!(self.runs[index - self.first].set(run).is_ok(), "a node runs once in a frame");
    }

    /// How a node went: once, or in each of the item's cells if this frame is none of them.
    fn runs_of(&self, node: usize) -> impl Iterator<Item = &NodeRun> {
        let mut outwards =
            std::iter::successors(Some(self), |frame| Some(frame.round.as_ref()?.outer));
        let scope = &self.pass.sweep.graph.cell_nodes[node].scope;
        let (own, others) = match scope {
            _ if *scope == self.walk.scope => (
                outwards
                    .find(|frame| frame.first <= node)
                    .map(|frame| &frame.runs[node - frame.first]),
                &[][..],
            ),
            Scope::Run => (None, &self.pass.stages.whole_run().walks[..]),
            _ => (None, self.partition.walks_of(scope)),
        };
        own.into_iter()
            .chain(others.iter().map(move |walk| &walk.runs[node]))
            .filter_map(OnceLock::get)
    }

    /// What the nodes before have left for this one: their halts, and a plan's doubt.
    fn inherited(&self, node: &CellNode) -> NodeRun {
        let tables = node.stage_tables.iter().map(|&table| &self.pass.stages.table(table).left);
        let mut run = NodeRun::default();
        for before in node.parents.iter().flat_map(|&parent| self.runs_of(parent)).chain(tables) {
            run.add_halts(
                before.halts.iter().filter(|halt| !halt.path.is_apart(&self.path)).cloned(),
            );
            run.doubt = run.doubt.max(before.doubt);
        }
        run
    }

    async fn run_operator(
        &self,
        index: usize,
        grain: Grain,
        instance: &Instance,
        run: &mut NodeRun,
    ) {
        let rows = self.read(&instance.ports[0], run);
        if rows.is_empty() && !(grain == Grain::Cell && instance.always) {
            return;
        }
        let ports = instance.ports[1..].iter().map(|port| self.read(port, run)).collect_vec();
        let before = run.halts.clone();
        let turns = match grain {
            Grain::Cell => {
                vec![(self.path.clone(), rows.into_iter().map(|piece| piece.rows).collect())]
            }
            _ => {
                one_by_one(rows, index).into_iter().map(|row| (row.path, vec![row.rows])).collect()
            }
        };
        let (mut cells, mut passed) = (Vec::with_capacity(turns.len()), Vec::new());
        for (path, rows) in turns {
            if !instance.always && self.holds_back(run, &before, &path, grain) {
                continue;
            }
            match self.around(instance, &rows, run.doubt) {
                Ok(None) => {}
                Ok(Some(rows)) => {
                    passed.push((cells.len(), Piece { path, rows }));
                    continue;
                }
                Err(error) => {
                    self.halt(run, &path, error.into());
                    continue;
                }
            }
            let mut doubt = run.doubt;
            let mut inputs = Vec::with_capacity(instance.ports.len());
            inputs.push(rows.into());
            for (port, pieces) in instance.ports[1..].iter().zip(&ports) {
                let related = || pieces.iter().filter(|piece| !piece.path.is_apart(&path));
                inputs.push(related().map(|piece| piece.rows.clone()).collect_vec().into());
                if grain == Grain::Parent && port.name == MEMBERS {
                    // Each member's reply can be longer than its guess.
                    let members =
                        related().map(|it| it.rows.len() as u64 * it.path.weight()).sum::<u64>();
                    doubt = doubt.map(|slack| {
                        Tokens(slack.0.saturating_mul((members / path.weight()).max(1)))
                    });
                }
            }
            cells.push(Cell {
                pass: self.pass,
                caller: &self.walk.caller,
                frame: self,
                index,
                node: &self.pass.sweep.graph.cell_nodes[index],
                instance,
                inputs,
                upstream: RowHalt::gravest_at(&before, &path).map(|it| &it.halt),
                path,
                outputs: Default::default(),
                trace: Trace { doubt: Guesswork::inherited(doubt), ..Trace::default() }.into(),
            });
        }

        let operator = &instance.built.operator;
        let ends = match &cells[..] {
            all if instance.keeps => join_all(all.iter().map(Cell::run_or_recall)).boxed().await,
            [only] => vec![operator.run(only).await],
            all => join_all(all.iter().map(|cell| operator.run(cell))).await,
        };
        let mut passed = passed.into_iter().peekable();
        for (position, (cell, end)) in cells.into_iter().zip(ends).enumerate() {
            let earlier = passed.peeking_take_while(|(before, _)| *before == position);
            run.outputs.extend(earlier.map(|(_, row)| (0, row)));
            let mut trace = cell.trace.into_inner();
            // Calls that ran side by side were recorded as they ended. Those that follow each other keep their order.
            let phases = &instance.built.declarations.phases;
            trace.calls.sort_by_key(|call| {
                (phases.get_index_of(&call.phase), call.part.clone(), call.round, call.run)
            });
            if trace.leaves_out_members {
                run.leave_out_members(&cell.path);
            }
            run.doubt = run.doubt.max(trace.doubt.total());
            run.trace.get_mut().append(trace);
            run.add_outputs(cell.outputs.into_inner());
            if let Err(halt) = end {
                self.halt(run, &cell.path, halt);
            }
        }
        run.outputs.extend(passed.map(|(_, row)| (0, row)));
    }

    /// The row as it comes out if it goes around the node.
    fn around(
        &self,
        instance: &Instance,
        rows: &[Rows],
        doubt: Option<Tokens>,
    ) -> Result<Option<Rows>> {
        match &instance.bypass {
            Some(bypass) if self.picked(&bypass.picks, rows[0].clone(), doubt)?.is_none() => {
                self.handed_on(&rows[0], &instance.ports[0], &bypass.from_item).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// A row of a port, with these of the item's columns and no others of them.
    pub(super) fn handed_on(&self, row: &Rows, port: &Port, from_item: &SchemaRef) -> Result<Rows> {
        if from_item.fields().is_empty() && !port.is_item() {
            return Ok(row.clone());
        }
        let own = Rows::from(self.partition.item.to_batch(from_item)?);
        Ok(if port.is_item() { own } else { own.beside(row.clone()) })
    }

    pub(in crate::graph) fn certainty(&self, doubt: Option<Tokens>) -> Certainty {
        match (self.pass.mode, doubt) {
            (Mode::Plan(Branches::All), Some(_)) => Certainty::Highest,
            (Mode::Plan(Branches::Likely), Some(_)) => Certainty::Likely,
            _ => Certainty::Known,
        }
    }

    /// The rows that a condition picks. On values that a plan made up, it may well make no sense.
    pub(super) fn picked(
        &self,
        condition: &Condition,
        rows: Rows,
        doubt: Option<Tokens>,
    ) -> Result<Option<Rows>> {
        match self.certainty(doubt) {
            Certainty::Known => condition.filter(rows, &self.partition.item),
            Certainty::Likely => {
                Ok(condition.filter(rows, &self.partition.item).unwrap_or_default())
            }
            Certainty::Highest => Ok(Some(rows)),
        }
    }

    /// This frame's rows on a port, in pieces of which none is empty. A row that cannot be read halts.
    pub(super) fn read(&self, port: &Port, run: &mut NodeRun) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (feed, conditions) in &port.feeds {
            let mut add = |piece: Result<Piece>, doubt: Option<Tokens>| {
                let (path, rows) = match piece {
                    Ok(piece) if piece.rows.is_empty() || piece.path.is_apart(&self.path) => return,
                    Ok(piece) => (piece.path.within(&self.path), self.named(piece, port)),
                    Err(error) => return self.halt(run, &self.path, error.into()),
                };
                let picked = conditions.iter().try_fold(Some(rows), |rows, condition| {
                    rows.map_or(Ok(None), |rows| self.picked(condition, rows, doubt))
                });
                match picked {
                    Ok(rows) => pieces.extend(rows.map(|rows| Piece { path, rows })),
                    Err(error) => self.halt(run, &path, error.into()),
                }
            };
            let item = (self.walk.scope != Scope::Run).then_some(&self.walk.caller.key.item_id);
            let mut add_all = |found: Result<Vec<Piece>>, doubt| {
                [found].into_iter().flatten_ok().for_each(|piece| add(piece, doubt));
            };
            match *feed {
                Feed::Item => add(
                    Ok(Piece { path: Path::default(), rows: self.partition.item.clone() }),
                    None,
                ),
                Feed::Setup(table) => {
                    add_all(self.pass.sweep.graph.setup_tables[table].rows_of(item), None)
                }
                Feed::Stage(table) => {
                    let table = self.pass.stages.table(table);
                    add_all(table.rows.rows_of(item), table.left.doubt);
                }
                Feed::Cell { node, output } => {
                    for run in self.runs_of(node) {
                        run.output(output).for_each(|piece| add(Ok(piece.clone()), run.doubt));
                    }
                }
            }
        }
        pieces
    }

    fn named(&self, Piece { path, rows }: Piece, port: &Port) -> Rows {
        match path.variant.filter(|_| port.names_cells) {
            Some(variant) => {
                let variant = self.pass.sweep.run.variants[variant].name.clone();
                let names = vec![CellName { variant, repeat: path.repeat }; rows.len()];
                rows.beside(names)
            }
            None => rows,
        }
    }

    /// Whether its work has been superseded, so that nothing more is paid for it.
    pub(in crate::graph) fn is_closed(&self) -> bool {
        self.round.as_ref().is_some_and(|round| round.is_closed)
    }

    /// The round of the innermost loop.
    pub(in crate::graph) fn round(&self) -> u32 {
        self.round.as_ref().map_or(1, |round| round.number)
    }

    /// What tells a row from the caller's others in the same round: the cell that it belongs to if the
    /// caller is none, the later rounds of outer loops, and its path.
    pub(in crate::graph) fn label(&self, path: &Path) -> Option<String> {
        let variant = path.variant.filter(|_| self.walk.scope != Scope::Cell);
        let cell = variant.map(|variant| {
            let name = &self.pass.sweep.run.variants[variant].name;
            path.repeat
                .filter(|repeat| *repeat > 1)
                .map_or(name.to_string(), |repeat| format!("{name}#{repeat}"))
        });
        let rounds = std::iter::successors(self.round.as_ref(), |round| round.outer.round.as_ref());
        let outer = rounds.skip(1).filter(|round| round.number > 1).collect_vec();
        let outer = outer.iter().rev().map(|round| format!("{}-{}", round.name, round.number));
        cell.into_iter()
            .chain(outer)
            .chain(path.labels())
            .reduce(|label, next| format!("{label}/{next}"))
    }
}
