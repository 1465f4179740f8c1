//! A batch engine for A/B sweeps of multi-step language-model pipelines.

#![forbid(unsafe_op_in_unsafe_fn)]

pub mod analysis;
pub mod board;
pub mod bundle;
pub mod cli;
mod error;
pub mod estimate;
pub mod graph;
mod hash;
pub mod journal;
pub mod model;
pub mod report;
pub mod run;
pub mod savings;
pub mod table;
pub mod tokens;
mod units;

pub(crate) use error::bail;
pub use error::{Error, Result};
pub use hash::Hash;
pub use units::{CellKey, Halt, ItemId, Status, Tokens, Usd, VariantName};

/// A configuration for property tests that runs the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
