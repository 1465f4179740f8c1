//! Language models: the providers, and around them retry, limits, budget and prices.
//!
//! A [`Config`] is what the user wrote. [`Models::resolve`] turns it into one [`Model`] per variant
//! and phase, each on an `endpoint`. [`Models::send`] takes a [`Call`] through the `gate` (slots,
//! rate limits, cool-downs and the `budget`) to its provider, and decides from the `fault` whether
//! to try again, fail the cell or stop an endpoint. A provider only turns one request into one
//! reply or fault: `wire` for the HTTP APIs, `command` and `scripted`. With `--batch`, `batch` puts
//! requests aside instead, and submits them after the pass.

mod batch;
mod bills;
mod budget;
mod command;
mod config;
mod custom;
mod endpoint;
mod fault;
mod gate;
mod models;
mod naming;
mod price;
mod reply;
mod request;
mod resolve;
mod resolved;
mod scripted;
mod secret;
mod send;
mod wire;

pub use batch::BatchLog;
pub use budget::{Amount, Limits, Spent};
pub use config::{Config, Provider, SETTINGS, VariantSpec};
pub use custom::CustomProvider;
pub(crate) use endpoint::{causes, is_loopback};
pub(crate) use fault::retry_after;
pub use models::Models;
pub use reply::{Outcome, Reply, Route, Said, Usage};
pub use request::{Call, Message, OutputSchema, Request, Speaker, StandIn, Step, Tool, ToolCall};
pub use resolved::Model;
pub(crate) use secret::Secrets;
pub use send::Trail;
