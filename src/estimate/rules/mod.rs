//! The protocol as plain functions on plain types. Nothing here needs a run or calls a model.
//!
//! `documents` and `precheck` cover the spec and the analysis, which must state no `effort`. A sizing
//! agent's `reply`, which may cite by `pointers`, is completed to an `answer`. That is held to the
//! `contract`, which covers its `customer` text and its `quote`s, and those may first get a `repair`.
//! Two runs meet in `compare`, and the two axes in the `gate`.
//! A `scale` is read from a file, or built from a team's `history` with a `lexicon` of its wording.

pub(super) mod answer;
pub(super) mod compare;
pub(super) mod contract;
mod customer;
pub(super) mod documents;
mod effort;
pub(super) mod escalation;
pub(super) mod gate;
pub(super) mod grounds;
pub(super) mod history;
pub(super) mod lexicon;
mod meaning;
pub(super) mod pointers;
pub(super) mod precheck;
pub(super) mod protocol;
pub(super) mod quote;
pub(super) mod repair;
pub(super) mod reply;
pub(super) mod scale;
pub(super) mod schema;
pub(super) mod text;
pub(super) mod written;
