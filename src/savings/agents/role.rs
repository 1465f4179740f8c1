//! The agents: their phases and names, and how one of them is prompted.

use super::briefing::Briefing;
use super::stand_in::NAMES;
use crate::Result;
use crate::graph::{Attempt, Cell, Node, Template, Variable};
use crate::model::{Message, Outcome, Speaker, Step};

/// How many times an agent may try to answer in the form that is asked for.
pub const FORM_ATTEMPTS: u32 = 2;

pub const MANAGER: Role = Role { phase: "explore", name: "manager" };
pub const NAVIGATOR: Role = Role { phase: "explore", name: "navigator" };
pub const HYPOTHESISER: Role = Role { phase: "explore", name: "hypothesiser" };
pub const PROPOSER: Role = Role { phase: "debate", name: "proposer" };
pub const CHECKER: Role = Role { phase: "debate", name: "checker" };
pub const GENERATOR: Role = Role { phase: "generate", name: "generator" };

#[derive(Clone, Copy)]
pub struct Role {
    phase: &'static str,
    name: &'static str,
}

impl Role {
    pub fn step(self) -> Step {
        Step::new(self.phase, self.name)
    }

    /// Declares its calls, and compiles the prompt under the node's `key`.
    pub fn cast(self, node: &Node<'_>, key: &str, variables: &[&str]) -> Result<Part> {
        let step = node.step(self.phase, self.name, NAMES);
        Ok(Part { step, template: node.template(key, variables)? })
    }
}

/// A role together with its prompt.
pub struct Part {
    pub step: Step,
    template: Template,
}

impl Part {
    /// One user message: what is shown of the bundles, then the task.
    pub fn prompt(
        &self,
        cell: &Cell<'_>,
        briefings: &[Briefing],
        variables: &[(&str, Variable)],
    ) -> Result<Vec<Message>> {
        let mut text = cell.render(&self.template, variables)?;
        text.0.splice(..0, briefings.iter().map(|briefing| briefing.block.clone()));
        Ok(vec![Message::new(Speaker::User, text)])
    }
}

/// A value as one line of JSON, in a block with the variable's name.
pub fn json_line(value: &impl serde::Serialize) -> Variable {
    Variable::Text(serde_json::to_string(value).expect("its keys are text").into())
}

/// Whether the model or its provider turned the request down, so that asking again is of no use.
pub fn was_refused(attempt: &Attempt) -> bool {
    matches!(attempt.reply.outcome, Outcome::Refused | Outcome::Rejected)
}
