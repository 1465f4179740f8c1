//! Asana: tickets from a board, approvals from it, and specs and scores back to it.
//!
//! `client` speaks HTTP, and `task` is what it reads. `tickets` is the operator that makes a board the
//! input of a run; it only reads. All else belongs to `svep board`: `rules` say what the board has
//! decided and which writes are due, `outbox` makes each write once, and a [`Board`] applies them
//! to the `offers` of a `price` run, in the `wording` of each ticket's language.

mod client;
mod names;
mod offers;
mod outbox;
mod rules;
mod run;
mod task;
mod tickets;
mod wording;

pub use names::Names;
pub use run::{Action, Board, Effect, Report};
pub(super) use tickets::{inherited, unreadable};

use crate::graph::Operator;

/// The operators that know of boards.
pub const OPERATORS: &[Operator] = &[tickets::OPERATOR];
