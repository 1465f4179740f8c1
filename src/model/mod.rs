//! Language models: the providers, and around them retry, limits, budget and prices.
//!
//! A [`Config`] is what the user wrote. [`Models::resolve`] turns it into one [`Model`] per variant
//! and phase, each on an `endpoint`. [`Models::send`] takes a [`Call`] through the `gate` (slots,
//! rate limits, outages and the `account`) to its provider, and decides from the `fault` whether
//! to try again, wait, fail the cell or stop an endpoint. A provider only turns one request into one
//! reply or fault: `wire` for the HTTP APIs, `command`, `code` and `scripted`. With `--batch`, `batch` puts
//! requests aside instead, and submits them after the pass.

mod account;
mod address;
mod batch;
mod catalogue;
mod code;
mod command;
mod config;
mod custom;
mod endpoint;
mod fault;
mod fingerprint;
mod gate;
mod google;
mod http;
mod lanes;
mod lenient;
mod models;
mod naming;
mod preset;
mod price;
mod quota;
mod reply;
mod request;
mod resolve;
mod resolved;
mod scripted;
mod secret;
mod send;
mod sending;
mod stops;
mod truncation;
mod wire;

pub use account::{Limits, Reservation, Spent, Tally};
pub use batch::BatchLog;
pub use code::{COLUMNS, Parameter};
pub use config::{Config, EMBEDDER, Provider, VariantSpec};
pub use custom::CustomProvider;
pub use models::Models;
pub use price::{Terms, Tier};
pub use reply::{Invoice, Notes, Outcome, Reply, Route, Said, Usage};
pub use request::{Call, Message, OutputSchema, Request, Speaker, StandInFn, Step, Tool, ToolCall};
pub use resolved::Model;
pub use sending::Trail;

pub(crate) use address::is_loopback;
pub(crate) use code::Function;
pub(crate) use config::SETTINGS;
pub(crate) use endpoint::causes;
pub(crate) use fault::retry_after;
pub(crate) use request::referred;
pub(crate) use secret::{Secrets, is_secret};
