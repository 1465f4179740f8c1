//! Walks a folder in parallel and never leaves it.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{Mode, OFlags, openat};

use crate::{Error, Result};

/// A file that a walk has found.
pub struct File<'a> {
    /// Its path from the root, with `/` between the names.
    pub path: &'a str,
    name: &'a OsStr,
    folder: &'a Path,
    /// The folder, kept open between its files so that the system looks up one name for each.
    open_folder: &'a mut Option<std::fs::File>,
}

impl File<'_> {
    /// Its last name.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    /// Its content.
    pub fn read(&mut self) -> Result<Vec<u8>> {
        let mut read = || -> io::Result<_> {
            let folder = match &mut *self.open_folder {
                Some(folder) => folder,
                closed => closed.insert(std::fs::File::open(self.folder)?),
            };
            let file = openat(folder, self.name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
            // Most files fit, and `take` keeps the standard library from asking for the size first.
            let mut bytes = Vec::with_capacity(16 << 10);
            std::fs::File::from(file).take(u64::MAX).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        read().map_err(|error| Error::new(error).at(self.folder.join(self.name).display()))
    }
}

/// What a walk found, in the order of the names.
pub struct Walked<T> {
    /// What the visitor made of the files.
    pub files: Vec<T>,
    /// A notice for each entry that could not be visited.
    pub skipped: Vec<String>,
}

/// Visits every file under `root`, hidden folders aside. A symbolic link is followed only to a file
/// that is not hidden and lies under `root`.
pub fn walk<T: Send>(
    root: &Path,
    visit: impl Fn(File) -> Result<Option<T>> + Sync,
) -> Result<Walked<T>> {
    let walker = Walker { real_root: fs_err::canonicalize(root)?, visit };
    let mut walked = Walked { files: Vec::new(), skipped: Vec::new() };
    walker.folder(root, "")?.flatten_into(&mut walked);
    Ok(walked)
}

enum Found<T> {
    File(Option<T>),
    Folder(Vec<Self>),
    Skipped(String),
}

impl<T> Found<T> {
    fn flatten_into(self, walked: &mut Walked<T>) {
        match self {
            Self::File(file) => walked.files.extend(file),
            Self::Folder(entries) => entries.into_iter().for_each(|e| e.flatten_into(walked)),
            Self::Skipped(notice) => walked.skipped.push(notice),
        }
    }
}

struct Walker<F> {
    real_root: PathBuf,
    visit: F,
}

impl<T: Send, F: Fn(File) -> Result<Option<T>> + Sync> Walker<F> {
    fn folder(&self, folder: &Path, prefix: &str) -> Result<Found<T>> {
        let mut entries = Vec::new();
        for entry in fs_err::read_dir(folder)? {
            let entry = entry?;
            entries.push((entry.file_name(), entry.file_type()?));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let found = entries.par_iter().map_init(
            || None,
            |open_folder, (name, kind)| {
                let on_disk = || folder.join(name);
                let path = [prefix, &name.to_string_lossy()].concat();
                if kind.is_dir() && name.as_encoded_bytes().starts_with(b".") {
                    Ok(Found::File(None))
                } else if kind.is_dir() {
                    // However deep the tree is, few folders are open at a time.
                    *open_folder = None;
                    self.folder(&on_disk(), &(path + "/"))
                } else if !kind.is_file()
                    && let Some(cause) = self.why_not_follow(&on_disk())
                {
                    Ok(Found::Skipped(format!(
                        "{}: not read, since it {cause}",
                        on_disk().display()
                    )))
                } else {
                    (self.visit)(File { path: &path, name, folder, open_folder }).map(Found::File)
                }
            },
        );
        Ok(Found::Folder(found.collect::<Result<_>>()?))
    }

    fn why_not_follow(&self, entry: &Path) -> Option<&'static str> {
        let Ok(target) = entry.canonicalize() else { return Some("links to nothing") };
        let Ok(inside) = target.strip_prefix(&self.real_root) else {
            return Some("links out of the folder");
        };
        if target.is_dir() {
            Some("links to a folder")
        } else if !target.is_file() {
            Some("is no regular file")
        } else if inside.iter().any(|name| name.as_encoded_bytes().starts_with(b".")) {
            Some("links to a hidden file")
        } else {
            None
        }
    }
}
