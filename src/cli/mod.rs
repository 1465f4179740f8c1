//! The command line: arguments, terminal output and exit codes.

mod closing;
mod describe;
mod diff;
mod ingest;
mod init;
pub mod output;
mod parser;
mod plan;
mod progress;
mod query;
mod report;
mod review;
mod run;
mod sample;
mod search;
mod show;
mod step;
mod subcommand;
mod tokens;
mod view;

use std::process::ExitCode;

use clap::FromArgMatches;

pub use init::ExampleInput;
pub use output::Format;
pub(crate) use run::enter_working_dir;
pub use subcommand::{Command, Exit, Invocation};

use crate::{Error, Registry, Result};

const SWEEP: &str = "Run a sweep";
const READ: &str = "Read a run";
const TOOLS: &str = "Set up";

/// A [`Command`] whose arguments have a method `run`, which takes these fields of the [`Invocation`].
macro_rules! command_of {
    ($name:literal, $group:expr, $args:ty $(, $field:ident)*) => {
        $crate::cli::Command::new::<$args>($name, $group, |call| {
            call.args::<$args>()?.run($(call.$field),*)
        })
    };
}
pub(crate) use command_of as command;

/// The commands that know no domain.
pub(crate) const COMMANDS: &[Command] = &[
    command!("run", SWEEP, run::Args, format, registry),
    command!("plan", SWEEP, plan::Args, format, registry),
    command!("resume", SWEEP, run::Resume, format, registry),
    command!("review", SWEEP, review::Review),
    command!("answer", SWEEP, review::Answer, format, registry),
    command!("merge", SWEEP, run::Merge, format, registry),
    command!("view", READ, view::Args, registry),
    command!("show", READ, show::Args, format),
    command!("report", READ, report::Args, format, registry),
    command!("diff", READ, diff::Args, format),
    command!("sample", READ, sample::Args, format),
    command!("query", READ, query::Args, format),
    command!("init", TOOLS, init::Args, registry),
    command!("describe", TOOLS, describe::Args, format, registry),
    command!("ingest", TOOLS, ingest::Args, format),
    command!("search", TOOLS, search::Args, format),
    command!("tokens", TOOLS, tokens::Args, format),
    command!("completions", TOOLS, parser::Completions, registry),
];

/// Runs the command that the process's arguments name.
pub fn main(registry: &Registry) -> ExitCode {
    crate::documents::serve_if_asked();
    let exit = dispatch(registry).unwrap_or_else(|error| {
        output::report_error(error);
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}

fn dispatch(registry: &Registry) -> Result<Exit> {
    let matches = parser::parser(registry).get_matches();
    let parser::Global { format } =
        FromArgMatches::from_arg_matches(&matches).map_err(Error::new)?;
    let (name, matches) = matches.subcommand().expect("the parser requires a command");
    (registry.get::<Command>(name)?.run)(&Invocation { matches, format, registry })
}
