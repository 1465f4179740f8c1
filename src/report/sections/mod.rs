//! A section is a function that turns some of a run's tables into parts of a document.

pub mod classes;
pub mod items;
pub mod judges;
pub mod labels;
pub mod leaderboard;
pub mod listings;
pub mod metrics;
pub mod overview;
pub mod slices;
pub mod tokens;
pub mod tradeoff;
pub mod verdicts;

use super::document::Part;
use super::figures::number;

/// Says what a list left to its parquet file, if anything.
pub fn left_out(shown: usize, total: usize, table: &str) -> Option<Part> {
    let (first, all) = (number(shown as f64), number(total as f64));
    (shown < total)
        .then(|| Part::Note(format!("The first {first} of {all}. All are in {table}.parquet.")))
}

/// A heading with what goes under it, or nothing if nothing does.
pub fn headed(heading: impl Into<String>, parts: impl IntoIterator<Item = Part>) -> Vec<Part> {
    let mut parts = parts.into_iter().peekable();
    let heading = parts.peek().map(|_| Part::Heading(heading.into()));
    heading.into_iter().chain(parts).collect()
}
