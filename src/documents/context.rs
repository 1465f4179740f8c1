//! What a prompt is given of a bundle in the context modes `whole` and `navigate`.

use super::frame::{DATA_NOTE, push_framed};
use super::{Bundle, Document, Scope};
use crate::Tokens;
use crate::tokens::count;

impl Bundle {
    /// The text that `whole` sends: every index and concept within the scope, framed as data.
    pub fn whole(&self, scope: &Scope) -> String {
        let mut text = self.whole_heading(scope);
        text.reserve(self.shown(scope).map(|shown| shown.id.len() + shown.text.len() + 40).sum());
        for document in self.shown(scope) {
            push_framed(&mut text, &document.path(), document.text);
        }
        text
    }

    /// The exact count of [`Self::whole`], without building or counting it.
    pub fn whole_tokens(&self, scope: &Scope) -> Tokens {
        count(&self.whole_heading(scope))
            + self.shown(scope).map(|shown| shown.framed_tokens()).sum()
    }

    /// The text that `navigate` sends: what there is, and how to get at it.
    pub fn pointer(&self, scope: &Scope) -> String {
        format!(
            "The project's documents are in the bundle `{}`, which has {} concepts.{} None of them \
             is in this prompt. Start with `read_bundle`, look through folders with `read_dir`, and \
             open what you rely on with `read_file`. Use only paths that you have been shown. \
             {DATA_NOTE}\n",
            self.id(),
            self.concepts_in(scope).count(),
            scope.note(),
        )
    }

    /// The concepts within a scope.
    pub fn concepts_in<'a>(&'a self, scope: &Scope) -> impl Iterator<Item = Document<'a>> {
        self.concepts.iter().filter(|concept| scope.contains(concept.id))
    }

    fn whole_heading(&self, scope: &Scope) -> String {
        format!("The whole of the bundle `{}` follows.{} {DATA_NOTE}\n", self.id(), scope.note())
    }

    fn shown<'a>(&'a self, scope: &Scope) -> impl Iterator<Item = Document<'a>> {
        let indexes = self.indexes.iter().filter(|index| scope.contains(index.id));
        indexes.chain(self.concepts_in(scope))
    }
}
