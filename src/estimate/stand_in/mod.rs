//! The `builtin` models for tickets. They are rules, not language models, and compute from their input.
//!
//! Both write the same `documents`, by extraction from the ticket. They differ in `sizing`: `nearest`
//! goes by the ticket's words, held against the anchors', and `typical` answers the middle.

pub(super) mod documents;
pub(super) mod sizing;

use super::rules::documents::{PROBLEM, section, title};

/// What a job is about: its part, or else the title and the problem of its spec.
fn subject<'a>(spec: &'a str, part: Option<&'a str>) -> [&'a str; 2] {
    match part {
        Some(part) => [part, ""],
        None => [title(spec), section(spec, PROBLEM)].map(Option::unwrap_or_default),
    }
}
