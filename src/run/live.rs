//! Watching a live pass: signals, grouped syncs of the journal, and progress.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

use crate::Result;
use crate::graph::{Pass, Progress, Sweep, TableSink};
use crate::model::Spent;

const TICK: Duration = Duration::from_millis(125);
const TICKS_PER_SYNC: u32 = 8;

/// Is told how a run is going.
pub trait Watcher {
    /// Called several times a second.
    fn progress(&self, progress: &Progress, cells: u64, spent: &Spent);

    /// Called as often, with the calls in flight and what keeps more from starting.
    fn traffic(&self, _in_flight: usize, _holdup: Option<&str>) {}

    /// Called with something that the user should read.
    fn notice(&self, text: &str);
}

/// Watches nothing.
impl Watcher for () {
    fn progress(&self, _: &Progress, _: u64, _: &Spent) {}

    fn notice(&self, _: &str) {}
}

/// Runs the pass to its end, and says whether a signal cut it short. The first signal lets the calls in
/// flight finish, since they are paid for either way; the second gives them up.
pub(super) async fn watch(
    sweep: &Arc<Sweep>,
    pass: &Arc<Pass>,
    sink: TableSink,
    watcher: &dyn Watcher,
) -> Result<(TableSink, bool)> {
    // Off a terminal a hangup is left alone, since `nohup` has it ignored.
    let hangup = std::io::stderr().is_terminal().then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let mut stops = kinds.map(signal).collect::<Result<Vec<_>, _>>()?;
    // A file size limit then fails the write, as a full disk does, and does not kill the process.
    let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let mut running = std::pin::pin!(pass.run(sink));
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
    let (mut tick, mut interrupted) = (0, false);
    loop {
        tokio::select! {
            sink = &mut running => return Ok((sink?, interrupted)),
            _ = ticks.tick() => {
                let (in_flight, holdup) = sweep.models.traffic();
                watcher.traffic(in_flight, holdup);
                sweep.models.take_news().iter().for_each(|news| watcher.notice(news));
                watcher.progress(&pass.progress, sweep.cells(), &sweep.models.spent());
                tick += 1;
                if tick % TICKS_PER_SYNC == 0 {
                    sync_in_background(sweep.clone());
                }
                continue;
            }
            _ = select_all(stops.iter_mut().map(|stop| Box::pin(stop.recv()))) => {}
        }
        if std::mem::replace(&mut interrupted, true) {
            sweep.models.abandon();
        } else {
            sweep.models.interrupt("the run was interrupted");
            watcher
                .notice("stopping once the calls in flight have ended; Ctrl-C again gives them up");
        }
    }
}

fn sync_in_background(sweep: Arc<Sweep>) {
    tokio::task::spawn_blocking(move || {
        if let Err(error) = sweep.run.journal.sync() {
            sweep.models.interrupt(&error.to_string());
        }
    });
}
