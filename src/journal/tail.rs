//! Following a journal that another process may still be writing. Nothing here takes the lock.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::index::files_in;
use super::record::{Record, checked, filed_under, unchecked};
use super::scan::{each_line, stretches};
use super::{Answer, Index, JOURNAL, RunFolder};
use crate::model::Reply;
use crate::{CellKey, Hash, Result, Status};

/// What was made of some lines, in order, after the number of their file.
type Found<T> = Vec<(usize, Vec<T>)>;

/// How far each file of a journal has been read.
#[derive(Debug)]
struct Tail {
    dir: PathBuf,
    files: Vec<(PathBuf, u64)>,
}

impl Tail {
    fn new(run: &RunFolder) -> Self {
        Self { dir: run.dir.join(JOURNAL), files: Vec::new() }
    }

    /// Gives `read` the whole lines among the next `most` bytes, each with its offset.
    /// The flag says whether more is left.
    fn advance<T: Send>(
        &mut self,
        mut most: u64,
        read: impl Fn(u64, &[u8]) -> Option<T> + Sync,
    ) -> Result<(Found<T>, bool)> {
        for path in files_in(&self.dir)? {
            if !self.files.iter().any(|(known, _)| *known == path) {
                self.files.push((path, 0));
            }
        }
        let (mut found, mut is_behind) = (Vec::new(), false);
        for (file, (path, done)) in self.files.iter_mut().enumerate() {
            let left = fs_err::metadata(&*path)?.len().saturating_sub(*done);
            let taken = left.min(most);
            (most, is_behind) = (most - taken, is_behind || taken < left);
            let of_stretch = |stretch| -> Result<(Vec<T>, u64)> {
                let (mut made, mut end) = (Vec::new(), 0);
                each_line(path, &stretch, |start, line| {
                    if line.ends_with(b"\n") {
                        made.extend(read(start, line));
                        end = start + line.len() as u64;
                    }
                })?;
                Ok((made, end))
            };
            let parts = stretches(*done..*done + taken).into_par_iter().map(of_stretch);
            for (made, end) in parts.collect::<Result<Vec<_>>>()? {
                *done = end.max(*done);
                found.push((file, made));
            }
        }
        Ok((found, is_behind))
    }
}

/// Where each call and block stands, so that a few can be read from a large journal at once.
#[derive(Debug)]
pub struct Directory {
    tail: Tail,
    /// By file: the start of what each line is filed under, and its offset.
    lines: Vec<Vec<(u64, u64)>>,
}

impl Directory {
    /// A directory that has yet to read the run's journal.
    pub fn new(run: &RunFolder) -> Self {
        Self { tail: Tail::new(run), lines: Vec::new() }
    }

    /// Takes in the lines that have been added.
    pub fn refresh(&mut self) -> Result<()> {
        self.take_in(u64::MAX)
    }

    /// Takes in those that start within the next so many bytes.
    pub fn take_in(&mut self, bytes: u64) -> Result<()> {
        let place = |offset, line: &[u8]| Some((filed_under(unchecked(line)?)?.to_u64(), offset));
        let (found, _) = self.tail.advance(bytes, place)?;
        self.lines.resize(self.tail.files.len(), Vec::new());
        found.into_iter().for_each(|(file, lines)| self.lines[file].extend(lines));
        Ok(())
    }

    /// The bytes in a run's journal.
    pub fn size(run: &RunFolder) -> Result<u64> {
        let files = files_in(&run.dir.join(JOURNAL))?;
        files.iter().map(|path| Ok(fs_err::metadata(path)?.len())).sum()
    }

    /// The part of the journal that has these calls or blocks.
    pub fn part(&self, wanted: impl IntoIterator<Item = Hash>) -> Result<Index> {
        let wanted: HashSet<u64> = wanted.into_iter().map(Hash::to_u64).collect();
        let mut index = Index::default();
        for ((path, _), lines) in self.tail.files.iter().zip(&self.lines) {
            let offsets = lines.iter().filter(|(hash, _)| wanted.contains(hash));
            let offsets = offsets.map(|(_, offset)| *offset).collect_vec();
            if !offsets.is_empty() {
                add_lines(&mut index, path, &offsets).map_err(|it| it.at(path.display()))?;
            }
        }
        Ok(index)
    }
}

fn add_lines(index: &mut Index, path: &Path, offsets: &[u64]) -> Result<()> {
    let mut reader = BufReader::new(fs_err::File::open(path)?.into_file());
    let (mut line, mut end) = (Vec::new(), 0);
    for &start in offsets {
        reader.seek_relative((start - end) as i64)?;
        line.clear();
        end = start + reader.read_until(b'\n', &mut line)? as u64;
        index.add(serde_json::from_slice(checked(&line)?)?, start..end)?;
    }
    index.files.push((path.to_owned(), reader.into_inner()));
    Ok(())
}

/// Something that happened in a run.
#[derive(Debug)]
pub enum Event {
    /// A cell sent the call with this key.
    Sent(Hash, CellKey),
    /// A cell took the call with this key from another run, and did not pay for it.
    Reused(Hash, CellKey),
    /// The latest try of the call with this key came to an end.
    Replied(Hash, Box<Reply>),
    /// A cell came to a status, or with none was opened again.
    Became(CellKey, Option<Status>),
}

/// A run's events, in order.
#[derive(Debug)]
pub struct Events(Tail);

impl Events {
    /// From the start of the run.
    pub fn new(run: &RunFolder) -> Self {
        Self(Tail::new(run))
    }

    /// Those in the next `bytes` of the journal, and whether more are there already.
    pub fn take(&mut self, bytes: u64) -> Result<(impl Iterator<Item = Event> + use<>, bool)> {
        let (found, is_behind) = self.0.advance(bytes, |_, line| event(line))?;
        Ok((found.into_iter().flat_map(|(_, events)| events), is_behind))
    }

    /// In place of events: the answers that people have given since, each after its question.
    pub fn answers(&mut self) -> Result<Vec<(Hash, Answer)>> {
        let answer = |_, line: &[u8]| {
            unchecked(line).filter(|json| json.starts_with(br#"{"answer":"#))?;
            match Record::decode(line).ok()? {
                Record::Answer { question, answer, .. } => Some((question, answer)),
                _ => None,
            }
        };
        Ok(self.0.advance(u64::MAX, answer)?.0.into_iter().flat_map(|(_, it)| it).collect())
    }
}

fn event(line: &[u8]) -> Option<Event> {
    #[derive(Deserialize)]
    struct Sender {
        cell: CellKey,
        reused: Option<IgnoredAny>,
    }

    match serde_json::from_slice::<Record<'_, IgnoredAny, Sender>>(checked(line).ok()?).ok()? {
        Record::Intent { key, call, .. } if call.reused.is_some() => {
            Some(Event::Reused(key, call.cell))
        }
        Record::Intent { key, call, .. } => Some(Event::Sent(key, call.cell)),
        Record::Reply { key, reply } => Some(Event::Replied(key, reply.into_owned().into())),
        Record::Ended { cell, status } => Some(Event::Became(cell, Some(status))),
        Record::Retry { cell } => Some(Event::Became(cell, None)),
        _ => None,
    }
}
