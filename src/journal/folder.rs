//! The run folder: what it holds, and how its tables are published as one set.

use std::fs::TryLockError;
use std::io::Write;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Deserialize;

use super::lock::{LOCK, Lock};
use super::{FORMAT, Index, JOURNAL, Journal, Manifest};
use crate::table::{Row, Table};
use crate::{Error, Hash, Result};

const MANIFEST: &str = "run.json";
const DRAFT: &str = "run.json.new";

const STAGING: &str = ".staging";

/// A run on disk.
#[derive(Debug, Clone)]
pub struct RunFolder {
    /// Where it is.
    pub dir: PathBuf,
    /// Its `run.json`.
    pub manifest: Manifest,
}

impl RunFolder {
    /// Opens a run for reading.
    pub fn open(dir: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u32,
        }

        let path = dir.join(MANIFEST);
        if !path.exists() {
            refuse_unfinished_merge(dir)?;
            let error = Error::new(format!(
                "`{}` is not a run folder: it has no {MANIFEST}",
                dir.display()
            ));
            return Err(error
                .hint("`svep run` prints its folder when it ends; by default it is under runs/"));
        }
        let json = fs_err::read(&path)?;
        let unreadable = |error| Error::new(error).at(path.display());
        let Version { format_version } = serde_json::from_slice(&json).map_err(unreadable)?;
        if format_version > FORMAT {
            let error = Error::new(format!(
                "the run has format {format_version}, and this svep reads {FORMAT}"
            ));
            return Err(error.at(path.display()).hint("upgrade svep"));
        }
        Ok(Self {
            dir: dir.to_owned(),
            manifest: serde_json::from_slice(&json).map_err(unreadable)?,
        })
    }

    /// The run in `dir`, or `None` if one can start there. A folder that holds anything else is refused.
    pub fn find(dir: &Path) -> Result<Option<Self>> {
        if dir.join(MANIFEST).exists() {
            return Self::open(dir).map(Some);
        }
        // A run that was killed while it started has left at most these.
        if dir.exists() && !holds_only(dir, &[LOCK, DRAFT])? {
            refuse_unfinished_merge(dir)?;
            let error =
                Error::new(format!("`{}` is not empty and is not a run folder", dir.display()));
            return Err(error.hint("give --out a new or empty folder"));
        }
        Ok(None)
    }

    /// A name for each run: as much of the end of its path as tells it from the others.
    pub fn names(runs: &[Self]) -> Vec<String> {
        let path = |run: &Self| fs_err::canonicalize(&run.dir).unwrap_or_else(|_| run.dir.clone());
        let paths: Vec<_> = runs.iter().map(path).collect();
        let name = |path: &PathBuf| {
            let parts: Vec<_> = path.iter().collect();
            let ends = (0..parts.len()).rev().map(|first| PathBuf::from_iter(&parts[first..]));
            let is_own = |end: &PathBuf| paths.iter().all(|it| it == path || !it.ends_with(end));
            ends.into_iter().find(is_own).unwrap_or_default().display().to_string()
        };
        paths.iter().map(name).collect()
    }

    /// Whether `dir` holds what an interrupted merge leaves: journal files, and no `run.json` yet.
    pub fn is_unfinished_merge(dir: &Path) -> Result<bool> {
        Ok(dir.join(JOURNAL).is_dir() && holds_only(dir, &[LOCK, DRAFT, JOURNAL])?)
    }

    /// When the run got its last reply, or else when it started.
    pub fn last_call(&self) -> Result<DateTime<Utc>> {
        let Manifest { started_at, published_at, journal_files, .. } = &self.manifest;
        let last_reply = self.journal()?.index().last_reply().unwrap_or(*started_at);
        // The clock may have been wrong then, but no call is younger than its file or its tables.
        let names = Journal::file_names(&self.dir)?;
        let written =
            |name: &String| fs_err::metadata(self.dir.join(JOURNAL).join(name))?.modified();
        let written = names.iter().map(written).process_results(|times| times.max())?;
        let published = published_at.filter(|_| names == *journal_files);
        Ok(written.map(Into::into).into_iter().chain(published).fold(last_reply, Ord::min))
    }

    /// Whether the run has a table of this name.
    pub fn has(&self, name: &str) -> bool {
        self.manifest.tables.iter().any(|table| table == name)
    }

    /// One of the run's tables.
    pub fn table(&self, name: &str) -> Result<Table> {
        if self.manifest.published_at.is_none() {
            let error = Error::new(format!(
                "the run in `{}` has not written its tables",
                self.dir.display()
            ));
            return Err(error
                .hint(format!("if it is no longer running: svep resume {}", self.dir.display())));
        }
        if !self.has(name) {
            return Err(Error::unknown("table", name, &self.manifest.tables));
        }
        Table::open(&parquet_path(&self.dir, name))
    }

    /// A table, if the run has it with these columns. A user's pipeline may use any name for its own.
    pub fn table_with(&self, name: &str, columns: &[&str]) -> Result<Option<Table>> {
        let table = self.has(name).then(|| self.table(name)).transpose()?;
        Ok(table.filter(|table| columns.iter().all(|name| table.schema().index_of(name).is_ok())))
    }

    /// The rows of a table, or none unless the run has it with the columns that `R` needs.
    pub fn rows<R: Row>(&self, name: &str) -> Result<Vec<R>> {
        self.table_with(name, &R::required())?.map_or(Ok(Vec::new()), |table| table.rows())
    }

    /// The files that its tables and its journal are read from.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let tables = self.manifest.tables.iter().map(|name| parquet_path(&self.dir, name));
        Ok(tables.chain(super::index::files_in(&self.dir.join(JOURNAL))?).collect())
    }

    /// Whether a process is running it now. Only a run that is under way or was killed has a staging folder.
    pub fn is_running(&self) -> bool {
        let is_held =
            |file: std::fs::File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        self.dir.join(STAGING).exists()
            && std::fs::File::open(self.dir.join(LOCK)).is_ok_and(is_held)
    }

    /// The run's journal, if it is whole.
    pub fn journal(&self) -> Result<Journal> {
        self.check_journal()?;
        Journal::open(&self.dir)
    }

    /// The part of the journal that has these calls or blocks, which is much faster to read.
    pub fn journal_part(&self, wanted: impl IntoIterator<Item = Hash>) -> Result<Index> {
        self.check_journal()?;
        Index::read_part(&self.dir.join(JOURNAL), &wanted.into_iter().collect())
    }

    /// Refuses a journal that lacks one of its files, since those calls would be paid for again.
    pub fn check_journal(&self) -> Result<()> {
        let present = Journal::file_names(&self.dir)?;
        if let Some(missing) =
            self.manifest.journal_files.iter().find(|name| !present.contains(name))
        {
            let error = Error::new(format!("the journal has lost its file {missing}"))
                .at(self.dir.display());
            return Err(error.hint(
                "put the file back, or start a run in a new folder. If a merge was interrupted, merge again",
            ));
        }
        Ok(())
    }

    /// Replaces `run.json` in one step.
    pub fn save(&self, _held: &Lock) -> Result<()> {
        let draft = self.dir.join(DRAFT);
        let mut file = fs_err::File::create(&draft)?;
        writeln!(file, "{}", serde_json::to_string_pretty(&self.manifest)?)?;
        file.sync_data()?;
        fs_err::rename(draft, self.dir.join(MANIFEST))?;
        // Tickets are often customers' text.
        Ok(fs_err::write(self.dir.join(".gitignore"), "*\n")?)
    }

    /// Replaces the run's tables with the staged ones. Until `run.json` says so, none counts as published.
    pub fn publish(&mut self, lock: &Lock, staging: &Staging, tables: Vec<String>) -> Result<()> {
        if self.manifest.published_at.take().is_some() {
            self.save(lock)?;
        }
        for name in &tables {
            fs_err::rename(staging.path(name), parquet_path(&self.dir, name))?;
        }
        let outdated = self.manifest.tables.iter().filter(|name| !tables.contains(name));
        for path in outdated.map(|name| parquet_path(&self.dir, name)).filter(|path| path.exists())
        {
            fs_err::remove_file(path)?;
        }
        self.manifest.tables = tables;
        self.manifest.journal_files = Journal::file_names(&self.dir)?;
        self.manifest.published_at = Some(Utc::now());
        self.manifest.completed = self.manifest.cells.keys().all(|status| !status.is_open());
        self.save(lock)
    }
}

