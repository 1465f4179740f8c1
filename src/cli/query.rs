//! `svep query`.

use std::path::PathBuf;

use super::{Exit, Format};
use crate::Result;
use crate::journal::RunFolder;
use crate::table::sql;

/// Run SQL over a run's tables.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The run folder.
    dir: PathBuf,
    /// One SELECT, such as "SELECT variant, sum(cost_usd) FROM calls GROUP BY variant".
    #[arg(allow_hyphen_values = true)]
    sql: String,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let run = RunFolder::open(&self.dir)?;
        let open = |name: String| run.table(&name).map(|table| (name, table));
        let tables = sql::tables_named(&self.sql)?.into_iter().map(open);
        format.print(&sql::query(&self.sql, &tables.collect::<Result<Vec<_>>>()?)?)?;
        Ok(Exit::Success)
    }
}
