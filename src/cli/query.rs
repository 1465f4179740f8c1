//! `svep query`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use itertools::Itertools;

use super::{Exit, Format};
use crate::journal::RunFolder;
use crate::table::{Table, field, sql, stack_all, text_array};
use crate::{Result, bail};

/// The column that says which of several runs a row is from.
const RUN: &str = "run";

/// Run SQL over the tables of one run or several.
#[derive(Debug, clap::Args)]
#[command(override_usage = "svep query [OPTIONS] <DIR>... <SQL>")]
#[command(after_help = "Examples:
  svep query runs/first 'select status, count(*) as cells from cells group by status'
  svep query runs/* \"select run, variant, estimate from summary where metric = 'accuracy'\"")]
pub struct Args {
    /// Run folders. With several, each table has all their rows, and a column `run`.
    dir: PathBuf,
    /// One SELECT, such as "SELECT variant, sum(cost_usd) FROM calls GROUP BY variant".
    #[arg(allow_hyphen_values = true, value_name = "SQL")]
    second: String,
    // The query is the last of all these. clap cannot take one that opens with a `--` comment after a list.
    #[arg(hide = true)]
    further: Vec<String>,
    /// Write the result to this parquet file, and print nothing.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let mut words = [&self.second].into_iter().chain(&self.further);
        let query = words.next_back().unwrap_or(&self.second);
        let dirs = [self.dir.as_path()].into_iter().chain(words.map(Path::new));
        let runs: Vec<_> = dirs.map(RunFolder::open).try_collect()?;
        let open = |name: String| table(&runs, &name).map(|table| (name, table));
        let tables = sql::tables_named(query)?.into_iter().map(open);
        let result = sql::query(query, &tables.collect::<Result<Vec<_>>>()?)?;
        match &self.out {
            Some(path) if runs.iter().any(|run| is_table_of(run, path)) => {
                bail!("`{}` is one of the run's tables; give --out another name", path.display())
            }
            Some(path) => drop(Table::from(result).save(path)?),
            None => format.print(&result)?,
        }
        Ok(Exit::Success)
    }
}

/// The table of one run as it is, or those of the runs that have it, one below the other.
fn table(runs: &[RunFolder], name: &str) -> Result<Table> {
    let lacks = |run: &RunFolder| run.manifest.published_at.is_some() && !run.has(name);
    if runs.len() == 1 || runs.iter().all(lacks) {
        return runs[0].table(name);
    }
    let named = runs.iter().zip(RunFolder::names(runs)).filter(|(run, _)| !lacks(run));
    let batches: Vec<_> = named
        .map(|(run, label)| with_run(&run.table(name)?.load()?, name, &label))
        .try_collect()?;
    Ok(stack_all(batches).map_err(|it| it.at(name))?.into())
}

/// A table's own column `run`, such as the second opinions that `calls` numbers, becomes `TABLE_run`.
fn with_run(batch: &RecordBatch, table: &str, run: &str) -> Result<RecordBatch> {
    let own = batch.schema_ref().fields().iter().map(|own| match own.name() == RUN {
        true => own.as_ref().clone().with_name(format!("{table}_{RUN}")).into(),
        false => own.clone(),
    });
    let fields = [Arc::new(field::<String>(RUN, "The run's folder."))].into_iter().chain(own);
    let names = text_array(std::iter::repeat_n(Some(run), batch.num_rows()));
    let columns = [&[names], batch.columns()].concat();
    Ok(RecordBatch::try_new(Schema::new(fields.collect_vec()).into(), columns)?)
}

fn is_table_of(run: &RunFolder, path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    path.parent() == run.dir.canonicalize().ok().as_deref()
        && path.file_stem().is_some_and(|name| run.has(&name.to_string_lossy()))
}
