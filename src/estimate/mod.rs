//! Estimating tickets: a request becomes a spec and an impact analysis, and two isolated agents size it.
//!
//! `rules` holds the protocol, `sources` what the agents may read, and `stand_in` the answers of the
//! `builtin` models.

mod rules;
mod sources;
mod stand_in;

pub use rules::answer::{Axis, Class, Confidence, Outcome};
pub use rules::compare::{Comparison, Decision, Difference, Verdict};
pub use rules::contract::Contract;
pub use rules::gate::Stamp;
pub use rules::history::{Finished, scale_from};
pub use rules::precheck::{impact_defects, spec_defects};
pub use rules::quote::Quotable;
pub use rules::repair::{Plainness, Repair, repairs};
pub use rules::scale::{Anchor, Scale};
pub use rules::written::{Written, deviation};
