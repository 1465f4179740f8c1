//! A run from its arguments to its folder: the library's front door.
//!
//! [`Run::open`] resolves the arguments and checks the graph, and spends nothing. [`Run::start`] takes
//! the folder, and [`Started::execute`] makes a live pass and publishes the tables. [`plan()`] and
//! [`merge()`] are other passes over the same graph.

mod arguments;
mod changes;
mod grid;
mod live;
mod location;
mod manifest;
mod merge;
mod plan;
mod prepare;
mod rehearsal;
mod select;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::runtime::Runtime;

pub use crate::analysis::GuardResult;
pub use arguments::{Arguments, Caps, Shard};
pub use live::Watcher;
pub use merge::merge;
pub use plan::{Plan, PlanRow, plan};

use location::Found;
use rehearsal::{Rehearsal, rehearse};

use crate::analysis::Guards;
use crate::graph::{Heritage, Inbox, Mode, Pass, Sweep, TableSink};
use crate::journal::{Lock, Manifest, RunFolder, Staging};
use crate::model::Spent;
use crate::report::Report;
use crate::{Error, Registry, Result, Status};

/// A run that is ready to start or to continue.
pub struct Run {
    runtime: Runtime,
    sweep: Arc<Sweep>,
    guards: Guards,
    manifest: Manifest,
    /// `None` for a new run that gets a dated folder.
    dir: Option<PathBuf>,
    rehearsal: Rehearsal,
    /// The run as it was found, if it is being continued.
    before: Option<(Manifest, Lock)>,
}

/// How a run went.
#[derive(Debug)]
pub struct Finished {
    /// The run, with its tables published.
    pub folder: RunFolder,
    /// The requests that this process sent.
    pub sent: u64,
    /// The calls that the journal answered.
    pub replayed: u64,
    /// What the run has spent in all its continuations.
    pub spent: Spent,
    /// Whether a signal stopped it.
    pub interrupted: bool,
    /// Why an endpoint, a variant or the budget stopped, and how to go on.
    pub notices: Vec<String>,
    /// What came of each `--fail-if` for each variant.
    pub verdicts: Vec<GuardResult>,
    /// The errors of summary nodes, and of the report.
    pub failures: Vec<Error>,
}

/// Network waits need one thread, the caller's. All but the briefest computing is on rayon.
fn runtime() -> Result<Runtime> {
    // Under load, looking at the sockets less often lets each look find more.
    Ok(tokio::runtime::Builder::new_current_thread().event_interval(255).enable_all().build()?)
}

/// A sweep that starts or continues a run, before any call.
struct Prepared {
    sweep: Sweep,
    guards: Guards,
    manifest: Manifest,
    /// Whether the runs of `--reuse` could be read. That matters only while a call is missing.
    reuse: Result<()>,
}

impl Prepared {
    fn new(
        arguments: &Arguments,
        found: &Found,
        retry_failed: bool,
        registry: &Registry,
    ) -> Result<Self> {
        let existing = found.run.as_ref();
        let arguments = &arguments.continuing(existing)?;
        let mut sweep = prepare::prepare(arguments, existing, retry_failed, registry)?;
        check_same_pipeline(existing, &sweep)?;
        if sweep.graph.pipeline.keeps_results() {
            sweep.heritage = Heritage::of(&sweep.run)?;
        }
        let guards = prepare::guards(arguments, &sweep)?;
        let mut manifest = manifest::of(arguments, &sweep)?;
        found.notice.iter().for_each(|notice| sweep.run.notice(notice));
        if let Some(run @ RunFolder { manifest: before, .. }) = existing {
            changes::follow_renames(before, &mut manifest, &mut sweep);
            let notices = changes::moved_endpoints(before, &manifest).into_iter();
            notices
                .chain(changes::shrinking(run, &manifest, &sweep)?)
                .chain(location::old_answers(arguments, sweep.run.journal.index()))
                .for_each(|notice| sweep.run.notice(notice));
            (manifest.started_at, manifest.tables) = (before.started_at, before.tables.clone());
            manifest.journal_files.clone_from(&before.journal_files);
            // The tables stay readable while the run continues, if they are about the same sweep.
            if Arguments::stored_in(run)? == *arguments && manifest.variants == before.variants {
                (manifest.published_at, manifest.cells) =
                    (before.published_at, before.cells.clone());
            }
        }
        let reuse = arguments.reuse.iter().try_for_each(|dir| {
            let earlier = RunFolder::open(dir)?;
            sweep.reuse.earlier.push(earlier.journal()?.into_index());
            changes::other_endpoints(&earlier, &manifest)
                .into_iter()
                .for_each(|it| sweep.run.notice(it));
            Ok(())
        });
        Ok(Self {
            sweep,
            guards,
            manifest,
            reuse: reuse.map_err(|error: Error| error.at("--reuse")),
        })
    }
}

