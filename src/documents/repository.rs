//! Folders of source code and other text, which are read once so that all variants see the same bytes.

use std::path::Path;

use arrow::array::{AsArray, RecordBatch};
use ignore::WalkBuilder;
use itertools::Itertools;
use rayon::prelude::*;

use super::Documents;
use super::ingest::{self, Converted};
use crate::table::{array, row};
use crate::{Error, Hash, Result, bail};

/// A larger file is generated or is data, and would only drown a search.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: u64 = 1 << 30;

row! {
    /// A file in the folders that were given. Hidden files, ignored files and links are not listed.
    pub struct Listed {
        /// The path that agents know it by.
        pub path: String,
        /// Its size.
        pub bytes: u64,
        /// The hash of its text; null if agents cannot read it.
        pub hash: Option<Hash>,
        /// Why agents cannot read it.
        pub left_out: Option<String>,
    }
}

row! {
    /// A file that agents may read.
    pub struct Source {
        /// The path that agents know it by.
        pub path: String,
        /// The hash of its text.
        pub hash: Hash,
        /// Its text.
        pub text: String,
    }
}

/// The files of some folders, ordered by path.
#[derive(Debug, Default)]
pub struct Inventory {
    /// All of them.
    pub listed: Vec<Listed>,
    /// Those that agents may read.
    pub sources: Vec<Source>,
}

impl Inventory {
    /// Reads each folder under a name, which the paths of its files start with.
    pub fn read(roots: &[(String, &Path)]) -> Result<Self> {
        let mut files = Vec::new();
        for (name, root) in roots {
            for (inside, bytes) in visible_files(root)? {
                files.push((format!("{name}/{inside}"), root.join(inside), bytes));
            }
        }
        files.sort();
        let sizes = files.iter().map(|file| file.2).filter(|bytes| *bytes <= MAX_FILE_BYTES);
        if sizes.sum::<u64>() > MAX_TOTAL_BYTES {
            return Err(Error::new("the folders hold more than 1 GiB for agents to read")
                .hint("name a smaller folder, or list what is not needed in an `.ignore` file"));
        }
        let texts = files.par_iter().map(|(_, file, bytes)| text_of(file, *bytes));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let mut inventory = Self::default();
        for ((path, _, bytes), text) in files.into_iter().zip(texts) {
            inventory.add(path, bytes, text);
        }
        Ok(inventory)
    }

    /// Adds the concepts of the documents that are listed under `name`, which is the folder `root`, and
    /// gives a notice for each that was not read whole.
    pub fn take_in_documents(&mut self, name: &str, root: &Path) -> Result<Vec<String>> {
        let prefix = format!("{name}/");
        let unread = self.listed.iter().filter(|file| file.left_out.is_some());
        let inside = unread.filter_map(|file| file.path.strip_prefix(&prefix));
        let documents = inside.filter(|path| ingest::is_document(path)).collect_vec();
        let mut notices = Vec::new();
        for Converted { row, concepts } in ingest::convert(root, &documents)? {
            let (path, file) = (format!("{prefix}{}", row.file), root.join(&row.file));
            notices.extend(row.problem.iter().map(|it| format!("{}: {it}", file.display())));
            if let Some(listed) = self.listed.iter_mut().find(|listed| listed.path == path) {
                let read = (row.concepts > 0).then(|| "its text is in the files under it".into());
                listed.left_out = read.or(row.problem);
            }
            for (id, text) in concepts {
                self.add(format!("{prefix}{id}.md"), text.len() as u64, Ok(text));
            }
        }
        self.listed.sort_by(|a, b| a.path.cmp(&b.path));
        self.sources.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(notices)
    }

    fn add(&mut self, path: String, bytes: u64, text: Result<String, &str>) {
        let hash = text.as_ref().ok().map(Hash::of);
        let left_out = text.as_ref().err().map(|why| (*why).to_owned());
        self.listed.push(Listed { path: path.clone(), bytes, hash, left_out });
        self.sources.extend(text.ok().zip(hash).map(|(text, hash)| Source { path, hash, text }));
    }
}

/// The files of a [`Inventory`] that agents may read. Cloning copies no text.
#[derive(Debug, Clone)]
pub struct Repository {
    files: Documents,
    hash: Hash,
}

impl Repository {
    /// Shares the memory of a table of [`Source`] rows.
    pub fn new(sources: &RecordBatch) -> Result<Self> {
        let column = |name| {
            let column = array(sources, name)?.as_string_opt::<i32>();
            column.ok_or_else(|| Error::new(format!("the sources' `{name}` must be text")))
        };
        let paths = column("path")?;
        if !paths.iter().is_sorted() {
            bail!("the sources must be ordered by `path`");
        }
        let hash = Hash::of_json(&paths.iter().zip(column("hash")?).collect_vec());
        Ok(Self { files: Documents::of_files(paths.clone(), column("text")?), hash })
    }

    /// Its files, whose ids are their paths.
    pub fn files(&self) -> &Documents {
        &self.files
    }

    /// The hash of every path and text.
    pub fn hash(&self) -> Hash {
        self.hash
    }

    /// The names at the top, a line each, for a prompt.
    pub fn roots(&self) -> String {
        let roots = self.files.iter().filter_map(|file| file.id.split_inclusive('/').next());
        roots.dedup().join("\n")
    }
}

/// The paths below `root`, with their sizes.
fn visible_files(root: &Path) -> Result<Vec<(String, u64)>> {
    if !fs_err::metadata(root)?.is_dir() {
        bail!("{} is not a folder", root.display());
    }
    // Outside a Git repository, the folder's own ignore files hold and those above it do not.
    let in_git = fs_err::canonicalize(root)?.ancestors().any(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(root);
    // The walker's own rule for hidden files gives way to a line such as `!.env` in an ignore file.
    walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files = Vec::new();
    for entry in walk.require_git(in_git).parents(in_git).build() {
        let entry = entry.map_err(Error::new)?;
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            let inside = entry.path().strip_prefix(root).map_err(Error::new)?;
            let inside = inside.iter().map(|part| part.to_string_lossy()).join("/");
            files.push((inside, entry.metadata().map_err(Error::new)?.len()));
        }
    }
    Ok(files)
}

/// A file's text, or why it has none to offer.
fn text_of(file: &Path, bytes: u64) -> Result<Result<String, &'static str>> {
    if bytes > MAX_FILE_BYTES {
        return Ok(Err("larger than 1 MiB"));
    }
    let bytes = fs_err::read(file)?;
    Ok(if bytes.contains(&0) || bytes.starts_with(b"%PDF-") {
        Err("not text")
    } else {
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    })
}
