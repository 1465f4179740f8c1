//! `svep query`.

use std::path::{Path, PathBuf};

use super::{Exit, Format};
use crate::journal::RunFolder;
use crate::table::{Table, sql};
use crate::{Result, bail};

/// Run SQL over a run's tables.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  svep query runs/first 'select status, count(*) as cells from cells group by status'")]
pub struct Args {
    /// The run folder.
    dir: PathBuf,
    /// One SELECT, such as "SELECT variant, sum(cost_usd) FROM calls GROUP BY variant".
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// Write the result to this parquet file, and print nothing.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let run = RunFolder::open(&self.dir)?;
        let open = |name: String| run.table(&name).map(|table| (name, table));
        let tables = sql::tables_named(&self.sql)?.into_iter().map(open);
        let result = sql::query(&self.sql, &tables.collect::<Result<Vec<_>>>()?)?;
        match &self.out {
            Some(path) if is_table_of(&run, path) => {
                bail!("`{}` is one of the run's tables; give --out another name", path.display())
            }
            Some(path) => drop(Table::from(result).save(path)?),
            None => format.print(&result)?,
        }
        Ok(Exit::Success)
    }
}

fn is_table_of(run: &RunFolder, path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    path.parent() == run.dir.canonicalize().ok().as_deref()
        && path.file_stem().is_some_and(|name| run.has(&name.to_string_lossy()))
}
