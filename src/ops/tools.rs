//! All the tools of a `model` node, as one toolbox.

use std::borrow::Cow;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::Halt;
use crate::graph::{Cell, Toolbox};
use crate::mcp::Servers;
use crate::model::{Step, Tool, ToolCall};
use crate::tokens::Block;

/// What is on offer for one row.
pub(super) struct Offer<'a> {
    boxes: Vec<&'a dyn Toolbox>,
    servers: Option<&'a Servers>,
    tools: Cow<'a, [Tool]>,
}

impl<'a> Offer<'a> {
    /// `None` if there is nothing.
    pub fn of(
        boxes: impl Iterator<Item = &'a dyn Toolbox>,
        servers: Option<&'a Servers>,
        cell: &Cell<'_>,
    ) -> Result<Option<Self>, Halt> {
        let boxes: Vec<_> = boxes.filter(|toolbox| !toolbox.tools(cell).is_empty()).collect();
        let mut tools: Cow<_> = match boxes[..] {
            [only] => only.tools(cell).into(),
            _ => boxes.iter().flat_map(|toolbox| toolbox.tools(cell)).cloned().collect(),
        };
        if let Some(servers) = servers {
            let theirs = servers.tools(&tools)?;
            tools.to_mut().extend(theirs);
        }
        Ok((!tools.is_empty()).then_some(Self { boxes, servers, tools }))
    }
}

impl Toolbox for Offer<'_> {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        &self.tools
    }

    /// A tool that does not exist is refused by the servers, or else by the first toolbox.
    fn call<'a>(
        &'a self,
        cell: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        let has_it =
            |toolbox: &&&dyn Toolbox| toolbox.tools(cell).iter().any(|tool| tool.name == call.name);
        match (self.boxes.iter().find(has_it), self.servers) {
            (None, Some(servers)) => cell.use_tool(servers, step, call).boxed(),
            (own, _) => own.unwrap_or_else(|| &self.boxes[0]).call(cell, step, call),
        }
    }
}