fn check_same_pipeline(existing: Option<&RunFolder>, sweep: &Sweep) -> Result<()> {
    match existing.filter(|run| run.manifest.pipeline != sweep.graph.pipeline.name) {
        Some(RunFolder { dir, manifest }) => {
            let error = Error::new(format!(
                "`{}` holds a run of the pipeline `{}`",
                dir.display(),
                manifest.pipeline
            ));
            Err(error.hint("give --out a new or empty folder"))
        }
        None => Ok(()),
    }
}

impl Run {
    /// Checks everything that can be checked without a model. A new run's folder is not yet created.
    /// The pipeline can name what is in `registry`.
    pub fn open_with(
        arguments: &Arguments,
        out: Option<&Path>,
        retry_failed: bool,
        registry: &Registry,
    ) -> Result<Self> {
        let found = Found::locate(arguments, out)?;
        let lock = found.run.as_ref().map(|run| Lock::take(&run.dir)).transpose()?;
        let Prepared { mut sweep, guards, manifest, reuse } =
            Prepared::new(arguments, &found, retry_failed, registry)?;
        let runtime = runtime()?;
        runtime.block_on(sweep.models.collect_batches(&sweep.run.journal))?;
        sweep.run.journal.refresh()?;

        let sweep = Arc::new(sweep);
        let tables = |(run, lock): (&RunFolder, &Lock)| {
            sweep.run.settle_in(&run.dir)?;
            TableSink::new(&sweep, Staging::create(&run.dir, lock)?)
        };
        let tables = found.run.as_ref().zip(lock.as_ref()).map(tables).transpose()?;
        let rehearsal = runtime.block_on(rehearse(&sweep, tables))?;
        if rehearsal.needs_calls {
            reuse.and(sweep.models.check_keys())?;
        }
        let before = found.run.map(|run| run.manifest).zip(lock);
        Ok(Self { runtime, sweep, guards, manifest, dir: found.dir, before, rehearsal })
    }

    /// What the user should read before it starts. Each notice is given once.
    pub fn take_notices(&self) -> Vec<String> {
        self.sweep.take_notices()
    }

    /// The folder of the run that this continues, if it continues one.
    pub fn continues(&self) -> Option<&Path> {
        self.dir.as_deref().filter(|_| self.before.is_some())
    }

    /// What the user must agree to first: replacing replies that are paid for, or another baseline.
    pub fn needs_consent(&self) -> Option<String> {
        let (before, _) = self.before.as_ref()?;
        changes::concern(before, &self.manifest, &self.sweep, &self.rehearsal)
    }

    /// Lets calls be sent that replace paid replies. Without this their cells stay pending.
    pub fn consent(&self) {
        self.sweep.reuse.agree();
    }

    /// Takes the folder, creating it if the run is new, and writes `run.json`.
    pub fn start(self) -> Result<Started> {
        let Self { runtime, sweep, guards, manifest, dir, before, rehearsal } = self;
        let dir = dir.map_or_else(|| location::create_dated(&manifest.pipeline), Ok)?;
        let lock = match before {
            Some((_, lock)) => lock,
            None => claim_new(&dir)?,
        };
        sweep.run.settle_in(&dir)?;
        let folder = RunFolder { dir, manifest };
        folder.save(&lock)?;
        for (name, value) in sweep.run.findings.take_pins() {
            sweep.run.journal.pin(&name, value)?;
        }
        let (journal, reuse) = (&sweep.run.journal, &sweep.reuse);
        reuse.record_moves(journal)?;
        // Consent is recorded for all cells now, so that it still holds if the pass is interrupted.
        for (cell, state) in &rehearsal.replacing {
            if reuse.is_agreed() || (sweep.retry_failed && state.status == Some(Status::Failed)) {
                reuse.release(journal, cell, state.generation)?;
            }
        }
        journal.sync()?;
        Ok(Started { runtime, sweep, guards, replayed: rehearsal.outcome, folder, lock })
    }
}

