//! Reading the journal: an index of where everything stands, with the texts left on disk.

use std::num::NonZeroU32;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::record::{Answer, Intent, Record, filed_under};
use super::scan::{Outline, scan};
use crate::model::{Outcome, Reply, Tally};
use crate::{CellKey, Error, Hash, Result, Status, Tokens, bail};

/// Where a line stands.
#[derive(Debug, Clone, Copy)]
struct Location {
    offset: u64,
    bytes: NonZeroU32,
    file: u32,
}

/// One request that was sent. The tries of a call are chained, latest first.
#[derive(Debug)]
struct Try {
    intent: Location,
    reply: Option<Location>,
    earlier: Option<u32>,
    queued: bool,
    claimed: AtomicBool,
}

/// What the journal knows of a cell.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CellState {
    /// How many times it has been started over.
    pub generation: u32,
    /// How it last ended, unless a retry or an answer has opened it again since.
    pub status: Option<Status>,
}

/// A request that was sent, and what came of it.
#[derive(Debug)]
pub struct Exchange {
    /// The call's key.
    pub key: Hash,
    /// Our count of its prompt.
    pub counted: Tokens,
    /// What was sent.
    pub intent: Intent,
    /// What came back, or `None` if it was lost.
    pub reply: Option<Reply>,
}

/// The journal as it stood when it was read.
#[derive(Debug, Default)]
pub struct Index {
    files: Vec<(PathBuf, std::fs::File)>,
    blocks: HashMap<Hash, Location>,
    tries: Vec<Try>,
    latest_try: HashMap<Hash, u32>,
    cells: HashMap<Hash, CellState>,
    answers: HashMap<Hash, Answer>,
    pins: HashMap<String, Value>,
    notes: Vec<(String, Value)>,
    tally: Tally,
}

/// The journal's files, oldest first.
pub(super) fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    if !dir.exists() {
        return Ok(Vec::new());
    }
    let mut paths =
        fs_err::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    Ok(paths)
}

impl Index {
    /// Reads every file of the journal in `dir`, which need not exist.
    pub fn read(dir: &Path) -> Result<Self> {
        Self::read_lines(dir, |_| true)
    }

    /// Reads only the calls with these keys and the blocks with these hashes, and only checks the other lines.
    pub fn read_part(dir: &Path, wanted: &HashSet<Hash>) -> Result<Self> {
        Self::read_lines(dir, |json| filed_under(json).is_some_and(|hash| wanted.contains(&hash)))
    }

    fn read_lines(dir: &Path, is_wanted: impl Fn(&[u8]) -> bool + Sync) -> Result<Self> {
        let mut index = Self::default();
        for path in files_in(dir)? {
            let file = fs_err::File::open(&path)?.into_file();
            scan(&path, &is_wanted, |record, place| index.add(record, place))?;
            index.files.push((path, file));
        }
        Ok(index)
    }

    fn add(&mut self, record: Outline, Range { start, end }: Range<u64>) -> Result<()> {
        let Some(bytes) = u32::try_from(end - start).ok().and_then(NonZeroU32::new) else {
            bail!("the line is longer than 4 GiB")
        };
        let location = Location { offset: start, bytes, file: self.files.len() as u32 };
        match record {
            Record::Block { hash, .. } => drop(self.blocks.insert(hash, location)),
            Record::Intent { key, counted, reserved, call } => {
                self.tally.intent(key, &call.model, counted, reserved);
                self.add_try(key, location);
            }
            Record::Reply { key, reply } => {
                let Some(&latest) = self.latest_try.get(&key) else {
                    bail!("this reply has no intent before it")
                };
                let sent = &mut self.tries[latest as usize];
                (sent.reply, sent.queued) = (Some(location), reply.outcome == Outcome::Queued);
                self.tally.reply(key, &reply);
            }
            Record::Ended { cell, status } => self.cell_mut(&cell).status = Some(status),
            Record::Retry { cell } => {
                let state = self.cell_mut(&cell);
                *state = CellState { generation: state.generation + 1, status: None };
            }
            Record::Answer { cell, question, answer } => {
                self.cell_mut(&cell).status = None;
                self.answers.insert(question, answer);
            }
            Record::Pin { name, value } => drop(self.pins.entry(name).or_insert(value)),
            Record::Note { topic, value } => self.notes.push((topic, value)),
        }
        Ok(())
    }

    fn add_try(&mut self, key: Hash, intent: Location) {
        let mut earlier = self.latest_try.insert(key, self.tries.len() as u32);
        // A try that was queued for a batch and then made again was never sent.
        if let Some(unsent) = earlier.map(|at| &self.tries[at as usize]).filter(|sent| sent.queued)
        {
            earlier = unsent.earlier;
        }
        self.tries.push(Try { intent, reply: None, earlier, queued: false, claimed: false.into() });
    }

    fn cell_mut(&mut self, cell: &CellKey) -> &mut CellState {
        self.cells.entry(Hash::of_json(cell)).or_default()
    }

