//! What a node leaves behind.

use std::sync::Arc;

use parking_lot::Mutex;

use super::guess::{Guess, Guesswork};
use super::halts::RowHalt;
use crate::graph::engine_tables::CallRow;
use crate::graph::path::{Path, Piece};
use crate::graph::people::QuestionRow;
use crate::graph::token_tables::Prompt;
use crate::{Hash, Tokens};

/// How one node went for one caller.
#[derive(Default)]
pub(super) struct NodeRun {
    /// The rows that it gave, each with the index of its output.
    pub outputs: Vec<(usize, Piece)>,
    /// Its own halts, and those of the nodes before it.
    pub halts: Vec<Arc<RowHalt>>,
    /// Those of members that a row has gone on without. They count against the cell, and hold nothing back.
    pub left_out: Vec<Arc<RowHalt>>,
    /// If a plan has guessed replies on the way here: by how many tokens they could be longer.
    pub doubt: Option<Tokens>,
    pub trace: Mutex<Trace>,
}

impl NodeRun {
    pub fn output(&self, index: usize) -> impl Iterator<Item = &Piece> {
        self.outputs.iter().filter(move |(output, _)| *output == index).map(|(_, piece)| piece)
    }

    pub fn add_outputs(&mut self, outputs: Vec<(usize, Piece)>) {
        append(&mut self.outputs, outputs);
    }

    /// One that has come by two ways is kept once.
    pub fn add_halts(&mut self, halts: impl Iterator<Item = Arc<RowHalt>>) {
        let mut halts = halts.peekable();
        if halts.peek().is_some() {
            let mut known: foldhash::HashSet<_> = self.halts.iter().map(Arc::as_ptr).collect();
            self.halts.extend(halts.filter(|halt| known.insert(Arc::as_ptr(halt))));
        }
    }

    /// Lets the row at `path` go on without its members that have halted.
    pub fn leave_out_members(&mut self, path: &Path) {
        self.left_out.extend(self.halts.extract_if(.., |halt| halt.path.is_member_of(path)));
    }

    /// Nothing waits for work that has been superseded, and no fault of it counts.
    pub fn close(&mut self) {
        self.halts.clear();
        self.left_out.clear();
        self.trace.get_mut().questions.retain(|question| question.answered_at.is_some());
    }

    /// Adds what the same node did in another round. Its halts are the loop's affair.
    pub fn append(&mut self, other: Self) {
        self.add_outputs(other.outputs);
        append(&mut self.left_out, other.left_out);
        self.doubt = self.doubt.max(other.doubt);
        self.trace.get_mut().append(other.trace.into_inner());
    }
}

/// What a node leaves behind besides its rows.
#[derive(Default)]
pub(in crate::graph) struct Trace {
    pub calls: Vec<CallRow>,
    pub prompts: Vec<Prompt>,
    pub questions: Vec<QuestionRow>,
    /// For a node that keeps its results: the keys of this row's calls.
    pub keys: Vec<Hash>,
    /// See [`Cell::is_reading_accepted`](crate::graph::Cell::is_reading_accepted).
    pub is_reading_accepted: bool,
    /// See [`Cell::leave_out_halted_members`](crate::graph::Cell::leave_out_halted_members).
    pub leaves_out_members: bool,
    pub guesses: Vec<Guess>,
    pub doubt: Guesswork,
    /// Whether the cell's first try, which failed, made one of the same calls.
    pub tried_before: bool,
}

impl Trace {
    /// What it says of the cell, without its lists.
    pub(super) fn flags(&self) -> Self {
        Self { tried_before: self.tried_before, ..Self::default() }
    }

    /// All of it. The flags stay, for the cells that share the node.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, self.flags())
    }

    pub(super) fn append(&mut self, other: Self) {
        append(&mut self.calls, other.calls);
        append(&mut self.prompts, other.prompts);
        append(&mut self.questions, other.questions);
        append(&mut self.guesses, other.guesses);
        self.tried_before |= other.tried_before;
    }
}

/// Most nodes have one row, whose lists then need not be copied.
fn append<T>(list: &mut Vec<T>, mut more: Vec<T>) {
    if list.is_empty() { *list = more } else { list.append(&mut more) }
}
