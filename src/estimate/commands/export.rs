//! `svep export`.

use std::path::{Path, PathBuf};

use crate::cli::{Exit, Format};
use crate::estimate::export::export;
use crate::journal::RunFolder;
use crate::table::{Row, row};
use crate::{Error, Result};

/// Marks a folder that an export made, which alone may be replaced.
const MARKER: &str = ".svep-export";

/// Write a run of `estimate` or `price` as a readable folder per ticket and variant.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep export runs/first
  svep export runs/first --out review --replace")]
pub struct Args {
    /// The run's folder.
    dir: PathBuf,
    /// Where to write. The default is `export` in the run's folder.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier export there, with any edits that were made to it.
    #[arg(long)]
    replace: bool,
}

row! {
    struct Exported {
        folder: String,
        cells: usize,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let run = RunFolder::open(&self.dir)?;
        let out = self.out.clone().unwrap_or_else(|| self.dir.join("export"));
        self.clear(&out).map_err(|error| error.at(out.display()))?;
        let cells = export(&run, &out)?;
        fs_err::create_dir_all(&out)?;
        fs_err::write(out.join(MARKER), "")?;
        let folder = out.display().to_string();
        format.print(&Exported::to_batch(&[Exported { folder, cells }]))?;
        Ok(Exit::Success)
    }

    fn clear(&self, out: &Path) -> Result<()> {
        if !out.exists() || fs_err::read_dir(out)?.next().is_none() {
            return Ok(());
        }
        match (out.join(MARKER).exists(), self.replace) {
            (true, true) => Ok(fs_err::remove_dir_all(out)?),
            (true, false) => Err(Error::new("it holds an earlier export")
                .hint("add `--replace`, or name another `--out`")),
            (false, _) => {
                Err(Error::new("it is not empty, and is no export").hint("name another `--out`"))
            }
        }
    }
}
