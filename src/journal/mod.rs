//! The durable record of a run.
//!
//! Everything that is not deterministic is appended to the [`Journal`] when it happens, as JSON Lines
//! with a checksum per line. The [`Index`] answers what the journal already knows. Around it stands
//! the [`RunFolder`], with its [`Manifest`] and the tables that are derived from the journal.

mod calls;
mod folder;
mod index;
mod lock;
mod manifest;
mod record;
mod scan;
mod tail;
mod writer;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde_json::Value;

pub use calls::{Exchange, StoredCall, Tried};
pub use folder::RunFolder;
pub use index::{CellState, Index};
pub use lock::Lock;
pub use manifest::{FORMAT, Manifest, NodeRecord, ReportEntry, ReportPlace, VariantRecord};
pub use record::{Answer, CitedMessage, Intent, Origin, Position};

pub(crate) use folder::Staging;
pub(crate) use tail::{Directory, Event, Events};

use crate::model::{BatchLog, Call, Reply, Reservation};
use crate::tokens::Block;
use crate::{CellKey, Hash, Result, Status};
use record::{Outgoing, Record};
use writer::Writer;

const JOURNAL: &str = "journal";

/// How soon a record must reach the operating system.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Urgency {
    /// Before the method returns, because losing it would cost money.
    Now,
    /// With the next urgent record or [`Journal::sync`].
    Soon,
}

/// A run's journal: what it held when it was opened, and this process's additions.
/// Nothing is created on disk until something is appended.
#[derive(Debug)]
pub struct Journal {
    index: Index,
    writer: Mutex<Writer>,
}

impl Journal {
    /// Opens the journal of the run in `run_dir`. Take the folder's [`Lock`] before appending.
    pub fn open(run_dir: &Path) -> Result<Self> {
        let dir = run_dir.join(JOURNAL);
        Ok(Self { index: Index::read(&dir)?, writer: Writer::new(dir).into() })
    }

    /// The journal of a run that has no folder yet.
    pub fn unwritten() -> Self {
        Self { index: Index::default(), writer: Writer::new(PathBuf::new()).into() }
    }

    /// Says which run's folder to append in.
    pub fn write_in(&self, run_dir: &Path) {
        self.writer.lock().dir = run_dir.join(JOURNAL);
    }

    /// What the journal held when it was opened.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// That alone, for a run that is only read.
    pub fn into_index(self) -> Index {
        self.index
    }

    /// Reads the journal again if this process has added to it.
    pub fn refresh(&mut self) -> Result<()> {
        self.sync()?;
        if self.writer.get_mut().handle()?.is_some() {
            self.index = Index::read(&self.writer.get_mut().dir)?;
        }
        Ok(())
    }

    /// Frees the memory that replaying and appending calls need, once a process is done with both.
    pub fn forget_calls(&mut self) {
        self.index.forget_calls();
        self.writer.get_mut().blocks = Default::default();
    }

    /// The names of the files in the journal of a run folder. A name is never used twice, in any run.
    pub fn file_names(run_dir: &Path) -> Result<Vec<String>> {
        let paths = index::files_in(&run_dir.join(JOURNAL))?;
        Ok(paths.iter().filter_map(|path| path.file_name()?.to_str()).map(Into::into).collect())
    }

    /// Adds the journal of one run folder to that of another. Each file arrives whole or not at all.
    pub fn copy(from: &Path, to: &Path) -> Result<()> {
        let target = to.join(JOURNAL);
        fs_err::create_dir_all(&target)?;
        let draft = target.join("copy");
        for name in Self::file_names(from)? {
            fs_err::copy(from.join(JOURNAL).join(&name), &draft)?;
            fs_err::File::open(&draft)?.sync_data()?;
            fs_err::rename(&draft, target.join(name))?;
        }
        Ok(fs_err::File::open(target)?.sync_all()?)
    }

    /// Records that a request is about to be sent, after any of its blocks that are new.
    /// Once a write has failed this always fails, so that nothing more is spent.
    pub fn intent(
        &self,
        call: &Call<'_>,
        intent: &Intent,
        reserved: &Reservation,
        urgency: Urgency,
    ) -> Result<()> {
        let writer = &mut *self.writer.lock();
        writer.check()?;
        if urgency == Urgency::Now {
            writer.reserve_space()?;
        }
        for block in call.request.messages.iter().flat_map(|message| &message.text.0) {
            self.store(block, writer);
        }
        Outgoing::Intent {
            key: call.key,
            counted: call.counted,
            reserved: Some(*reserved),
            call: intent,
        }
        .encode(&mut writer.lines);
        flush(writer, urgency)
    }

