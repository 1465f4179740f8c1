//! Finding savings: cost lines, the validator and its Monte Carlo, and the agents.
//!
//! A price [`Schedule`] gives the [`Baseline`]. A [`Mandate`] lists approaches, and each approach
//! states a [`Candidate`] or has the `agents` work one out. The [`Validator`] holds a candidate to
//! the baseline, simulates its uncertain prices, and gives a [`Ruling`]. Experts' `verdicts` have the
//! last word, and [`counted`] says what each claim that stands adds to the total. `operators` puts all
//! this into a graph, and `report` before a reader.

mod agents;
mod amount;
mod binding;
mod candidate;
mod costs;
mod cut;
mod joint;
mod mandate;
mod operators;
mod register;
mod report;
mod simulation;
#[cfg(test)]
mod testing;
mod validator;
mod verdicts;
mod wording;

pub use amount::Amount;
pub use candidate::{AffectedLine, Band, Basis, Candidate, Distribution, NewCost};
pub use costs::{Baseline, CostLine, Miss, Priced, Schedule};
use costs::{COST_ROLES, CostNote};
pub use joint::{Claim, counted};
use mandate::MANDATE_ROLES;
pub use mandate::{AnswerKey, Approach, ApproachRow, Mandate};
pub use operators::{AnswerKeyRow, MandateRow};
use operators::{RuledCandidate, Site, Validation};
pub use register::register;
pub use simulation::{Bar, Forecast, Percentile};
pub use validator::{
    AssessedLine, Assessment, ClaimGate, Ground, Rules, Ruling, Validator, Validity,
};

/// A name as it is compared: its letters and digits, in lower case.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// What share of the whole a part is, unless the whole is nothing.
fn share(part: impl Into<f64>, whole: impl Into<f64>) -> Option<f64> {
    let whole = whole.into();
    (whole > 0.0).then(|| part.into() / whole)
}
