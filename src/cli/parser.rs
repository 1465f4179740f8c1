//! The registry's commands as one parser, with its help and its completions.

use std::fmt::Write;

use clap::Args;
use itertools::Itertools;

use super::output::{self, Format};
use super::subcommand::{Command, Exit};
use crate::{Registry, Result};

const FIRST_STEP: &str = "To try it with no key, run `svep init`. It writes examples, and prints commands that run them.";

/// A/B sweeps of multi-step language-model pipelines.
#[derive(Debug, Args)]
pub(super) struct Global {
    /// How data is written to stdout.
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
}

pub(super) fn parser(registry: &Registry) -> clap::Command {
    let define = |command: &Command| (command.define)(clap::Command::new(command.name));
    let parser = Global::augment_args(clap::Command::new("svep"))
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(registry.all().map(define))
        .subcommand_required(true)
        .arg_required_else_help(true);
    let template = help_template(&parser, registry);
    parser.help_template(template).after_help(FIRST_STEP)
}

/// clap lists all subcommands under one heading, so the groups are written into its template.
fn help_template(parser: &clap::Command, registry: &Registry) -> String {
    let commands = registry.all::<Command>();
    let width = commands.clone().map(|command| command.name.len()).max().unwrap_or_default();
    let (heading, name) = (parser.get_styles().get_header(), parser.get_styles().get_literal());
    let mut text = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for group in commands.clone().map(|command| command.group).unique() {
        let _ = writeln!(text, "\n{heading}{group}:{heading:#}");
        for command in commands.clone().filter(|command| command.group == group) {
            let about = parser.find_subcommand(command.name).and_then(clap::Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            let sentence = about.split(". ").next().unwrap_or_default();
            let _ = writeln!(text, "  {name}{:width$}{name:#}  {sentence}", command.name);
        }
    }
    format!("{text}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}")
}

/// Print a completion script for a shell.
#[derive(Debug, Args)]
#[command(
    after_help = "Example:\n  svep completions bash > ~/.local/share/bash-completion/completions/svep"
)]
pub struct Completions {
    /// The shell.
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, registry: &Registry) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut parser(registry), "svep", &mut script);
        output::print_raw(&script).map(|()| Exit::Success)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_shows_an_example() {
        let mut parser = parser(&Registry::standard());
        parser.clone().debug_assert();
        for command in parser.get_subcommands_mut() {
            let (name, help) =
                (command.get_name().to_owned(), command.render_long_help().to_string());
            assert!(help.contains("Example") && help.contains(&format!("svep {name}")), "{name}");
        }
    }
}