    /// Records what came of the latest intent with this key.
    pub fn reply(&self, key: Hash, reply: &Reply, urgency: Urgency) -> Result<()> {
        self.append(&Record::Reply { key, reply: Cow::Borrowed(reply) }, urgency)
    }

    /// Records that the call filed under `from` serves at `position`, whose key is `to`.
    pub fn moved(&self, from: Hash, to: Hash, position: Position) -> Result<()> {
        self.append(&Record::Moved { from, to, position }, Urgency::Soon)
    }

    /// Records that the user agreed to replace the call filed under `key`.
    pub fn release(&self, key: Hash) -> Result<()> {
        self.append(&Record::Released { key }, Urgency::Soon)
    }

    /// Records how a cell ended.
    pub fn ended(&self, cell: &CellKey, status: Status) -> Result<()> {
        self.append(&Record::Ended { cell: cell.clone(), status }, Urgency::Soon)
    }

    /// Records that a failed cell starts over.
    pub fn retry(&self, cell: &CellKey) -> Result<()> {
        self.append(&Record::Retry { cell: cell.clone() }, Urgency::Soon)
    }

    /// Records a person's answer to a question of `cell`.
    pub fn answer(&self, cell: &CellKey, question: Hash, answer: Answer) -> Result<()> {
        self.commit(&Record::Answer { cell: cell.clone(), question, answer })
    }

    /// Fixes a value from outside the inputs for the rest of the run.
    pub fn pin(&self, name: &str, value: Value) -> Result<()> {
        self.append(&Record::Pin { name: name.to_owned(), value }, Urgency::Now)
    }

    /// As [`Self::pin`], for a value that names these blocks.
    pub fn pin_citing(&self, name: &str, value: Value, blocks: &[Block]) -> Result<()> {
        let writer = &mut *self.writer.lock();
        blocks.iter().for_each(|block| self.store(block, writer));
        Outgoing::Pin { name: name.to_owned(), value }.encode(&mut writer.lines);
        flush(writer, Urgency::Now)
    }

    /// Records what something outside gave, such as a tool, under each of `keys` that has no result yet.
    /// Its text is a block, which the prompts that cite it do not store again.
    pub fn result(&self, keys: &[Hash], result: &Block) -> Result<()> {
        let writer = &mut *self.writer.lock();
        self.store(result, writer);
        for key in keys {
            let value = serde_json::to_value(result.hash())?;
            Outgoing::Pin { name: index::result_name(*key), value }.encode(&mut writer.lines);
        }
        flush(writer, Urgency::Now)
    }

    fn store(&self, block: &Block, writer: &mut Writer) {
        if !self.index.has_block(block.hash()) && writer.blocks.insert(block.hash()) {
            Outgoing::Block { hash: block.hash(), text: block.text() }.encode(&mut writer.lines);
        }
    }

    /// Records something that is, or is about to be, done in the outside world.
    /// It is on the disk when this returns.
    pub fn note(&self, topic: &str, value: Value) -> Result<()> {
        self.commit(&Record::Note { topic: topic.to_owned(), value })
    }

    /// Puts everything that has been appended on the disk. Others can append meanwhile.
    pub fn sync(&self) -> Result<()> {
        let file = {
            let mut writer = self.writer.lock();
            writer.flush()?;
            writer.handle()?
        };
        Ok(file.map_or(Ok(()), |file| file.sync_data())?)
    }

    fn append(&self, record: &Outgoing<'_>, urgency: Urgency) -> Result<()> {
        let writer = &mut *self.writer.lock();
        record.encode(&mut writer.lines);
        flush(writer, urgency)
    }

    fn commit(&self, record: &Outgoing<'_>) -> Result<()> {
        self.append(record, Urgency::Now)?;
        self.sync()
    }
}

fn flush(writer: &mut Writer, urgency: Urgency) -> Result<()> {
    match urgency {
        Urgency::Now => writer.flush(),
        Urgency::Soon => writer.flush_if_full(),
    }
}

const BATCHES: &str = "batch";

impl BatchLog for Journal {
    fn notes(&self) -> Vec<Value> {
        self.index.notes(BATCHES).cloned().collect()
    }

    fn note(&self, note: Value) -> Result<()> {
        self.note(BATCHES, note)
    }

    fn reply(&self, key: Hash, reply: &Reply) -> Result<()> {
        self.reply(key, reply, Urgency::Now)
    }
}
