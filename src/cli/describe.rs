//! `svep describe`: what a pipeline takes.

use super::output::notice;
use super::{Exit, Format};
use crate::graph::{Input, Param, Pipeline, Shipped};
use crate::table::{Row, row};
use crate::{Error, Registry, Result};

/// List the shipped pipelines, or one pipeline's inputs and parameters.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  svep describe ask")]
pub struct Args {
    /// A pipeline file, or the name of a shipped one.
    pipeline: Option<String>,
}

row! {
    struct Listed {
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
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let load = |name| Pipeline::load(name, registry);
        let Some(name) = &self.pipeline else {
            let line = |name| {
                load(name)
                    .map(|found| Listed { pipeline: found.name, description: found.description })
            };
            let names = registry.all::<Shipped>().map(|shipped| shipped.name);
            format.print(&Listed::to_batch(&names.map(line).collect::<Result<Vec<_>>>()?))?;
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
