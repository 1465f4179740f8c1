//! A folder's files: its Markdown as it is, and its other documents as Markdown.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::file::Markdown;
use super::ingest::{self, FileRow};
use super::texts::{Kind, SharedText};
use super::walk;
use crate::{Error, Result, bail};

pub(super) const PROJECT_FILE: &str = "validator-input.json";
pub(super) const BASELINE_FILE: &str = "cost-baseline.json";
const WHAT_IT_IS: &str = "a bundle is a folder of Markdown, PDF, Word or Excel files";
/// So many files are named in notices.
const NAMED: usize = 50;

/// When documents become concepts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Convert {
    Always,
    /// The author of a declared bundle has chosen its concepts, and its other files are attachments.
    UnlessBundle,
}

/// A folder's files, sorted by what they are.
#[derive(Default)]
pub(super) struct Folder {
    #[expect(clippy::vec_box, reason = "the files are large to move")]
    pub markdown: Vec<Box<Markdown>>,
    pub json: BTreeMap<String, String>,
    /// The paths of all files that are not Markdown, as links may lead to them.
    pub others: HashSet<String>,
    /// What became of those.
    files: Vec<FileRow>,
    pub notices: Vec<String>,
}

enum Content {
    Markdown(Box<Markdown>),
    /// Any other file's path, with its text if it is one of svep's JSON files.
    Other(String, Option<String>),
}

impl Folder {
    pub fn read(root: &Path, convert: Convert) -> Result<Self> {
        if !root.is_dir() {
            let error = Error::new("there is no such folder").at(root.display());
            return Err(error.hint(WHAT_IT_IS));
        }
        let walked = walk(root, |mut file| {
            let content = if let Some(id) = file.path.strip_suffix(".md") {
                let bytes = file.read()?;
                // A damaged byte is decoded to three.
                if bytes.len() > SharedText::MOST_BYTES / 3 {
                    bail!("{}: too large for a concept", root.join(file.path).display());
                }
                Content::Markdown(Markdown::parse(id, &bytes).into())
            } else if [PROJECT_FILE, BASELINE_FILE].contains(&file.path) {
                let bytes = file.read()?;
                Content::Other(file.path.into(), Some(encoding_rs::UTF_8.decode(&bytes).0.into()))
            } else {
                Content::Other(file.path.into(), None)
            };
            Ok(Some(content))
        })?;
        let mut folder = Self { notices: walked.skipped, ..Self::default() };
        for content in walked.files {
            match content {
                Content::Markdown(file) => folder.markdown.push(file),
                Content::Other(path, json) => {
                    folder.json.extend(json.map(|text| (path.clone(), text)));
                    folder.others.insert(path);
                }
            }
        }
        folder.take_in_documents(root, convert)?;
        folder.sort();
        if folder.markdown.is_empty() {
            let error = Error::new("there is no `.md` file here, and no document that can be read");
            let unread = folder.file_notices(root).into_iter().map(Error::new);
            Error::all(unread.chain([error.at(root.display()).hint(WHAT_IT_IS)]))?;
        }
        Ok(folder)
    }

    pub fn of_kind(&self, kind: Kind) -> &[Box<Markdown>] {
        let start = self.markdown.partition_point(|file| file.kind < kind);
        &self.markdown[start..self.markdown.partition_point(|file| file.kind <= kind)]
    }

    pub fn root_index(&self) -> Option<&Markdown> {
        self.of_kind(Kind::Index).iter().find(|index| index.id() == "index").map(Box::as_ref)
    }

