//! `svep sample`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt64Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;

use super::output::{self, notice};
use super::{Exit, Format};
use crate::analysis::{gradable, sample, shown_to_graders};
use crate::journal::RunFolder;
use crate::run::Arguments;
use crate::table::{array, text_array};
use crate::{Error, Result};

/// Write a random sample of a run's outputs for people to grade, as --labels takes it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  svep sample runs/first 100 --out labels.csv")]
pub struct Args {
    /// The run's folder.
    dir: PathBuf,
    /// How many outputs, over all the variants. A larger sample extends a smaller one.
    size: NonZeroUsize,
    /// A new CSV file to write [default: stdout].
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let run = RunFolder::open(&self.dir)?;
        let metrics = gradable(&run)?;
        if metrics.is_empty() {
            let error = Error::new("the run has no judge or check for people's grades to correct");
            return Err(error.hint("add --judge or --check to it first"));
        }
        let outputs = sample(&run, self.size.get())?;
        let each = || outputs.iter();
        let mut columns: Vec<(&str, ArrayRef)> =
            vec![("item_id", text_array(each().map(|it| Some(&*it.cell.item_id))))];
        let (items, truth) = (run.table("items")?.load()?, Arguments::stored_in(&run)?.truth);
        let rows: UInt64Array = each().map(|it| it.item as u64).collect();
        let shown = shown_to_graders(items.schema_ref(), truth.as_deref(), &metrics);
        for name in &shown {
            columns.push((name, take(array(&items, name)?, &rows, None)?));
        }
        columns.push(("output", text_array(each().map(|it| Some(&*it.text)))));
        columns.extend(
            metrics
                .iter()
                .map(|(name, _)| (&**name, new_null_array(&DataType::Utf8, outputs.len()))),
        );
        // Last, where a grader can hide them.
        columns.push(("variant", text_array(each().map(|it| Some(&*it.cell.variant)))));
        columns.push((
            "repeat",
            Arc::new(each().map(|it| i64::from(it.cell.repeat)).collect::<Int64Array>()),
        ));
        columns.push(("fingerprint", text_array(each().map(|it| Some(&*it.fingerprint)))));
        let batch = RecordBatch::try_from_iter(columns)?;

        match &self.out {
            // It may hold hours of somebody's work.
            Some(path) if path.exists() => {
                return Err(Error::new(format!("`{}` exists", path.display()))
                    .hint("give --out a new name"));
            }
            // The mark tells a spreadsheet that the file is UTF-8.
            Some(path) => fs_err::write(
                path,
                ["\u{feff}".as_bytes(), &output::csv(&batch).map_err(Error::new)?].concat(),
            )?,
            None if format == Format::Table => Format::Csv.print(&batch)?,
            None => format.print(&batch)?,
        }
        let asked = metrics.iter().map(|(name, is_rate)| {
            format!("`{name}` ({})", if *is_rate { "yes or no" } else { "a number" })
        });
        notice(format_args!(
            "{} outputs. Fill in {}, and give the file to --labels.",
            outputs.len(),
            itertools::join(asked, " or ")
        ));
        Ok(Exit::Success)
    }
}
