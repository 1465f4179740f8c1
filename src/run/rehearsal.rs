//! Replaying a run before it goes live, to find out which stored replies serve it and which it would replace.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use crate::graph::{CellRun, Mode, Pass, Sink, Sweep, TableSink};
use crate::journal::CellState;
use crate::{CellKey, Result, Status};

/// What going on with a run would take.
#[derive(Default)]
pub(super) struct Rehearsal {
    /// Whether any call must be sent.
    pub needs_calls: bool,
    /// The cells in which such a call would replace a reply that is paid for, or submitted.
    pub replacing: Vec<(CellKey, CellState)>,
    /// The first replay and its tables, if a live pass would only do the same again.
    pub outcome: Option<(Arc<Pass>, TableSink)>,
}

/// Gives the stored replies to the calls that they answer. Sends nothing, and records nothing.
/// The first replay fills `tables` for as long as it finds nothing to do.
pub(super) async fn rehearse(sweep: &Arc<Sweep>, tables: Option<TableSink>) -> Result<Rehearsal> {
    let (index, reuse) = (sweep.run.journal.index(), &sweep.reuse);
    if index.has_no_cells() && reuse.earlier.is_empty() {
        return Ok(Rehearsal { needs_calls: true, ..Rehearsal::default() });
    }
    // The first replay gives each call what is filed under its own key, before any other may ask for that.
    let first = Pass::new(sweep, Mode::Replay);
    let Survey { cells, mut pending, has_failed, tables } =
        first.run(Survey { tables, ..Survey::default() }).await?;
    let retries = has_failed && sweep.retry_failed;
    if let Some(tables) = tables.filter(|_| !retries && !first.held_back_effects()) {
        return Ok(Rehearsal { outcome: Some((first, tables)), ..Rehearsal::default() });
    }

    let cells = HashSet::from_iter(cells);
    let replay = async || Pass::new(sweep, Mode::Replay).run(Survey::default()).await;
    if reuse.find_spares(index, &sweep.models, &cells)? && !pending.is_empty() {
        pending = replay().await?.pending;
        while reuse.deal(&cells) {
            pending = replay().await?.pending;
        }
    }
    let reused = reuse.taken_from_earlier();
    if !reuse.earlier.is_empty() && (reused > 0 || index.has_no_cells()) {
        sweep.run.notice(format!("--reuse answers {reused} of this run's calls"));
    }
    let needs_calls = retries || !pending.is_empty();
    pending.retain(|(cell, before)| reuse.note_lack(cell, before.generation));
    for (cell, before) in &mut pending {
        before.status = before.status.or_else(|| reuse.former_status(index, cell));
    }
    if retries {
        reuse.retry_failed();
        replay().await?;
        let dependent =
            reuse.find_dependent(index)?.into_iter().map(|cell| (index.cell(&cell), cell));
        pending.extend(dependent.map(|(before, cell)| (cell, before)));
        pending = pending.into_iter().unique_by(|(cell, _)| cell.clone()).collect();
    }
    Ok(Rehearsal { needs_calls, replacing: pending, outcome: None })
}

/// How the cells of a replay end.
#[derive(Default)]
struct Survey {
    cells: Vec<CellKey>,
    /// Those that lack a call, or wait for a cell that does.
    pending: Vec<(CellKey, CellState)>,
    has_failed: bool,
    tables: Option<TableSink>,
}

impl Sink for Survey {
    fn take(&mut self, cells: Vec<CellRun>) -> Result<()> {
        for cell in &cells {
            self.cells.push(cell.key.clone());
            self.has_failed |= cell.before.status == Some(Status::Failed);
            if cell.status() == Status::Pending {
                self.pending.push((cell.key.clone(), cell.before));
            }
            // Only a live pass records a cell's new status.
            let is_news =
                cell.before.status.map_or(cell.status().is_finished(), |it| it != cell.status());
            if is_news || cell.status() == Status::Pending {
                self.tables = None;
            }
        }
        self.tables.as_mut().map_or(Ok(()), |tables| tables.take(cells))
    }
}
