//! Appending to the journal, and keeping what was paid for when the disk fills up.

use std::io::{self, Write};
use std::path::PathBuf;

use foldhash::HashSet;
use rustix::fs::{FallocateFlags, fallocate};

use super::index::files_in;
use crate::{Error, Hash, Result};

/// Lines that nobody paid for wait in memory until there are this many bytes of them.
const BUFFER_BYTES: usize = 256 << 10;
/// Space is set aside for the replies that are in flight when the disk fills up: the most of these that fits.
const RESERVE_BYTES: [u64; 3] = [8 << 20, 1 << 20, 128 << 10];

/// This process's file of the journal. It is created by the first line.
#[derive(Debug)]
pub(super) struct Writer {
    pub dir: PathBuf,
    file: Option<fs_err::File>,
    reserve: Option<PathBuf>,
    /// Why the journal takes no more intents.
    failure: Option<Error>,
    /// The blocks that this process has stored.
    pub blocks: HashSet<Hash>,
    /// Whole lines that have not reached the operating system.
    pub lines: Vec<u8>,
}

impl Writer {
    pub fn new(dir: PathBuf) -> Self {
        let (blocks, lines) = Default::default();
        Self { dir, file: None, reserve: None, failure: None, blocks, lines }
    }

    /// Fails if any write has failed.
    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Sets space aside before the first paid call. Not every file system can.
    pub fn reserve_space(&mut self) -> Result<()> {
        if self.reserve.is_none() {
            fs_err::create_dir_all(&self.dir)?;
            let file = fs_err::File::create(&*self.reserve.insert(self.dir.join("reserve")))?;
            RESERVE_BYTES
                .iter()
                .find(|&&bytes| fallocate(&file, FallocateFlags::empty(), 0, bytes).is_ok());
        }
        Ok(())
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.lines.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    /// Hands the lines to the operating system. If that fails, they go to a new file, in the space
    /// that was set aside, and the error still stands so that nothing more is spent.
    pub fn flush(&mut self) -> Result<()> {
        if let Err(cause) = self.write_lines() {
            let error = Error::new(format!("the journal cannot be written: {cause}"));
            self.failure.get_or_insert(error.hint("free some disk space, then continue the run"));
            self.release_space();
            if self.write_lines().is_err() {
                return self.check();
            }
        }
        Ok(())
    }

    fn write_lines(&mut self) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let mut file = self.file.take().map_or_else(|| self.create_file(), Ok)?;
        let mut written = 0;
        while written < self.lines.len() {
            match file.write(&self.lines[written..]) {
                Ok(bytes) => written += bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    // The file is left with a torn last line, which is written again whole.
                    self.lines.drain(
                        ..memchr::memrchr(b'\n', &self.lines[..written]).map_or(0, |at| at + 1),
                    );
                    return Err(error.into());
                }
            }
        }
        self.lines.clear();
        self.file = Some(file);
        Ok(())
    }

    /// The number orders a run's files whatever the clocks say; the rest keeps shards' names apart.
    fn create_file(&self) -> Result<fs_err::File> {
        fs_err::create_dir_all(&self.dir)?;
        let number =
            |path: &PathBuf| path.file_name()?.to_str()?.split('-').next()?.parse::<u32>().ok();
        let last = files_in(&self.dir)?.iter().filter_map(number).max().unwrap_or(0);
        let name = format!("{:06}-{:012x}.jsonl", last + 1, rand::random::<u64>() >> 16);
        let file = fs_err::File::create_new(self.dir.join(name))?;
        fs_err::File::open(&self.dir)?.sync_all()?;
        Ok(file)
    }

    /// A handle by which the file can be synced while others write to it.
    pub fn handle(&self) -> Result<Option<fs_err::File>> {
        Ok(self.file.as_ref().map(fs_err::File::try_clone).transpose()?)
    }

    fn release_space(&mut self) {
        if let Some(path) = &self.reserve {
            // It is gone already if the disk has been full before.
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.release_space();
    }
}
