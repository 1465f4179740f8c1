//! `svep tokens`.

use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Exit, Format, output};
use crate::documents::walk;
use crate::table::{Row, row};
use crate::tokens::Encoding;
use crate::{Result, Tokens};

/// Count the tokens in files, exactly.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep tokens prompt.md
  svep tokens docs/ --format csv")]
pub struct Args {
    /// Files, folders to walk (hidden entries aside), or `-` for stdin.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The tokeniser.
    #[arg(long, value_enum, default_value_t)]
    encoding: Encoding,
}

row! {
    struct FileRow {
        path: String,
        bytes: usize,
        tokens: Option<Tokens>,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let counted = self.paths.par_iter().map(|path| self.count_path(path));
        let rows: Vec<FileRow> =
            counted.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        format.print(&FileRow::to_batch(&rows))?;
        for row in rows.iter().filter(|row| row.tokens.is_none()) {
            output::notice(format_args!("{}: not UTF-8 text, so it has no count", row.path));
        }
        if format == Format::Table && rows.len() != 1 {
            let total: Tokens = rows.iter().filter_map(|row| row.tokens).sum();
            output::notice(format_args!("{total} tokens in {} files", rows.len()));
        }
        Ok(Exit::Success)
    }

    fn count_path(&self, path: &Path) -> Result<Vec<FileRow>> {
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            return Ok(vec![self.count_file(path, &bytes)?]);
        }
        if !path.is_dir() {
            return Ok(vec![self.count_file(path, &fs_err::read(path)?)?]);
        }
        let walked = walk(path, |mut file| {
            let is_shown = !file.name().starts_with('.');
            is_shown.then(|| self.count_file(&path.join(file.path), &file.read()?)).transpose()
        })?;
        walked.skipped.iter().for_each(output::notice);
        Ok(walked.files)
    }

    fn count_file(&self, path: &Path, bytes: &[u8]) -> Result<FileRow> {
        let path = path.to_string_lossy().into_owned();
        let text = encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(bytes);
        let tokens = text.map(|text| self.encoding.count(&text)).transpose();
        Ok(FileRow { bytes: bytes.len(), tokens: tokens.map_err(|error| error.at(&path))?, path })
    }
}