    /// Adds the concepts of its documents, and says what became of each file that is not Markdown.
    fn take_in_documents(&mut self, root: &Path, convert: Convert) -> Result<()> {
        let is_declared = |file: &Markdown| file.id() == "index" && file.declares_bundle;
        let converts =
            convert == Convert::Always || !self.markdown.iter().any(|it| is_declared(it));
        let is_shown = |path: &&String| {
            !self.json.contains_key(*path) && !path.split('/').any(|name| name.starts_with('.'))
        };
        let mut documents = Vec::new();
        for path in self.others.iter().filter(is_shown).sorted() {
            let problem = match crate::table::read::extension(path.as_ref()).as_str() {
                "md" | "markdown" => "only files that end in `.md` are read",
                _ if converts => {
                    documents.push(path.as_str());
                    continue;
                }
                _ if !ingest::is_document(path) => continue,
                _ => "not read: index.md declares a bundle, and only `svep ingest` adds to one",
            };
            self.files.push(FileRow {
                file: path.clone(),
                concepts: 0,
                problem: Some(problem.into()),
            });
        }
        for ingest::Converted { row, concepts } in ingest::convert(root, &documents)? {
            let parse = |(id, text): &(String, String)| Markdown::parse(id, text.as_bytes()).into();
            self.markdown.par_extend(concepts.par_iter().map(parse));
            self.files.push(row);
        }
        self.files.sort_by(|a, b| a.file.cmp(&b.file));
        if self.files.iter().any(|file| file.concepts > 0) {
            self.add_indexes();
        }
        Ok(())
    }

    /// Gives each folder an index. One that the folder has gets the lines for the documents at its end.
    fn add_indexes(&mut self) {
        self.sort();
        let has_root = self.root_index().is_some();
        let read = self.files.iter().filter(|file| file.concepts > 0);
        let read: HashSet<&str> = read.map(|file| file.file.as_str()).collect();
        let is_new = |id: &str| read.contains(super::links::parent(id));
        let listed = self.of_kind(Kind::Concept).iter().filter(|it| !has_root || is_new(it.id()));
        let indexes = ingest::indexes(listed.map(|file| (file.id(), file.row.title.as_deref())));
        for (id, lines) in indexes.collect_vec() {
            let own = self.markdown.iter().rposition(|file| file.id() == id);
            let own = own.map(|at| self.markdown.swap_remove(at).text + "\n\n").unwrap_or_default();
            self.markdown.push(Markdown::parse(&id, (own + &lines).as_bytes()).into());
        }
    }

    fn sort(&mut self) {
        self.markdown.par_sort_by(|a, b| (a.kind, a.id()).cmp(&(b.kind, b.id())));
    }

    /// A line for each file that was not read whole.
    pub fn file_notices(&self, root: &Path) -> Vec<String> {
        let notice = |row: &FileRow| {
            Some(format!("{}: {}", root.join(&row.file).display(), row.problem.as_ref()?))
        };
        // A photograph that was passed over must not crowd out a contract.
        let files = self.files.iter().sorted_by_key(|row| !ingest::is_document(&row.file));
        let mut all = files.filter_map(notice);
        let mut notices = all.by_ref().take(NAMED).collect_vec();
        if let more @ 1.. = all.count() {
            notices.push(format!("{more} more files were not read; `svep ingest` lists them all"));
        }
        notices
    }
}

/// Writes the folder `root` to `out` as a bundle. Gives what became of each file that is not Markdown,
/// and what else its user should hear.
pub fn ingest(root: &Path, out: &Path) -> Result<(Vec<FileRow>, Vec<String>)> {
    let absolute = |path| std::path::absolute(path);
    if out.exists() && fs_err::read_dir(out)?.next().is_some() {
        return Err(Error::new("this folder is not empty")
            .at(out.display())
            .hint("name a new one"));
    } else if absolute(out)?
        .ancestors()
        .any(|it| it.canonicalize().ok() == root.canonicalize().ok() && it.exists())
    {
        let error = Error::new("the bundle would lie among the documents that it is made of");
        return Err(error.at(out.display()).hint("name a folder outside"));
    }
    let folder = Folder::read(root, Convert::Always)?;
    let markdown = folder.markdown.iter().map(|file| (format!("{}.md", file.id()), &file.text));
    for (path, text) in markdown.chain(folder.json.iter().map(|(name, text)| (name.clone(), text)))
    {
        fs_err::create_dir_all(out.join(super::links::parent(&path)))?;
        fs_err::write(out.join(path), text)?;
    }
    Ok((folder.files, folder.notices))
}
