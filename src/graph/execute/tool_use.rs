//! One call of an MCP tool: answered by the journal if it can be, and else made and recorded.

use super::Mode;
use crate::graph::Cell;
use crate::mcp::Servers;
use crate::model::{Step, ToolCall};
use crate::tokens::Block;
use crate::{Halt, Hash};

const NAME: &str = "tool_result";

impl Cell<'_> {
    /// The result of `call`, which the reply at `step` made.
    pub async fn use_tool(
        &self,
        servers: &Servers,
        step: &Step,
        call: &ToolCall,
    ) -> Result<Block, Halt> {
        let journal = &self.run().journal;
        let Step { part, round, run, attempt, turn, .. } = step;
        let in_cell = (&self.key().item_id, self.key().repeat, self.caller.generation, turn, call);
        // A stored reply still serves when its variant or its node is renamed, and so must its results.
        let anywhere = Hash::of_json(&in_cell);
        let here = Hash::of_json(&(
            in_cell,
            &self.key().variant,
            &self.node.name,
            part,
            round,
            run,
            attempt,
        ));
        if let Some(text) = journal.index().result(here).map_err(Halt::pending)? {
            return Ok(Block::new(NAME, text));
        }
        let text = match (journal.index().result(anywhere).map_err(Halt::pending)?, self.pass.mode)
        {
            (Some(text), _) => text,
            (None, Mode::Live) => servers.call(call, self.model(step).given_timeout()).await?,
            (None, Mode::Plan(_)) => String::new(),
            (None, Mode::Replay) => {
                return Err(Halt::pending(
                    "it needs a tool's result that the journal does not have",
                ));
            }
        };
        let result = Block::new(NAME, text);
        if self.is_live() {
            journal.result(&[here, anywhere], &result).map_err(Halt::pending)?;
        }
        Ok(result)
    }
}
