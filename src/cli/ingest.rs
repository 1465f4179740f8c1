//! `svep ingest`.

use std::path::PathBuf;

use super::{Exit, Format, output};
use crate::Result;
use crate::documents::{FileRow, ingest};
use crate::table::Row;

/// Turn a folder of PDF, Word and Excel files into a bundle to keep.
///
/// Each document becomes a folder, with a Markdown file for each section or sheet. Stdout lists
/// every file, with the reason if it was not read.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep ingest tender --out tender-bundle")]
pub struct Args {
    /// The folder of documents.
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The folder to write, which must be new or empty.
    #[arg(long, value_name = "BUNDLE")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (files, notices) = ingest(&self.folder, &self.out)?;
        format.print(&FileRow::to_batch(&files))?;
        notices.iter().for_each(output::notice);
        let read = files.iter().filter(|file| file.concepts > 0).count();
        let concepts: usize = files.iter().map(|file| file.concepts).sum();
        let (all, out) = (files.len(), self.out.display());
        output::notice(format_args!(
            "{read} of {all} files were read, as {concepts} concepts in {out}"
        ));
        Ok(Exit::Success)
    }
}