    fn record(&self, Location { offset, bytes, file }: Location) -> Result<Record<'static>> {
        let (path, file) = &self.files[file as usize];
        let mut line = vec![0; bytes.get() as usize];
        let read = file.read_exact_at(&mut line, offset).map_err(Error::from);
        read.and_then(|()| Record::decode(&line)).map_err(|error| error.at(path.display()))
    }

    fn reply(&self, sent: &Try) -> Result<Option<Reply>> {
        match sent.reply.map(|location| self.record(location)).transpose()? {
            Some(Record::Reply { reply, .. }) => Ok(Some(reply.into_owned())),
            Some(_) => bail!("the journal changed while it was being read"),
            None => Ok(None),
        }
    }

    /// The positions of a call's tries, latest first.
    fn chain(&self, latest: Option<u32>) -> impl Iterator<Item = &Try> {
        let at = |position: Option<u32>| position.map(|position| &self.tries[position as usize]);
        std::iter::successors(at(latest), move |sent| at(sent.earlier))
    }

    /// What came of each try of a call, oldest first; `None` for one that was lost.
    /// The tries count as claimed from now on.
    pub fn claim(&self, key: Hash) -> Result<Vec<Option<Reply>>> {
        let tries = self
            .chain(self.latest_try.get(&key).copied())
            .inspect(|sent| sent.claimed.store(true, Relaxed));
        let mut replies = tries.map(|sent| self.reply(sent)).collect::<Result<Vec<_>>>()?;
        replies.reverse();
        Ok(replies)
    }

    /// Whether a call has ever been sent.
    pub fn has_call(&self, key: Hash) -> bool {
        self.latest_try.contains_key(&key)
    }

    /// Frees what is kept per call, block and cell, which is nearly all of a large index.
    pub(super) fn forget_calls(&mut self) {
        (self.blocks, self.tries, self.latest_try, self.cells) = Default::default();
    }

    /// Forgets which tries have been claimed.
    pub fn release_claims(&self) {
        self.tries.iter().for_each(|sent| sent.claimed.store(false, Relaxed));
    }

    /// The requests that no cell has claimed, in the order in which they were sent.
    pub fn unclaimed(&self) -> impl Iterator<Item = Result<Exchange>> {
        let tries = self.latest_try.values().flat_map(|&latest| self.chain(Some(latest)));
        let mut tries: Vec<_> = tries.filter(|sent| !sent.claimed.load(Relaxed)).collect();
        tries.sort_unstable_by_key(|sent| (sent.intent.file, sent.intent.offset));
        tries.into_iter().map(|sent| self.exchange(sent))
    }

    /// Every try of a call, oldest first.
    pub fn exchanges(&self, key: Hash) -> Result<Vec<Exchange>> {
        let tries: Vec<_> = self.chain(self.latest_try.get(&key).copied()).collect();
        tries.into_iter().rev().map(|sent| self.exchange(sent)).collect()
    }

    fn exchange(&self, sent: &Try) -> Result<Exchange> {
        let Record::Intent { key, counted, call, .. } = self.record(sent.intent)? else {
            bail!("the journal changed while it was being read");
        };
        Ok(Exchange { key, counted, intent: call, reply: self.reply(sent)? })
    }

    /// The text of a block.
    pub fn block(&self, hash: Hash) -> Result<String> {
        match self.blocks.get(&hash).map(|&location| self.record(location)).transpose()? {
            Some(Record::Block { text, .. }) => Ok(text),
            _ => bail!("the journal has no block {hash}"),
        }
    }

    pub(super) fn has_block(&self, hash: Hash) -> bool {
        self.blocks.contains_key(&hash)
    }

    /// What is known of a cell.
    pub fn cell(&self, cell: &CellKey) -> CellState {
        if self.cells.is_empty() {
            return CellState::default();
        }
        self.cells.get(&Hash::of_json(cell)).copied().unwrap_or_default()
    }

    /// Whether it knows nothing of any cell: no call, no outcome and no answer.
    pub fn has_no_cells(&self) -> bool {
        self.tries.is_empty() && self.cells.is_empty()
    }

    /// Whether any cell has come to an outcome.
    pub fn has_finished_cells(&self) -> bool {
        self.cells.values().any(|state| state.status.is_some_and(Status::is_finished))
    }

    /// The answer that a question got. The latest one stands.
    pub fn answer(&self, question: Hash) -> Option<&Answer> {
        self.answers.get(&question)
    }

    /// A pinned value.
    pub fn pin(&self, name: &str) -> Option<&Value> {
        self.pins.get(name)
    }

    /// The notes on a topic, oldest first.
    pub fn notes(&self, topic: &str) -> impl Iterator<Item = &Value> {
        self.notes.iter().filter(move |(on, _)| on == topic).map(|(_, value)| value)
    }

    /// What all the run's calls have cost, used or not.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }
}
