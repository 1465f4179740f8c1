//! From a pipeline's results to metrics: answers are read, held against the truth, and checked.
//!
//! A `grid` gives each cell a position. `results` holds what the pipeline left for each, and
//! `readings` the answer that [`read`] finds in it. From those, `grades`, `classes`, `checks`
//! and `spend` each give `metric`s, which hold one value per variant and item. All of that can be
//! added to a finished run for free. A `judge` is paid for, and `labels` corrects it by people's grades.

mod bill;
mod checks;
mod classes;
mod config;
mod corrected;
mod grades;
mod grid;
pub(crate) mod judge;
mod labels;
mod metric;
pub mod read;
mod readings;
mod results;
mod scores;
mod spend;
mod truth;
mod values;

pub(crate) use bill::Bill;
pub(crate) use checks::{CheckErrorRow, Scored};
#[cfg(test)]
pub(crate) use classes::macro_f1_values;
pub(crate) use classes::{ClassRow, ConfusionRow};
pub(crate) use config::Config;
#[cfg(test)]
pub(crate) use corrected::corrected;
pub(crate) use grid::{Grid, mean};
pub(crate) use judge::{GradeRow, Preference, PreferenceRow};
pub(crate) use labels::{fingerprint, grade_id, read_grade};
pub(crate) use metric::{Better, Metric, Unit, at, is_corrected, is_mean, is_yardstick};
pub(crate) use readings::Readings;
pub(crate) use results::Results;
pub(crate) use scores::Scores;