/// Locks a folder that was found empty, and makes sure that it still is.
fn claim_new(dir: &Path) -> Result<Lock> {
    let lock = Lock::take(dir)?;
    match RunFolder::find(dir)? {
        Some(_) => Err(Error::new(format!(
            "another process has just started a run in `{}`",
            dir.display()
        ))),
        None => Ok(lock),
    }
}

/// A run that holds its folder.
pub struct Started {
    runtime: Runtime,
    sweep: Arc<Sweep>,
    guards: Guards,
    /// See [`Rehearsal::outcome`].
    replayed: Option<(Arc<Pass>, TableSink)>,
    /// Its folder.
    pub folder: RunFolder,
    lock: Lock,
}

impl Started {
    /// Makes the calls that the journal lacks, and publishes the tables whatever becomes of the cells.
    /// After an error here the run can be continued.
    pub fn execute(self, watcher: &dyn Watcher) -> Result<Finished> {
        let Self { runtime, mut sweep, guards, replayed, folder, lock } = self;
        if let Some((pass, sink)) = replayed {
            return publish(sweep, pass, sink, folder, &lock, &guards);
        }
        let sink = TableSink::new(&sweep, Staging::create(&folder.dir, &lock)?)?;
        let pass = Pass::new(&sweep, Mode::Live);
        let watched = runtime.block_on(live::watch(&sweep, &pass, sink, watcher));
        let synced = sweep.run.journal.sync();
        let (sink, interrupted) = watched?;
        let submitted =
            synced.and_then(|()| runtime.block_on(sweep.models.submit_batches(&sweep.run.journal)));
        drop(runtime);
        let (pass, sink) = match submitted {
            Ok(unsent @ 1..) => {
                let (sent, replayed) = (&pass.progress.sent, &pass.progress.replayed);
                let (sent, replayed) = (sent.load(Relaxed) - unsent, replayed.load(Relaxed));
                drop((pass, sink));
                let (pass, sink) = replay_anew(&mut sweep, Staging::create(&folder.dir, &lock)?)?;
                pass.progress.sent.store(sent, Relaxed);
                pass.progress.replayed.store(replayed, Relaxed);
                (pass, sink)
            }
            _ => (pass, sink),
        };
        let mut finished = publish(sweep, pass, sink, folder, &lock, &guards)?;
        finished.notices.extend(submitted.err().map(|error| error.to_string()));
        Ok(Finished { interrupted, ..finished })
    }
}

/// Makes the tables again from the journal as it is now. A live pass takes the cells that it puts in a
/// batch for waiting, which they are not if the batch was not sent.
fn replay_anew(sweep: &mut Arc<Sweep>, staging: Staging) -> Result<(Arc<Pass>, TableSink)> {
    let own = Arc::get_mut(sweep).ok_or_else(|| Error::new("the pass has not ended"))?;
    own.run.journal.refresh()?;
    own.reuse = Default::default();
    let pass = Pass::new(sweep, Mode::Replay);
    let sink = runtime()?.block_on(pass.run(TableSink::new(sweep, staging)?))?;
    Ok((pass, sink))
}

fn publish(
    mut sweep: Arc<Sweep>,
    pass: Arc<Pass>,
    sink: TableSink,
    mut folder: RunFolder,
    lock: &Lock,
    guards: &Guards,
) -> Result<Finished> {
    let (sent, replayed) = (pass.progress.sent.load(Relaxed), pass.progress.replayed.load(Relaxed));
    let written = sink.close()?;
    drop(pass);
    // The summary nodes are a large run's other great need of memory.
    if let Some(sweep) = Arc::get_mut(&mut sweep) {
        sweep.run.journal.forget_calls();
    }
    let mut failures = sweep.publish(written, &mut folder, lock)?;
    let report = Report::of(&folder, &sweep.run.registry);
    let written = rayon::join(
        || report.write_html(&folder.dir.join("report.html")),
        || report.write_pages(&folder.dir),
    );
    failures.extend(written.0.err().into_iter().chain(written.1.err()));
    Ok(Finished {
        verdicts: guards.check(&folder)?,
        folder,
        sent,
        replayed,
        spent: sweep.models.spent(),
        interrupted: false,
        notices: (sweep.take_notices().into_iter().chain(sweep.models.notices()))
            .chain(sweep.run.inbox.iter().flat_map(Inbox::notices))
            .collect(),
        failures,
    })
}
