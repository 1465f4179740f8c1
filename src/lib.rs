//! A batch engine for A/B sweeps of multi-step language-model pipelines.
//!
//! A *pipeline* is a dataflow graph over Arrow tables. A *run* puts every *item* through it once per
//! *variant* and repeat, and leaves parquet tables that say what each variant answered, how the variants
//! differ, and what each phase cost.
//!
//! ```
//! use svep::run::{Arguments, Run};
//!
//! let out = tempfile::tempdir()?;
//! let arguments = Arguments {
//!     pipeline: "ask".into(),
//!     tickets: Some("fixtures/tickets.csv".into()),
//!     set: vec!["prompt=Classify: {{ title }}".into()],
//!     variant: vec!["dry=builtin:echo".into()],
//!     ..Arguments::default()
//! };
//! let run = || Run::open(&arguments, Some(out.path()), false)?.start()?.execute(&());
//!
//! let first = run()?;
//! assert_eq!(first.folder.table("results")?.num_rows()? as u64, first.sent);
//! // The second time, the journal answers every call.
//! assert_eq!((run()?.sent, run()?.replayed), (0, first.sent));
//! # Ok::<(), svep::Error>(())
//! ```
//!
//! # Five rules
//!
//! 1. **A run is a function of its inputs and its journal.** What is not deterministic is appended to
//!    the [`journal`] when it happens, and tables are derived. Resuming, rescoring and waiting for a
//!    person are all one thing: run the graph again.
//! 2. **Nothing is dropped in silence.** A flag, key or input is honoured or refused by name before any
//!    call, and every cell has a row whatever happened to it.
//! 3. **Unknown is null, never zero.**
//! 4. **Code judges, models propose.** Checks are deterministic, and refuse instead of mending.
//! 5. **Differences come with their uncertainty**, and no verdict rests on replies that were not read.
//!
//! # Architecture
//!
//! A module uses only those in the rows below its own, and a test holds it to that.
//!
//! | Module | Job |
//! |---|---|
//! | `standard` | The [`Registry`] that `svep` runs with |
//! | `estimate`, `savings` | The domains, each behind a cargo feature: rules as plain functions, tools, stand-ins and commands. The order of their work is in `pipelines/` |
//! | [`cli`] | Arguments as typed, terminal output and exit codes |
//! | `view` | The viewer's server |
//! | [`run`] | Arguments to a checked sweep, and a sweep to a run folder: run, plan and merge |
//! | `report` | A run's tables as pages and as text |
//! | `browse` | Items and their transcripts, for the report and the viewer alike |
//! | `analysis`, `ops` | Statistics, diffs and `--fail-if`; the general operators |
//! | [`score`], [`documents`] | Replies to metrics; documents to read and search |
//! | [`graph`] | Pipeline file to checked graph to execution; knows no domain |
//! | [`journal`], `mcp` | The durable record and the folder around it; tools from the servers of `--mcp-config` |
//! | [`model`] | Providers, with retry, limits, budget and prices around them once |
//! | [`table`] | Typed rows, users' files, parquet and SQL |
//! | [`tokens`] | Exact counts, and prompts as blocks |
//!
//! The order of the work is in the pipeline's file: fan-outs, loops, questions to people and calls to
//! models are the general nodes of `ops`. A domain adds what those cannot say: [`graph::Rule`]s for
//! replies, [`graph::Toolbox`]es, [`graph::StandIn`]s, and operators that only compute. Rows have
//! expressions, and whole tables have SQL.
//!
//! The layers find what is above them by name, in a [`Registry`]: operators, rules, toolboxes,
//! stand-ins, providers, pipelines and commands. [`Registry::standard`] is the one place that names the
//! domains, and `examples/plug_in` is a program that adds to a registry from outside.
//!
//! A metric with a value for each item is made in [`score`]; one over all items, such as kappa, in
//! `analysis`. Within [`model`], `fault` says what a failure means, `send` whether to try again, and
//! `gate` how many calls may be in flight.
//!
//! One call takes this path. A `model` node renders a [`graph::Template`] to [`tokens::Block`]s, which
//! are hashed and counted once each. The hashes and the call's place make its key. If the journal has no
//! reply under that key, and `graph::Reuse` has none to spare, the call waits in [`model::Models::send`] for a slot and for room in the budget,
//! its intent is journalled, and only then is its body built. The reply is journalled before the slot is
//! given back. Cells are futures that rayon polls. One tokio thread waits on the network, and itself
//! takes the steps that are too brief to be worth handing over.
//!
//! Setup and summary tables are Arrow, and SQL works on their columns. An expression is evaluated row by
//! row, also over a whole table, where it reads and fills Arrow columns on all cores. A cell, live or
//! replayed, moves row by row: its [`table::Rows`] stay typed, each node lays its columns beside them
//! with no copy, and they become Arrow columns for many cells at once, on their way to the disk.

#![warn(missing_docs)]
// Some of the crate's own helpers have no caller but a domain.
#![cfg_attr(not(all(feature = "estimate", feature = "savings")), allow(dead_code, unused_imports))]

mod analysis;
mod browse;
pub mod cli;
pub mod documents;
mod error;
#[cfg(feature = "estimate")]
pub mod estimate;
pub mod graph;
mod hash;
pub mod journal;
mod mcp;
pub mod model;
mod ops;
mod registry;
mod report;
pub mod run;
#[cfg(feature = "savings")]
pub mod savings;
pub mod score;
mod standard;
pub mod table;
pub mod tokens;
mod units;
mod view;

pub(crate) use error::bail;
pub use error::{Error, Result};
pub use hash::Hash;
pub(crate) use registry::entry;
pub use registry::{Entry, Registry};
pub use units::{CellKey, Halt, ItemId, Status, Tokens, Usd, VariantName};

/// A configuration for property tests that runs the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