fn holds_only(dir: &Path, names: &[&str]) -> Result<bool> {
    let is_named = |entry: fs_err::DirEntry| names.iter().any(|name| entry.file_name() == *name);
    Ok(fs_err::read_dir(dir)?.all(|entry| entry.is_ok_and(is_named)))
}

fn refuse_unfinished_merge(dir: &Path) -> Result<()> {
    if RunFolder::is_unfinished_merge(dir)? {
        let error = format!("`{}` is not a run folder: a merge into it did not end", dir.display());
        return Err(Error::new(error).hint("give the same `svep merge` again"));
    }
    Ok(())
}

fn parquet_path(dir: &Path, table: &str) -> PathBuf {
    dir.join(format!("{table}.parquet"))
}

/// Where tables are written until they are published. What is left in it is removed with it.
#[derive(Debug)]
pub struct Staging(PathBuf);

impl Staging {
    /// Starts an empty staging folder inside the run's.
    pub fn create(run_dir: &Path, _held: &Lock) -> Result<Self> {
        let dir = run_dir.join(STAGING);
        if dir.exists() {
            fs_err::remove_dir_all(&dir)?;
        }
        fs_err::create_dir(&dir)?;
        Ok(Self(dir))
    }

    /// Where the table of this name goes.
    pub fn path(&self, table: &str) -> PathBuf {
        parquet_path(&self.0, table)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next pass.
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
