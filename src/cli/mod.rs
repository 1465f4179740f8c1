//! The command line: arguments, terminal output and exit codes.

mod board;
mod check;
mod closing;
mod cut;
mod describe;
mod export;
mod init;
pub mod output;
mod plan;
mod progress;
mod query;
mod report;
mod review;
mod run;
mod scale;
mod show;
mod tokens;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{Error, Result};
use output::Format;

/// A/B sweeps of multi-step language-model pipelines.
#[derive(Debug, Parser)]
#[command(
    name = "svep",
    version,
    after_help = "To try it with no key:
  svep init
  svep run estimate --tickets fixtures/tickets.csv"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How data is written to stdout.
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Args),
    Plan(plan::Args),
    Resume(run::Resume),
    Review(review::Review),
    Answer(review::Answer),
    Show(show::Args),
    Report(report::Args),
    Query(query::Args),
    Export(export::Args),
    Merge(run::Merge),
    Init(init::Args),
    Describe(describe::Args),
    Tokens(tokens::Args),
    Cut(cut::Args),
    Check(check::Args),
    Scale(scale::Args),
    Board(board::Args),
    /// Print a completion script for a shell.
    #[command(
        after_help = "Example:\n  svep completions bash > ~/.local/share/bash-completion/completions/svep"
    )]
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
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

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        report_error(error);
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}

fn report_error(error: Error) {
    error.split().for_each(|problem| output::notice(format_args!("error: {problem}")));
}

fn dispatch(Cli { command, format }: Cli) -> Result<Exit> {
    match command {
        Command::Run(args) => args.run(format),
        Command::Plan(args) => args.run(format),
        Command::Resume(args) => args.run(format),
        Command::Review(args) => args.run(),
        Command::Answer(args) => args.run(format),
        Command::Show(args) => args.run(format),
        Command::Merge(args) => args.run(format),
        Command::Report(args) => args.run(format),
        Command::Query(args) => args.run(format),
        Command::Export(args) => args.run(format),
        Command::Init(args) => args.run(),
        Command::Describe(args) => args.run(format),
        Command::Tokens(args) => args.run(format),
        Command::Cut(args) => args.run(format),
        Command::Check(args) => args.run(format),
        Command::Scale(args) => args.run(format),
        Command::Board(args) => args.run(format),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "svep", &mut script);
            output::print_raw(&script).map(|()| Exit::Success)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_shows_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands_mut() {
            let (name, help) =
                (command.get_name().to_owned(), command.render_long_help().to_string());
            assert!(help.contains("Example") && help.contains(&format!("svep {name}")), "{name}");
        }
    }
}
