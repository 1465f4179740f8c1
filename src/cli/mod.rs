//! The command line: arguments, terminal output and exit codes.

mod board;
mod check;
mod cut;
mod export;
pub mod output;
mod query;
mod report;
mod scale;
mod tokens;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::Result;
use output::Format;

/// A/B sweeps of multi-step language-model pipelines.
#[derive(Debug, Parser)]
#[command(name = "svep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How data is written to stdout.
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, Subcommand)]
enum Command {
    Report(report::Args),
    Query(query::Args),
    Export(export::Args),
    Tokens(tokens::Args),
    Cut(cut::Args),
    Check(check::Args),
    Scale(scale::Args),
    Board(board::Args),
}

/// The exit codes.
#[derive(Debug, Clone, Copy, PartialEq)]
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

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        error.split().for_each(|problem| output::notice(format_args!("error: {problem}")));
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}

fn dispatch(Cli { command, format }: Cli) -> Result<Exit> {
    match command {
        Command::Report(args) => args.run(format),
        Command::Query(args) => args.run(format),
        Command::Export(args) => args.run(format),
        Command::Tokens(args) => args.run(format),
        Command::Cut(args) => args.run(format),
        Command::Check(args) => args.run(format),
        Command::Scale(args) => args.run(format),
        Command::Board(args) => args.run(format),
    }
}
