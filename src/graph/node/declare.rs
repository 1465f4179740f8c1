//! What an operator says of itself while it is built.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Node;
use crate::Tokens;
use crate::model::Step;

/// What an operator says of itself, above all which model calls it makes.
#[derive(Debug, Clone, Default)]
pub struct Declarations {
    /// Its phases, with or without calls.
    pub phases: IndexSet<Arc<str>>,
    /// The phase and role of each kind of call.
    pub steps: Vec<Step>,
    /// The `builtin` models that it can answer as. The first is the one that plans use.
    pub stand_ins: Vec<&'static str>,
    /// Texts that a step is sure to send: what each is, and its size.
    pub certain_prompts: Vec<(Step, String, Tokens)>,
    /// See [`Node::gives_columns`].
    pub columns: Vec<String>,
    /// See [`Node::embeds`].
    pub embeds: bool,
    /// See [`Node::despite_halts`].
    pub(in crate::graph) despite_halts: bool,
    /// Whether it computes with its rows as the pipeline's file says.
    pub(in crate::graph) has_expressions: bool,
}

impl Node<'_> {
    /// Declares that the operator runs though something before it has halted, to record how far that
    /// came. One that runs per cell then runs with no rows too.
    pub fn despite_halts(&self) {
        self.seen.lock().declarations.despite_halts = true;
    }

    /// Declares a kind of model call, and gives its first step. `stand_ins` are the `builtin` models
    /// that the operator can answer as.
    pub fn step(&self, phase: &str, role: &str, stand_ins: &[&'static str]) -> Step {
        let step = Step::new(phase, role);
        let declarations = &mut self.seen.lock().declarations;
        declarations.phases.insert(step.phase.clone());
        declarations.steps.push(step.clone());
        declarations.stand_ins = stand_ins.to_vec();
        step
    }

    /// Declares that the operator uses embeddings where a variant has a model for them.
    pub fn embeds(&self) {
        self.seen.lock().declarations.embeds = true;
    }

    /// Declares the columns that its steps can give to a user's own code.
    pub fn gives_columns(&self, names: &[&str]) {
        self.seen.lock().declarations.columns = names.iter().map(|&name| name.into()).collect();
    }

    /// Declares a phase that may make no call, so that the table `tokens` shows it.
    pub fn phase(&self, phase: &str) {
        self.seen.lock().declarations.phases.insert(phase.into());
    }

    /// Declares that `step` will send `what`, so that a model whose window cannot hold it is refused
    /// before any call.
    pub fn will_send(&self, step: &Step, what: impl Into<String>, tokens: Tokens) {
        self.seen.lock().declarations.certain_prompts.push((step.clone(), what.into(), tokens));
    }
}
