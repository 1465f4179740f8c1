//! A job's life in `price`, whose order is in `pipelines/price`.
//!
//! A `case` is the row that goes round. `drafts` takes it to an approved spec, and `versions` says what
//! each of its versions has come to and starts the next when a person reopens it. `guard` sizes it again.

mod case;
mod drafts;
mod guard;
mod tables;
mod versions;

pub(super) use case::{APPROVAL, APPROVE, CORRECTION, REJECT, RESPEC};
pub(super) use guard::{Finding, Move};
pub(super) use tables::{Price, PriceState, Standing, Version};

use crate::graph::Operator;

pub const OPERATORS: &[Operator] = &[
    Operator::row("estimate.open", drafts::open),
    Operator::row("estimate.request", drafts::request),
    Operator::row("estimate.drafted", drafts::drafted),
    Operator::row("estimate.proposal", drafts::proposal),
    Operator::row("estimate.answered", drafts::answered),
    Operator::row("estimate.reopen", versions::reopen),
    Operator::row("estimate.price", versions::price),
    Operator::cell("estimate.current", versions::current),
    Operator::table("estimate.priced", guard::priced),
    Operator::row("estimate.moves", guard::moves),
];
