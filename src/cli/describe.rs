//! `svep describe`: what a pipeline takes.

use super::output::notice;
use super::{Exit, Format};
use crate::graph::{Input, Param, Pipeline, shipped_names};
use crate::table::{Row, row};
use crate::{Error, Result, run};

/// List the shipped pipelines, or one pipeline's inputs and parameters.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  svep describe estimate")]
pub struct Args {
    /// A pipeline file, or the name of a shipped one.
    pipeline: Option<String>,
}

row! {
    struct Shipped {
        pipeline: String,
        description: String,
    }
}

row! {
    struct Argument {
        name: String,
        kind: String,
        default: Option<String>,
        help: String,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let load = |name| Pipeline::load(name, &run::operators());
        let Some(name) = &self.pipeline else {
            let line = |name| {
                load(name)
                    .map(|found| Shipped { pipeline: found.name, description: found.description })
            };
            format.print(&Shipped::to_batch(
                &shipped_names().map(line).collect::<Result<Vec<_>>>()?,
            ))?;
            return Ok(Exit::Success);
        };
        let pipeline = load(name)?;
        Error::all(pipeline.problems)?;
        notice(format_args!("{}\n", pipeline.description));
        let arguments =
            pipeline.inputs.into_iter().map(input).chain(pipeline.params.into_iter().map(param));
        format.print(&Argument::to_batch(&arguments.collect::<Vec<_>>()))?;
        Ok(Exit::Success)
    }
}

fn input((name, Input { help, optional, many, .. }): (String, Input)) -> Argument {
    let kind = if many { "inputs" } else { "input" }.to_owned();
    Argument { name, kind, default: (!optional).then(|| "(required)".to_owned()), help }
}

fn param((name, Param { help, default, .. }): (String, Param)) -> Argument {
    let default = default.map_or(Some("(required)".to_owned()), |default| match default.value {
        serde_json::Value::Null => None,
        serde_json::Value::String(text) if text.contains('\n') => {
            Some(format!("(as in {})", default.place))
        }
        value => Some(value.to_string()),
    });
    Argument { name, kind: "parameter".to_owned(), default, help }
}
