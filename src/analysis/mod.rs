//! Comparison and statistics, for any pipeline.
//!
//! The operator `compare` lays the run's cells out on a `grid` of variant x item x repeat. From
//! there `results`, `spend` and `truth` each give `metric`s, which hold one value per variant and
//! item, and `stats` turns those into the rows of `tables`. [`Guards`] reads the published tables
//! back, for `--fail-if`.

mod compare;
mod comparison;
mod config;
mod expression;
mod grid;
mod guards;
mod metric;
mod primary;
mod results;
mod spend;
mod stats;
mod tables;
mod truth;
mod values;

pub use compare::OPERATORS;
pub use comparison::{BASELINE_PREFIX, CLASSES, DECIDES};
pub use guards::{Guards, Verdict, metric_names};
pub use stats::Margin;
pub use tables::{DifferenceRow, PrimaryRow, SummaryRow, Unit};
