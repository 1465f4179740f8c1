//! From metrics to statistics, for any pipeline.
//!
//! The operator `compare` has [`score`](crate::score) make the metrics. `estimates`, `primary` and
//! `slices` turn them into the rows of `tables`, by the methods in `stats`. `measured` reads a
//! finished run's metrics back: for another baseline, for a [`Diff`] of two runs, and for the
//! [`Guards`] of `--fail-if`. The `referee` holds the same `race` as `primary` while the run goes on.

mod compare;
mod comparison;
mod condition;
mod diff;
mod doubt;
mod estimates;
mod guards;
mod junit;
mod measured;
mod primary;
mod race;
mod rebase;
mod referee;
mod sample;
mod slices;
mod stats;
mod tables;

pub use compare::OPERATORS;
pub use comparison::{BASELINE_PREFIX, CHECK_PREFIX, CLASSES, DECIDES, read_column};
pub use diff::{ChangeRow, Diff, ItemChange};
pub use doubt::Doubt;
pub(crate) use doubt::UNSTEADY;
pub use estimates::Statistics;
pub use guards::{GuardResult, Guards};
pub use junit::junit;
pub use rebase::rebased;
pub use referee::referee;
pub use sample::{Output, gradable, sample, shown_to_graders};
pub use stats::{ALPHA, Margin};
pub use tables::{DifferenceRow, Direction, PrimaryRow, SliceRow, SummaryRow};
