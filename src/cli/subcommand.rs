//! What a command is: its arguments, what it does with them, and its exit code.

use clap::ArgMatches;

use super::output::Format;
use crate::analysis::GuardResult;
use crate::{Error, Registry, Result, entry};

/// A subcommand of `svep`.
pub struct Command {
    pub(super) name: &'static str,
    pub(super) group: &'static str,
    pub(super) define: fn(clap::Command) -> clap::Command,
    pub(super) run: fn(&Invocation<'_>) -> Result<Exit>,
}
entry!(Command, "command");

impl Command {
    /// A command that takes the arguments `A`, and that the help lists under the heading `group`.
    pub const fn new<A: clap::Args>(
        name: &'static str,
        group: &'static str,
        run: fn(&Invocation<'_>) -> Result<Exit>,
    ) -> Self {
        Self { name, group, define: A::augment_args, run }
    }
}

/// What a command is run with.
pub struct Invocation<'a> {
    pub(super) matches: &'a ArgMatches,
    /// How data is written to stdout.
    pub format: Format,
    /// All that this program knows.
    pub registry: &'a Registry,
}

impl Invocation<'_> {
    /// The command's arguments, as the type that it was made with.
    pub fn args<A: clap::FromArgMatches>(&self) -> Result<A> {
        A::from_arg_matches(self.matches).map_err(Error::new)
    }
}

/// The exit codes.
#[derive(Debug, Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u8)]
pub enum Exit {
    /// Every cell is done or stopped, or the check holds.
    Success = 0,
    /// A cell failed, or a check does not hold.
    Failed = 1,
    /// Bad arguments or input. Nothing was spent.
    Refused = 2,
    /// A cell is pending or waiting: the run can be continued.
    Unfinished = 3,
    /// Ctrl-C.
    Interrupted = 130,
}

impl Exit {
    /// Conditions do not pass on a run that has cells still to come.
    pub(super) fn of_guards(results: &[GuardResult], is_finished: bool) -> Self {
        if results.iter().any(|result| result.failed) {
            Self::Failed
        } else if is_finished || results.is_empty() {
            Self::Success
        } else {
            Self::Unfinished
        }
    }
}
