//! One cell, or one of its rows, at one node: all that a cell operator can read and do.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use parking_lot::Mutex;

use super::checked::{CellNode, Instance, NodeOutput};
use super::execute::{Caller, Frame, Mode, Pass, Trace};
use super::inbox::{self, Asked};
use super::list::{ListColumn, MOST_ROWS};
use super::path::{Mark, Path, Piece};
use super::people::{Question, QuestionRow, question_id};
use super::{Context, ITEMS};
use super::{Template, Variable, media};
use crate::journal::Answer;
use crate::model::{Model, Step};
use crate::table::{Row, Rows, column_names, conform};
use crate::tokens::{Block, Text};
use crate::{CellKey, Halt, Result, VariantName};

/// What a [`CellOperator`](super::CellOperator) works with.
pub struct Cell<'a> {
    pub(super) pass: &'a Pass,
    pub(super) caller: &'a Caller,
    pub(super) frame: &'a Frame<'a>,
    /// Where its rows stand.
    pub(super) path: Path,
    /// That of the node.
    pub(super) index: usize,
    pub(super) node: &'a CellNode,
    pub(super) instance: &'a Instance,
    /// One per port of the instance.
    pub(super) inputs: Vec<Input>,
    pub(super) upstream: Option<&'a Halt>,
    /// The rows pushed so far, each with the index of its output.
    pub(super) outputs: Mutex<Vec<(usize, Piece)>>,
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
        &self.caller.key
    }

    /// What holds for the whole run.
    pub fn run(&self) -> &Context {
        &self.pass.sweep.run
    }

    /// False while the run is only planned, checked or merged. An operator that writes anything outside
    /// the run's tables must then leave it alone.
    pub fn is_live(&self) -> bool {
        self.pass.has_effects.store(true, std::sync::atomic::Ordering::Relaxed);
        self.pass.mode == Mode::Live
    }

    /// Whether the run is only planned. An operator may then go on past an open question, as if it had
    /// the likeliest answer, so that the plan covers what comes after it.
    pub fn is_planning(&self) -> bool {
        matches!(self.pass.mode, Mode::Plan(_))
    }

    /// Whether the reply that a [`Rule`](super::Rule) is given was accepted under earlier rules, and has
    /// been acted on. The rule then reads it, and holds nothing against it that it can read past.
    pub fn is_reading_accepted(&self) -> bool {
        self.trace.lock().is_reading_accepted
    }

    /// Has the rules read a stored reply. What they push stays only if `stands` says so of the result.
    pub(crate) fn reread<T>(
        &self,
        is_accepted: bool,
        read: impl FnOnce() -> T,
        stands: impl FnOnce(&T) -> bool,
    ) -> T {
        let pushed = self.outputs.lock().len();
        self.trace.lock().is_reading_accepted = is_accepted;
        let result = read();
        self.trace.lock().is_reading_accepted = false;
        if !stands(&result) {
            self.outputs.lock().truncate(pushed);
        }
        result
    }

    /// For a node that runs despite halts: the gravest of those that would have held it back.
    pub fn halted_upstream(&self) -> Option<&Halt> {
        self.upstream
    }

    /// For such a node: the nodes after it are not held back by this row's members that have halted.
    pub(crate) fn leave_out_halted_members(&self) {
        self.trace.lock().leaves_out_members = true;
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

    /// The row that a row operator is run for, as an `R`.
    pub fn row<R: Row>(&self) -> Result<R> {
        Ok(self.current().to_vec()?.swap_remove(0))
    }

    /// That row, in whatever form it has.
    pub fn current(&self) -> &Rows {
        &self.inputs[0].pieces[0]
    }

    /// The rows on a port, in whatever forms they have.
    pub fn pieces(&self, port: &str) -> &[Rows] {
        &self.input(port).0.pieces
    }

    /// The round of the innermost loop that the node is in, or 1.
    pub fn round(&self) -> u32 {
        self.frame.round()
    }

    /// What tells this row from the cell's others in the same round, such as `spec-2/part-1`.
    pub fn label(&self) -> Option<String> {
        self.frame.label(&self.path)
    }

    /// A step at this row's place.
    pub fn place(&self, step: &Step) -> Step {
        Step { part: self.label().map(Into::into), round: self.round(), ..step.clone() }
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
    /// If the operator did not declare the output.
    pub fn push<R: Row>(&self, output: &str, rows: impl Into<Vec<R>>) {
        debug_assert!(
            column_names(&R::schema()).iter().all(|name| self
                .output(output)
                .1
                .columns
                .index_of(name)
                .is_ok()),
            "`{output}` is declared with other columns"
        );
        self.push_at(output, self.path.clone(), rows.into().into());
    }

    /// As [`Self::push`]. Columns are matched by name, and those that the batch lacks are null.
    ///
    /// # Panics
    /// If the operator did not declare the output, or declared a column with another type.
    pub fn push_batch(&self, output: &str, batch: RecordBatch) {
        let batch = conform(batch, &self.output(output).1.columns);
        self.push_at(
            output,
            self.path.clone(),
            batch.expect("an output has the types that were declared").into(),
        );
    }

    /// Hands a row operator's row on with more columns, which are one row. The output is declared
    /// with [`Node::beside`](super::Node::beside).
    pub fn push_beside(&self, output: &str, added: impl Into<Rows>) {
        self.push_at(output, self.path.clone(), self.beside(added.into()));
    }

    /// Adds rows that belong to one of the item's cells, from a node that runs once for them all.
    pub fn push_for<R: Row>(&self, variant: &VariantName, repeat: u32, output: &str, rows: Vec<R>) {
        let variant = self.run().variants.iter().position(|it| it.name == *variant);
        self.push_at(output, Path::new(variant, Some(repeat)), rows.into());
    }

    /// Hands it on as it is.
    pub fn pass_on(&self, output: &str) {
        self.push_beside(output, Rows::blank());
    }

    /// Hands it on once with each of these rows beside it. Each goes its own way, under its id.
    pub fn push_each(&self, output: &str, members: Vec<(Arc<str>, Rows)>) {
        let of = members.len();
        for ((id, member), number) in members.into_iter().zip(1..) {
            let mark = Mark { node: self.index, name: None, id: Some(id), number, of, weight: 1 };
            self.push_at(output, self.path.child(mark), self.beside(member));
        }
    }

    /// Hands it on once for each member of its list, each with a path of its own.
    pub(crate) fn push_members(&self, output: &str, list: &ListColumn) -> Result<(), Halt> {
        let members = list.members(self.current(), self.item(), self.certainty())?;
        let (of, weight) = (members.rows.len(), members.weight);
        let width = self.path.width().saturating_mul(of);
        if width > MOST_ROWS {
            return Err(Halt::failed(format!(
                "lists within lists would make {width} rows of one, past the limit of {MOST_ROWS}"
            )));
        }
        for (member, number) in members.rows.into_iter().zip(1..) {
            let mark = Mark {
                node: self.index,
                name: Some(list.name.clone()),
                id: None,
                number,
                of,
                weight,
            };
            self.push_at(output, self.path.child(mark), self.beside(member));
        }
        Ok(())
    }

    fn beside(&self, added: Rows) -> Rows {
        if self.instance.ports[0].is_item() { added } else { self.current().clone().beside(added) }
    }

    /// Whether anything reads an output. If not, its rows need not be made.
    pub fn wants(&self, output: &str) -> bool {
        self.output(output).1.wanted
    }

    fn push_at(&self, output: &str, path: Path, rows: Rows) {
        let (position, output) = self.output(output);
        if output.wanted && !rows.is_empty() {
            let mut outputs = self.outputs.lock();
            outputs.push((position, Piece { path, rows }));
        }
    }

    fn output(&self, output: &str) -> (usize, &NodeOutput) {
        let found = self.node.outputs.iter().find_position(|known| known.name == output);
        found.unwrap_or_else(|| panic!("`{}` has no output `{output}`", self.node.name))
    }

    /// Renders a prompt, with the files that it attaches.
    pub fn render(&self, template: &Template, variables: &[(&str, Variable)]) -> Result<Text> {
        let blocks = &self.pass.sweep.blocks;
        match template.render(variables, blocks)? {
            text if template.may_attach() => media::fill(text, self.run().input_folder(), blocks),
            text => Ok(text),
        }
    }

    /// A block, counted only if no cell has made the same one lately.
    pub fn block(&self, name: &str, text: impl AsRef<str> + Into<Arc<str>>) -> Block {
        self.pass.sweep.blocks.block(name, text)
    }

    /// The model that this cell's variant uses for a step.
    pub fn model(&self, step: &Step) -> &Model {
        self.pass.sweep.models.model(&self.caller.models, step)
    }

    /// Puts a question in the table `questions`, and gives its answer if it has one. While it has none,
    /// the operator decides what becomes of the cell: usually [`Halt::waiting`].
    pub fn ask(&self, question: &Question<'_>) -> Option<&Answer> {
        self.ask_about(question, None)
    }

    /// As [`Self::ask`]. In an inbox, `about` stands for the question in place of its text, which may then
    /// change without a form being lost.
    pub fn ask_about(&self, question: &Question<'_>, about: Option<&str>) -> Option<&Answer> {
        let known = self.answer(question.kind, question.subject);
        let asked = Asked { item: &self.key().item_id, question, about };
        let answer = self.answer_in_inbox(&asked, known).or(known);
        self.trace.lock().questions.push(QuestionRow::new(self.key(), question, answer));
        // One that has been taken back is stored as a word that is none of the choices.
        let is_choice = |word| question.choices.iter().any(|it| it.split(' ').next() == Some(word));
        answer.filter(|answer| is_choice(answer.decision.as_str()))
    }

    /// The answer in a form, if it is a later word than the journal has. An open question gets a form.
    fn answer_in_inbox(&self, asked: &Asked<'_>, known: Option<&Answer>) -> Option<&Answer> {
        let (run, Question { kind, subject, .. }) = (self.run(), asked.question);
        let inbox = run.inbox.as_ref()?;
        let tell = |error: crate::Error| run.notice(format!("--inbox: {error}"));
        let Some(form) = inbox.form(asked) else {
            let is_open = known.is_none() && asked.question.default.is_none();
            if is_open && !self.frame.is_closed() && self.is_live() {
                inbox.post(asked).unwrap_or_else(tell);
            }
            return None;
        };
        let answer = form.answer.as_ref()?;
        let is_outdated = |known: &Answer| {
            !inbox::says_the_same(known, answer)
                && (known.source == inbox::Inbox::SOURCE || known.at < answer.at)
        };
        let is_news = known.is_none_or(is_outdated);
        if is_news && known.is_some() && self.pass.sweep.graph.pipeline.keeps_results() {
            let error = "results that stand rest on an earlier answer, so this one is not taken";
            tell(crate::Error::new(error).at(form.path.display()));
            return None;
        }
        if is_news && self.is_live() {
            let id = question_id(self.key(), kind, subject);
            run.journal.answer(self.key(), id, answer.clone()).unwrap_or_else(tell);
        }
        is_news.then_some(answer)
    }

    /// The answer to one of this cell's questions, without asking it.
    pub fn answer(&self, kind: &str, subject: &str) -> Option<&Answer> {
        let mut cells = self.pass.sweep.reuse.every_key(self.key());
        cells.find_map(|cell| self.run().journal.index().answer(question_id(&cell, kind, subject)))
    }
}
