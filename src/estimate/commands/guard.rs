//! `svep guard`.

use std::path::{Path, PathBuf};

use crate::cli::{Exit, Format, enter_working_dir, output};
use crate::estimate::price::{Finding, Move};
use crate::journal::RunFolder;
use crate::run::{Arguments, Caps, Run};
use crate::table::without_columns;
use crate::{Error, Registry, Result};

const PIPELINE: &str = "guard.toml";

/// Size a `price` run's priced tickets again, and show what has moved. No price is changed.
///
/// Exits with 0 if every price holds, 1 if one has moved, and 2 if one could not be checked.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep guard runs/offer
  svep guard runs/offer --variant next=anthropic:claude-sonnet-5-6 --limit 20")]
pub struct Args {
    /// The folder of a `price` run.
    dir: PathBuf,
    /// The folder for the guard's own run, which continues if it is there [default: a dated folder under runs/].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Another model than the run's.
    #[arg(long, value_name = "NAME=PROVIDER:MODEL[@URL]")]
    variant: Option<String>,
    /// A parameter or a model setting, in place of the run's.
    #[arg(long, value_name = "PARAM=VALUE")]
    set: Vec<String>,
    /// Only this many tickets: a fair sample.
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    caps: Caps,
}

impl Args {
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let folder = RunFolder::open(&self.dir)?;
        if !folder.has("prices") {
            let error = format!("a run of `{}` has no prices to check", folder.manifest.pipeline);
            return Err(Error::new(error).hint("`svep guard` works on a run of `price`"));
        }
        let dirs = enter_working_dir(&folder, [&self.dir].into_iter().chain(&self.out))?;
        let arguments = self.arguments(Arguments::stored_in(&folder)?, &dirs[0]);
        let run = Run::open_with(&arguments, dirs.get(1).map(PathBuf::as_path), false, registry)?;
        if let Some(concern) = run.needs_consent() {
            return Err(Error::new(concern).hint("give --out a new folder"));
        }
        let finished = run.start()?.execute(&())?;

        let moves = finished.folder.table("moves")?;
        format.print(&without_columns(&moves.load()?, |it| ["variant", "repeat"].contains(&it)))?;
        finished.notices.iter().for_each(|text| output::notice(format_args!("note: {text}")));
        output::notice(format_args!(
            "{} calls sent. No price is changed. The new answers are in {}",
            finished.sent,
            finished.folder.dir.display()
        ));
        Ok(match moves.rows::<Move>()?.iter().map(|row| row.finding).max() {
            _ if finished.interrupted => Exit::Interrupted,
            _ if !finished.folder.manifest.completed => Exit::Unfinished,
            Some(Finding::Moved) => Exit::Failed,
            Some(Finding::Refused | Finding::Unsized) => Exit::Refused,
            Some(Finding::Holds) | None => Exit::Success,
        })
    }

    /// The `price` run's models and settings, with the guard that lies beside its pipeline.
    fn arguments(&self, stored: Arguments, prices: &Path) -> Arguments {
        let beside = Path::new(&stored.pipeline).with_file_name(PIPELINE);
        let is_own = Path::new(&stored.pipeline).is_file() && beside.is_file();
        let is_parameter = |input: &String| {
            !["tickets=", "repo=", "bundle="].iter().any(|name| input.starts_with(name))
        };
        let parameters = stored.input.into_iter().filter(is_parameter);
        Arguments {
            pipeline: match is_own {
                true => beside.display().to_string(),
                false => format!("svep:price/{PIPELINE}"),
            },
            began_in_format_1: stored.began_in_format_1,
            input: parameters.chain([format!("prices={}", prices.display())]).collect(),
            variant: self.variant.clone().map_or(stored.variant, |variant| vec![variant]),
            config: stored.config,
            set: [stored.set, self.set.clone()].concat(),
            limit: self.limit,
            caps: self.caps.or(stored.caps),
            ..Arguments::default()
        }
    }
}
