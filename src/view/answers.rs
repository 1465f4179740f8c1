//! Where people's answers and grades go: into the run's journal, as those of `svep answer` do.

use foldhash::HashMap;

use crate::journal::{Answer, Events, Journal, Lock, RunFolder};
use crate::{CellKey, Error, Hash, Result};

/// What the journal records as the way in.
pub const SOURCE: &str = "view";

/// A run's answers so far, and the file that this viewer adds to them in.
#[derive(Default)]
pub struct Answers {
    /// With the journal's files as they were after the last answer.
    writing: Option<(Journal, Vec<String>)>,
    reading: Option<Events>,
    by_question: HashMap<Hash, Answer>,
}

impl Answers {
    /// By question, the answers that have been given up to now, here or anywhere else.
    pub fn by_question(&mut self, run: &RunFolder) -> Result<&HashMap<Hash, Answer>> {
        self.by_question.extend(self.reading.get_or_insert_with(|| Events::new(run)).answers()?);
        Ok(&self.by_question)
    }

    /// Puts an answer on the disk. If another process has written since the last, a new file keeps their order.
    pub fn add(
        &mut self,
        run: &RunFolder,
        _held: &Lock,
        (cell, question): (&CellKey, Hash),
        answer: Answer,
    ) -> Result<()> {
        run.check_journal()?;
        let files = Journal::file_names(&run.dir)?;
        let kept = self.writing.take().filter(|(_, before)| *before == files);
        let journal = kept.map_or_else(Journal::unwritten, |(journal, _)| journal);
        journal.write_in(&run.dir);
        journal.answer(cell, question, answer)?;
        self.writing = Some((journal, Journal::file_names(&run.dir)?));
        Ok(())
    }
}

/// The name that an answer is recorded under.
pub fn name(by: &str) -> Result<&str> {
    Some(by.trim()).filter(|by| !by.is_empty()).ok_or_else(|| Error::new("an answer needs a name"))
}

/// The right to write to a run, for the moment that an answer takes.
pub fn hold(run: &RunFolder) -> Result<Lock> {
    match run.is_running() {
        true => Err(Error::new("the run is under way").hint("answer when it has ended")),
        false => Lock::take(&run.dir),
    }
}
