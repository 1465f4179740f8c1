//! Finding the runs, and keeping what has been read of the latest few.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

use ignore::WalkBuilder;
use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard};

use super::answers::Answers;
use super::live::Progress;
use crate::analysis::{Diff, Output};
use crate::browse::Items;
use crate::journal::{Directory, RunFolder};
use crate::{Error, Registry, Result, bail};

/// How many folders down a run is looked for.
const DEPTH: usize = 3;
/// How many runs stay open. A diff needs two.
const KEPT: usize = 3;

pub struct Catalog {
    roots: Vec<PathBuf>,
    pub registry: Registry,
    /// The runs' folders when they were last listed.
    known: Mutex<Vec<PathBuf>>,
    /// The latest first.
    opened: Mutex<VecDeque<Arc<Opened>>>,
}

impl Catalog {
    pub fn new(dirs: Vec<PathBuf>, registry: Registry) -> Result<Self> {
        let roots = dirs.iter().map(fs_err::canonicalize).collect::<Result<Vec<_>, _>>()?;
        if let Some((dir, _)) =
            dirs.iter().zip(&roots).find(|(_, root)| runs_in(root).next().is_none())
        {
            let error = Error::new(format!("there is no run in `{}`", dir.display()));
            return Err(
                error.hint("name a folder that `svep run` has written, or one that holds such")
            );
        }
        Ok(Self { roots, registry, known: Mutex::default(), opened: Mutex::default() })
    }

    /// The folders of all the runs that are there now.
    pub fn list(&self) -> Vec<PathBuf> {
        let found = self.roots.iter().flat_map(|root| runs_in(root)).unique().collect_vec();
        self.known.lock().clone_from(&found);
        found
    }

    /// The run whose path ends with `name`. It is read anew when its `run.json` has changed.
    pub fn open(&self, name: &str) -> Result<Arc<Opened>> {
        let named = |dirs: &[PathBuf]| {
            dirs.iter().filter(|it| it.ends_with(name)).exactly_one().ok().cloned()
        };
        let known = named(&self.known.lock());
        let Some(dir) = known.or_else(|| named(&self.list())) else {
            bail!("no single run is called `{name}`")
        };
        let folder = open_within(&dir)?;
        let mut opened = self.opened.lock();
        let kept = opened.iter().position(|run| run.folder.dir == dir);
        let kept = kept.and_then(|place| opened.remove(place));
        let kept = kept.filter(|run| run.name == name && run.folder.manifest == folder.manifest);
        let run = kept.unwrap_or_else(|| Arc::new(Opened::new(name, folder)));
        opened.push_front(run.clone());
        opened.truncate(KEPT);
        Ok(run)
    }
}

fn runs_in(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = WalkBuilder::new(root);
    let walk = walk.standard_filters(false).hidden(true).max_depth(Some(DEPTH + 1)).build();
    let manifests = walk.flatten().filter(|entry| entry.file_name() == "run.json");
    manifests.filter_map(|entry| Some(entry.path().parent()?.to_owned()))
}

/// Opens a run, unless a link or a table's name would have a file outside its folder read.
pub fn open_within(dir: &Path) -> Result<RunFolder> {
    let folder = RunFolder::open(dir)?;
    let is_outside = |file: &PathBuf| file.canonicalize().is_ok_and(|real| !real.starts_with(dir));
    match folder.files()?.into_iter().find(is_outside) {
        Some(file) => bail!("`{}` leads out of the run's folder", file.display()),
        None => Ok(folder),
    }
}

/// A run, with what has been read of it so far.
pub struct Opened {
    pub name: String,
    pub folder: RunFolder,
    pub overview: OnceLock<Result<String>>,
    pub progress: Mutex<Progress>,
    pub answers: Mutex<Answers>,
    /// The outputs that have been drawn for grading.
    pub sample: Mutex<Vec<Output>>,
    items: OnceLock<Result<Option<Items>>>,
    journal: Mutex<Directory>,
    /// The old run that it was last compared with, and what came of that.
    diff: Mutex<Option<(RunFolder, Arc<Diff>)>>,
    warmed: Once,
}

impl Opened {
    fn new(name: &str, folder: RunFolder) -> Self {
        Self {
            name: name.to_owned(),
            overview: OnceLock::new(),
            progress: Progress::new(&folder).into(),
            answers: Mutex::default(),
            sample: Mutex::default(),
            items: OnceLock::new(),
            journal: Directory::new(&folder).into(),
            diff: Mutex::default(),
            warmed: Once::new(),
            folder,
        }
    }

    pub fn items(&self) -> Result<&Items> {
        let items = self.items.get_or_init(|| Items::open(&self.folder, None));
        let items = items.as_ref().map_err(Clone::clone)?.as_ref();
        items.ok_or_else(|| Error::new("this run has published no items to compare"))
    }

    /// The journal as it stands now.
    pub fn journal(&self) -> Result<MutexGuard<'_, Directory>> {
        let mut journal = self.journal.lock();
        journal.refresh().map(|()| journal)
    }

    pub fn diff_from(&self, old: &RunFolder) -> Result<Arc<Diff>> {
        let mut last = self.diff.lock();
        let is_same =
            |(from, _): &(RunFolder, _)| from.dir == old.dir && from.manifest == old.manifest;
        let diff = match last.take().filter(is_same) {
            Some((_, diff)) => diff,
            None => Arc::new(Diff::new(old, &self.folder)?),
        };
        *last = Some((old.clone(), diff.clone()));
        Ok(diff)
    }

    /// Reads ahead what the next click will need. Its errors are met again by whoever needs it.
    pub fn warm(self: &Arc<Self>) {
        let run = self.clone();
        self.warmed.call_once(|| {
            std::thread::spawn(move || run.items()?.facets().and_then(|_| run.journal()).map(drop));
        });
    }
}
