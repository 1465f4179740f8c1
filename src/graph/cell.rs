//! One cell at one node: all that a cell operator can read and do.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use parking_lot::Mutex;

use super::checked::{CellNode, Instance};
use super::execute::{Mode, Pass, Seat, Trace};
use super::people::{Question, QuestionRow, question_id};
use super::{Context, ITEMS};
use super::{Template, Variable};
use crate::journal::Answer;
use crate::model::{Model, Step};
use crate::table::{Row, Rows, conform};
use crate::tokens::{Block, Text};
use crate::{CellKey, Halt, Result};

/// What a [`CellOperator`](super::CellOperator) works with.
pub struct Cell<'a> {
    pub(super) pass: &'a Pass,
    pub(super) seat: &'a Seat,
    pub(super) node: &'a CellNode,
    pub(super) instance: &'a Instance,
    /// One per port of the instance.
    pub(super) inputs: Vec<Input>,
    pub(super) upstream: Option<&'a Halt>,
    /// The rows pushed so far, each with the index of its output.
    pub(super) outputs: Mutex<Vec<(usize, Rows)>>,
    pub(super) trace: Mutex<Trace>,
}

/// A cell's rows on one port.
pub(super) struct Input {
    pieces: Vec<Rows>,
    stacked: OnceLock<RecordBatch>,
}

impl From<Vec<Rows>> for Input {
    fn from(pieces: Vec<Rows>) -> Self {
        Self { pieces, stacked: OnceLock::new() }
    }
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
        let (Input { pieces, stacked }, schema) = self.input(port);
        if let [only] = &pieces[..]
            && let Some(batch) = only.as_batch().filter(|batch| batch.schema_ref() == schema)
        {
            return batch;
        }
        stacked.get_or_init(|| {
            Rows::stack(pieces, schema).expect("a port's columns are those of the tables it reads")
        })
    }

    /// [`Self::batch`] as typed rows, whose columns [`Node::expect`](super::Node::expect) has checked.
    pub fn rows<R: Row>(&self, port: &str) -> Result<Vec<R>> {
        let pieces = self.input(port).0.pieces.iter().map(Rows::to_vec);
        pieces.process_results(|pieces| pieces.concat())
    }

    fn input(&self, port: &str) -> (&Input, &SchemaRef) {
        let mut inputs = self.inputs.iter().zip(&self.instance.ports);
        let found = inputs.find(|(_, known)| known.name == port);
        let (input, port) =
            found.unwrap_or_else(|| panic!("`{}` has no port `{port}`", self.node.name));
        (input, &port.columns)
    }

    /// The cell's row of `items`, without the `--truth` column.
    pub fn item(&self) -> &RecordBatch {
        self.batch(ITEMS)
    }

    /// Adds rows to an output. They keep the order in which they are pushed.
    ///
    /// # Panics
    /// Unless every variant's operator declared the output with the rows' columns.
    pub fn push<R: Row>(&self, output: &str, rows: impl Into<Vec<R>>) {
        let rows = rows.into();
        if !rows.is_empty() {
            let (position, schema) = self.output(output);
            assert_eq!(*schema, R::schema(), "`{output}` is declared with other columns");
            self.outputs.lock().push((position, rows.into()));
        }
    }

    /// As [`Self::push`]. Columns are matched by name, and those that the batch lacks are null.
    ///
    /// # Panics
    /// If the operator did not declare the output, or declared a column with another type.
    pub fn push_batch(&self, output: &str, batch: RecordBatch) {
        let (position, schema) = self.output(output);
        let batch = conform(batch, schema).expect("an output has the types that were declared");
        if batch.num_rows() > 0 {
            self.outputs.lock().push((position, batch.into()));
        }
    }

    fn output(&self, output: &str) -> (usize, &SchemaRef) {
        let found = self.node.outputs.iter().find_position(|(name, _)| *name == output);
        let (position, (_, schema)) =
            found.unwrap_or_else(|| panic!("`{}` has no output `{output}`", self.node.name));
        (position, schema)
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
