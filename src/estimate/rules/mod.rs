//! The protocol as plain functions on plain types. Nothing here needs a run or calls a model.
//!
//! `documents` and `precheck` cover the spec and the analysis. A sizing `answer` is held to the
//! `contract`, which covers its `customer` text and its `quote`s, and those may first get a `repair`.
//! Two runs meet in `compare`, and the two axes in the `gate`.
//! A `scale` is read from a file, or built from a team's `history`.

pub(super) mod answer;
pub(super) mod compare;
pub(super) mod contract;
mod customer;
pub(super) mod documents;
pub(super) mod escalation;
pub(super) mod gate;
pub(super) mod history;
mod meaning;
pub(super) mod precheck;
pub(super) mod quote;
pub(super) mod repair;
pub(super) mod scale;
pub(super) mod schema;
pub(super) mod text;
pub(super) mod written;
