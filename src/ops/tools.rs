//! All the tools of a `model` node, as one toolbox.

use std::borrow::Cow;

use futures::future::BoxFuture;

use crate::Halt;
use crate::graph::{Cell, Toolbox};
use crate::model::{Step, Tool, ToolCall};
use crate::tokens::Block;

/// What is on offer for one row.
pub(super) struct Offer<'a> {
    boxes: Vec<&'a dyn Toolbox>,
    tools: Cow<'a, [Tool]>,
}

impl<'a> Offer<'a> {
    /// `None` if there is nothing.
    pub fn of(boxes: impl Iterator<Item = &'a dyn Toolbox>, cell: &Cell<'_>) -> Option<Self> {
        let boxes: Vec<_> = boxes.filter(|toolbox| !toolbox.tools(cell).is_empty()).collect();
        let tools = match boxes[..] {
            [] => return None,
            [only] => only.tools(cell).into(),
            _ => boxes.iter().flat_map(|toolbox| toolbox.tools(cell)).cloned().collect(),
        };
        Some(Self { boxes, tools })
    }
}

impl Toolbox for Offer<'_> {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        &self.tools
    }

    /// A tool that does not exist is refused by the first toolbox.
    fn call<'a>(
        &'a self,
        cell: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        let has_it =
            |toolbox: &&&dyn Toolbox| toolbox.tools(cell).iter().any(|tool| tool.name == call.name);
        self.boxes.iter().find(has_it).unwrap_or(&self.boxes[0]).call(cell, step, call)
    }
}
