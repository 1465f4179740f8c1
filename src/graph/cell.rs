//! One cell at one node: all that a cell operator can read and do.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::checked::{CellNode, Instance};
use super::execute::{Mode, Pass, Seat, Trace};
use super::people::{Question, QuestionRow, question_id};
use super::template::{Template, Variable};
use super::{Context, ITEMS};
use crate::journal::Answer;
use crate::model::{Model, Step};
use crate::table::Row;
use crate::tokens::{Block, Text};
use crate::{CellKey, Halt, Result};

/// What a [`CellOperator`](super::CellOperator) works with.
pub struct Cell<'a> {
    pub(super) pass: &'a Pass,
    pub(super) seat: &'a Seat,
    pub(super) node: &'a CellNode,
    pub(super) instance: &'a Instance,
    /// One per port of the instance.
    pub(super) inputs: Vec<RecordBatch>,
    pub(super) upstream: Option<&'a Halt>,
    /// The batches pushed so far, each with the index of its output.
    pub(super) outputs: Mutex<Vec<(usize, RecordBatch)>>,
    pub(super) trace: Mutex<Trace>,
}

impl Cell<'_> {
    /// Which cell this is.
    pub fn key(&self) -> &CellKey {
        &self.seat.key
    }

    /// What holds for the whole run.
    pub fn run(&self) -> &Context {
        &self.pass.sweep.run
    }

    /// False while the run is only planned, checked or merged. An operator that writes anything outside
    /// the run's tables must then leave it alone.
    pub fn is_live(&self) -> bool {
        self.pass.mode == Mode::Live
    }

    /// Whether the run is only planned. An operator may then go on past an open question, as if it had
    /// the likeliest answer, so that the plan covers what comes after it.
    pub fn is_planning(&self) -> bool {
        matches!(self.pass.mode, Mode::Plan(_))
    }

    /// For a node with `always`: the gravest halt of the nodes before it.
    pub fn halted_upstream(&self) -> Option<&Halt> {
        self.upstream
    }

    /// This cell's rows on a port. A setup table gives its item's rows if it has an `item_id`, else all.
    ///
    /// # Panics
    /// If the port is not connected, which [`Node::has`](super::Node::has) tells when the operator is built.
    pub fn batch(&self, port: &str) -> &RecordBatch {
        let position = self.instance.ports.iter().position(|known| known.name == port);
        &self.inputs
            [position.unwrap_or_else(|| panic!("`{}` has no port `{port}`", self.node.name))]
    }

    /// [`Self::batch`] as typed rows.
    pub fn rows<R: Row>(&self, port: &str) -> Result<Vec<R>> {
        let batch = self.batch(port);
        if batch.num_rows() == 0 { Ok(Vec::new()) } else { R::from_batch(batch) }
    }

    /// The cell's row of `items`, without the `--truth` column.
    pub fn item(&self) -> &RecordBatch {
        self.batch(ITEMS)
    }

    /// Adds rows to an output. They keep the order in which they are pushed.
    pub fn push<R: Row>(&self, output: &str, rows: &[R]) {
        if !rows.is_empty() {
            self.push_batch(output, R::to_batch(rows));
        }
    }

    /// As [`Self::push`]. Columns are matched by name, and those that the batch lacks are null.
    ///
    /// # Panics
    /// If the operator did not declare the output.
    pub fn push_batch(&self, output: &str, batch: RecordBatch) {
        let position = self.node.outputs.iter().position(|(name, _)| *name == output);
        let position =
            position.unwrap_or_else(|| panic!("`{}` has no output `{output}`", self.node.name));
        self.outputs.lock().push((position, batch));
    }

    /// Renders a prompt.
    pub fn render(&self, template: &Template, variables: &[(&str, Variable)]) -> Result<Text> {
        template.render(variables, &self.pass.sweep.blocks)
    }

    /// A block, counted only if no cell has made the same one lately.
    pub fn block(&self, name: &str, text: impl AsRef<str> + Into<Arc<str>>) -> Block {
        self.pass.sweep.blocks.block(name, text)
    }

    /// The model that this cell's variant uses for a step.
    pub fn model(&self, step: &Step) -> &Model {
        self.pass.sweep.models.model(&self.run().variants[self.seat.variant].name, step)
    }

    /// Puts a question in the table `questions`, and gives its answer if it has one. While it has none,
    /// the operator decides what becomes of the cell: usually [`Halt::waiting`].
    pub fn ask(&self, question: &Question<'_>) -> Option<&Answer> {
        let answer = self.answer(question.kind, question.subject);
        self.trace.lock().questions.push(QuestionRow::new(self.key(), question, answer));
        answer
    }

    /// The answer to one of this cell's questions, without asking it.
    pub fn answer(&self, kind: &str, subject: &str) -> Option<&Answer> {
        self.run().journal.index().answer(question_id(self.key(), kind, subject))
    }
}
