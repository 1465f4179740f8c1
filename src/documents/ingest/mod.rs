//! People's documents as concepts: PDF, Word, Excel and their relatives.
//!
//! Each document is read in a `process` of its own. A `pdf` gives its pages and a workbook its `sheets`, text is cut
//! into `sections`, and those become a folder of `concepts` that `indexes` lead to.

mod concepts;
mod indexes;
mod pdf;
mod process;
mod sections;
mod sheets;

use std::path::Path;

use anydoc::{ConvertError, Format};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use concepts::Origin;
pub(super) use indexes::indexes;
pub use process::serve_if_asked;

use crate::table::read::{self, caught};
use crate::table::row;
use crate::{Error, Result, bail};

const MOST_BYTES: u64 = 256 << 20;
const MOST_TEXT_BYTES: usize = 32 << 20;
const MOST_AT_ONCE: usize = 4;

row! {
    /// What became of a file that is not Markdown.
    pub struct FileRow {
        /// Its path in the folder.
        pub file: String,
        /// How many concepts it gave.
        pub concepts: usize,
        /// Why it was not read, or which part of it was not.
        pub problem: Option<String>,
    }
}

/// A file, with the id and the text of each concept that it gave.
pub(super) struct Converted {
    pub row: FileRow,
    pub concepts: Vec<(String, String)>,
}

/// What a document holds.
#[derive(Default, Serialize, Deserialize)]
struct Content {
    sections: Vec<Section>,
    /// Which part of it could not be read.
    gap: Option<String>,
}

/// A stretch of a document, as Markdown.
#[derive(Serialize, Deserialize)]
struct Section {
    title: Option<String>,
    place: Place,
    text: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Place {
    Page(u32),
    /// In a format that has no pages.
    Flow,
    /// `typed` as in [`read::Grid::has_typed_numbers`].
    Sheet {
        typed: bool,
    },
}

#[derive(Clone, Copy)]
enum Kind {
    Table,
    Text,
    Document(Format),
}

impl Kind {
    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_lowercase();
        match (extension.as_str(), Format::from_extension(&extension)) {
            ("tsv", _) | (_, Some(Format::Excel | Format::Ods | Format::Csv)) => Some(Self::Table),
            ("txt", _) => Some(Self::Text),
            (_, format) => format.map(Self::Document),
        }
    }
}

/// Whether a file's name says that it is a document.
pub(super) fn is_document(path: &str) -> bool {
    Kind::of(path.as_ref()).is_some()
}

/// Reads the files at these paths under `root`. One that cannot be read costs only itself.
pub(super) fn convert(root: &Path, paths: &[&str]) -> Result<Vec<Converted>> {
    let one = |&path: &&str| {
        let (concepts, problem) = match checked(&root.join(path)) {
            Ok(Content { sections, gap }) => (concepts::of(path, sections), gap),
            Err(error) => (Vec::new(), Some(format!("not read: {}", error.reason()))),
        };
        Converted {
            row: FileRow { file: path.into(), concepts: concepts.len(), problem },
            concepts,
        }
    };
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let threads = rayon::current_num_threads().min(MOST_AT_ONCE);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::new)?;
    Ok(pool.install(|| paths.par_iter().with_max_len(1).map(one).collect()))
}

/// What can be refused unopened is refused here.
fn checked(path: &Path) -> Result<Content> {
    if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$")) {
        bail!("it is the lock file of an open document");
    } else if Kind::of(path).is_none() {
        bail!("svep does not take this kind of file for a document");
    }
    match fs_err::metadata(path)?.len() {
        0 => bail!("it is empty"),
        1..=MOST_BYTES => process::content(path),
        _ => bail!("it is past the limit of 256 MiB for a document"),
    }
}

/// Reads a document in this process.
fn content(path: &Path) -> Result<Content> {
    let flow = |text: &str| Content { sections: sections::of([(Place::Flow, text)]), gap: None };
    let content = caught("it is damaged", || match Kind::of(path) {
        Some(Kind::Table) => Ok(sheets::content(&read::grids(path)?)),
        Some(Kind::Document(named)) => {
            let bytes = fs_err::read(path)?;
            match Format::from_bytes(&bytes).unwrap_or(named) {
                Format::Pdf => pdf::content(bytes),
                format => Ok(flow(&anydoc::to_markdown_bytes(&bytes, format).map_err(refusal)?)),
            }
        }
        _ => Ok(flow(&read::text(path)?)),
    })?;
    match content.sections.iter().map(|section| section.text.len()).sum() {
        0 => bail!("it has no text"),
        1..=MOST_TEXT_BYTES => Ok(content),
        _ => bail!("its text is past the limit of 32 MiB for a document"),
    }
}

fn refusal(error: ConvertError) -> Error {
    match error {
        ConvertError::Encrypted => Error::new("it is encrypted"),
        ConvertError::ResourceLimit { detail, .. } => {
            Error::new(format!("it is too large once unpacked ({detail})"))
        }
        error => Error::new(format!("it is damaged ({error})")),
    }
}
