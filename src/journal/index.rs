//! Reading the journal: an index of where everything stands, with the texts left on disk.

use std::num::NonZeroU32;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::calls::Calls;
use super::record::{Answer, Record, filed_under};
use super::scan::{Outline, scan};
use crate::model::Tally;
use crate::{CellKey, Error, Hash, ItemId, Result, Status, bail};

/// Where a line stands. Lines are ordered as they were written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Location {
    file: u32,
    offset: u64,
    bytes: NonZeroU32,
}

/// What the journal knows of a cell.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CellState {
    /// How many times it has been started over.
    pub generation: u32,
    /// How it last ended, unless a retry or an answer has opened it again since.
    pub status: Option<Status>,
}

/// The journal as it stood when it was read.
#[derive(Debug, Default)]
pub struct Index {
    pub(super) files: Vec<(PathBuf, std::fs::File)>,
    blocks: HashMap<Hash, Location>,
    pub(super) calls: Calls,
    /// The fingerprints of the models that have answered.
    answered_by: HashSet<Hash>,
    last_reply: Option<DateTime<Utc>>,
    cells: HashMap<Hash, CellState>,
    /// Those of each question, oldest first.
    answers: HashMap<Hash, Vec<Answer>>,
    answered_items: HashSet<ItemId>,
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

pub(super) fn result_name(key: Hash) -> String {
    format!("result {key}")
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

    pub(super) fn add(&mut self, record: Outline, Range { start, end }: Range<u64>) -> Result<()> {
        let Some(bytes) = u32::try_from(end - start).ok().and_then(NonZeroU32::new) else {
            bail!("the line is longer than 4 GiB")
        };
        let location = Location { offset: start, bytes, file: self.files.len() as u32 };
        match record {
            Record::Block { hash, .. } => drop(self.blocks.insert(hash, location)),
            Record::Intent { key, counted, reserved, call } => {
                self.calls.add_try(key, location, call.generation, call.reused);
                if call.reused.is_none() {
                    self.tally.intent(key, &call.model, counted, reserved);
                }
            }
            Record::Reply { key, reply } => {
                let is_reused = self.calls.add_reply(key, location, reply.outcome)?;
                self.answered_by.extend(reply.notes.proves);
                if !is_reused {
                    self.last_reply = self.last_reply.max(Some(reply.at));
                    self.tally.reply(key, &reply);
                }
            }
            Record::Moved { from, to, .. } => self.calls.add_move(from, to, location),
            Record::Released { key } => self.calls.add_release(key),
            Record::Ended { cell, status } => self.cell_mut(&cell).status = Some(status),
            Record::Retry { cell } => {
                let state = self.cell_mut(&cell);
                *state = CellState { generation: state.generation + 1, status: None };
            }
            Record::Answer { cell, question, answer } => {
                self.cell_mut(&cell).status = None;
                self.answered_items.insert(cell.item_id);
                self.answers.entry(question).or_default().push(answer);
            }
            Record::Pin { name, value } => drop(self.pins.entry(name).or_insert(value)),
            Record::Note { topic, value } => self.notes.push((topic, value)),
        }
        Ok(())
    }

    fn cell_mut(&mut self, cell: &CellKey) -> &mut CellState {
        self.cells.entry(Hash::of_json(cell)).or_default()
    }

    pub(super) fn record(
        &self,
        Location { offset, bytes, file }: Location,
    ) -> Result<Record<'static>> {
        let (path, file) = &self.files[file as usize];
        let mut line = vec![0; bytes.get() as usize];
        let read = file.read_exact_at(&mut line, offset).map_err(Error::from);
        read.and_then(|()| Record::decode(&line)).map_err(|error| error.at(path.display()))
    }

    /// Frees what is kept per call, block and cell, which is nearly all of a large index.
    pub(super) fn forget_calls(&mut self) {
        (self.blocks, self.calls, self.cells) = Default::default();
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
        self.calls.is_empty() && self.cells.is_empty()
    }

    /// Whether a model with this fingerprint has answered.
    pub fn has_answer_from(&self, fingerprint: Hash) -> bool {
        self.answered_by.contains(&fingerprint)
    }

    /// When the last reply came.
    pub fn last_reply(&self) -> Option<DateTime<Utc>> {
        self.last_reply
    }

    /// The answer that a question got. The latest one stands.
    pub fn answer(&self, question: Hash) -> Option<&Answer> {
        self.answers(question).last()
    }

    /// All the answers that a question has had, oldest first.
    pub fn answers(&self, question: Hash) -> &[Answer] {
        self.answers.get(&question).map_or(&[], Vec::as_slice)
    }

    /// The items about which anybody has answered anything.
    pub fn answered_items(&self) -> impl Iterator<Item = &ItemId> {
        self.answered_items.iter()
    }

    /// Whether anybody has answered anything.
    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    /// A pinned value.
    pub fn pin(&self, name: &str) -> Option<&Value> {
        self.pins.get(name)
    }

    /// The text that [`Journal::result`](super::Journal::result) first recorded under `key`.
    pub fn result(&self, key: Hash) -> Result<Option<String>> {
        let read = |hash: &Value| self.block(serde_json::from_value(hash.clone())?);
        self.pin(&result_name(key)).map(read).transpose()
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
