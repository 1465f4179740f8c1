//! Language models: the providers, and around them retry, limits, budget and prices.

mod reply;
mod request;

pub use reply::{Outcome, Reply, Said, Usage};
pub use request::{Call, Message, OutputSchema, Request, Speaker, StandIn, Step, Tool, ToolCall};
