//! The protocol as plain functions on plain types. Nothing here needs a run or calls a model.
//!
//! `documents` and `precheck` cover the spec and the analysis, which must state no `effort`. A sizing
//! agent's `reply`, which may cite by `pointers`, is completed to an `answer`. That is held to the
//! `contract`, which covers its `customer` text and its `quote`s, and those may first get a `repair`.
//! Two runs meet in `compare`, and the two axes in the `gate`.
//! A `scale` is read from a file, or built from a team's `history` with a `lexicon` of its wording.

mod answer;
mod compare;
mod contract;
mod customer;
pub mod documents;
mod effort;
mod escalation;
mod gate;
mod grounds;
mod history;
mod lexicon;
mod meaning;
mod pointers;
mod precheck;
mod protocol;
mod quote;
mod repair;
mod reply;
mod scale;
pub mod schema;
pub mod text;
mod written;

pub(super) use answer::{Axis, Class, Conclusion, Confidence, QuestionId, customer_entries};
pub(super) use compare::{Agreement, Comparison, Decision, Difference, are_close};
pub(super) use contract::Contract;
pub(super) use escalation::{Risk, risks};
pub(super) use gate::{Stamp, Trigger, flag, gate};
pub(super) use grounds::grounds;
pub(super) use history::{Finished, scale_from};
pub(super) use lexicon::{Lexicon, terms};
pub(super) use pointers::Numbered;
pub(super) use precheck::{impact_defects, parts_defects, spec_defects};
pub(super) use protocol::{Protocol, first_class_schema, first_score_schema};
pub(super) use quote::Quotable;
pub(super) use repair::{Plainness, Repair, repair};
pub(super) use reply::{Asked, Evidence, QUESTIONS};
pub(super) use scale::{Anchor, Scale};
pub(super) use written::{deviation, rewritten};
