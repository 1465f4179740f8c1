//! `svep review` and `svep answer`: people's answers go into the journal, and the run continues.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::output::{self, notice, prompt};
use super::run::Resume;
use super::{Exit, Format};
use crate::graph::{CellRow, QuestionRow};
use crate::journal::{FORMAT, Journal, Lock, RunFolder};
use crate::table::{Row, without_columns};
use crate::{Error, Registry, Result, Status};

/// A run that is held while answers are added to it.
struct HeldRun {
    journal: Journal,
    /// The open questions, and those whose default holds.
    unanswered: Vec<QuestionRow>,
    _lock: Lock,
}

impl HeldRun {
    fn open(dir: &Path) -> Result<Self> {
        let folder = RunFolder::open(dir)?;
        let (lock, journal) = (Lock::take(dir)?, folder.journal()?);
        let mut unanswered = QuestionRow::unanswered_in(&folder)?;
        unanswered.retain(|question| journal.index().answer(question.question_id).is_none());
        Ok(Self { journal, unanswered, _lock: lock })
    }
}

/// Who answers, and whether the run goes on afterwards.
#[derive(Debug, clap::Args)]
struct Answering {
    /// The name that is recorded with the answer [default: $USER].
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Only record; `svep resume` continues the run later.
    #[arg(long)]
    no_resume: bool,
}

impl Answering {
    fn name(&self) -> Result<String> {
        let name = self
            .by
            .clone()
            .or_else(|| ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok()));
        name.filter(|name| !name.trim().is_empty())
            .ok_or_else(|| Error::new("an answer needs a name").hint("give --by NAME"))
    }
}

/// Answer, at the terminal, what a run is waiting for.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  svep review runs/offer")]
pub struct Review {
    /// The run's folder.
    dir: PathBuf,
    #[command(flatten)]
    answering: Answering,
}

impl Review {
    pub fn run(self) -> Result<Exit> {
        let by = self.answering.name()?;
        let mut skipped = Vec::new();
        let mut exit = None;
        while self.ask_all(&by, &mut skipped)? > 0 && !self.answering.no_resume {
            // A process of its own, so that Ctrl-C means "stop the run" there and "quit" here.
            let status = std::process::Command::new(std::env::current_exe()?)
                .arg("resume")
                .arg(&self.dir)
                .status()?;
            exit = Some(
                Exit::from_repr(status.code().unwrap_or_default() as u8)
                    .filter(|_| status.code().is_some())
                    .unwrap_or(Exit::Interrupted),
            );
        }
        let completed = RunFolder::open(&self.dir)?.manifest.completed;
        Ok(exit.unwrap_or(if completed { Exit::Success } else { Exit::Unfinished }))
    }

    /// Asks each open question that has not been skipped, and says how many were answered.
    fn ask_all(&self, by: &str, skipped: &mut Vec<crate::Hash>) -> Result<usize> {
        let HeldRun { journal, unanswered: mut open, _lock } = HeldRun::open(&self.dir)?;
        open.retain(|question| question.is_open() && !skipped.contains(&question.question_id));
        if open.is_empty() && skipped.is_empty() {
            notice("Nothing is waiting for a person.");
        }
        let mut answered = 0;
        for (number, question) in (1..).zip(&open) {
            let QuestionRow { item_id, variant, kind, choices, .. } = question;
            notice(format_args!(
                "\n--- {number} of {}: {kind}, item {item_id}, variant {variant} ---\n{}\n",
                open.len(),
                question.question
            ));
            let Some(typed) = prompt(&format!("{choices} (Enter leaves it waiting) > "))? else {
                skipped.extend(open.iter().map(|question| question.question_id));
                break;
            };
            match question.read_answer(&typed, by, "review") {
                Ok(answer) => {
                    journal.answer(&question.cell(), question.question_id, answer)?;
                    answered += 1;
                }
                Err(_) => {
                    notice("That is none of the choices, so the question is left waiting.");
                    skipped.push(question.question_id);
                }
            }
        }
        Ok(answered)
    }
}

/// Answer one question from a script. With only DIR, lists the open ones.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep answer runs/offer
  svep answer runs/offer T-12 approve
  svep answer runs/tender school revise 'Use 150 000, not 200 000' --variant small")]
pub struct Answer {
    /// The run's folder.
    dir: PathBuf,
    /// The item, or the start of a question's id.
    #[arg(requires = "answer")]
    item: Option<String>,
    /// One of the question's choices, and its text if it takes one.
    answer: Vec<String>,
    /// Only questions of this variant.
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Only questions of this kind.
    #[arg(long)]
    kind: Option<String>,
    /// Only questions whose subject, or a step of the path in it, starts with this.
    #[arg(long)]
    subject: Option<String>,
    /// Give the answer to every question that matches.
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    answering: Answering,
}

impl Answer {
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let HeldRun { journal, unanswered, _lock } = HeldRun::open(&self.dir)?;
        let typed = self.answer.join(" ");
        let questions = self.meant(&unanswered, typed.split_whitespace().next());
        let Some(item) = &self.item else {
            let shown =
                ["item_id", "variant", "repeat", "question_id", "kind", "subject", "choices"];
            let hidden = |column: &str| {
                !(shown.contains(&column) || column == "question" && format != Format::Table)
            };
            format.print(&without_columns(&QuestionRow::to_batch(&questions), hidden))?;
            return Ok(Exit::Success);
        };
        let word = typed.split_whitespace().next().unwrap_or_default();
        if !questions.iter().any(|question| question.offers(word)) {
            self.explain_refusal(item, word, &unanswered)?;
        }
        if questions.is_empty() || (questions.len() > 1 && !self.all) {
            return Err(self.not_one(item, &questions));
        }

        let by = self.answering.name()?;
        let answers: Vec<_> = questions
            .iter()
            .map(|question| question.read_answer(&typed, &by, "answer"))
            .try_collect()?;
        for (question, answer) in questions.iter().zip(answers) {
            output::notice(format_args!(
                "{}: `{}` is recorded for item {}",
                question.kind, answer.decision, question.item_id
            ));
            journal.answer(&question.cell(), question.question_id, answer)?;
        }
        drop((journal, _lock));
        if self.answering.no_resume {
            Ok(Exit::Success)
        } else {
            Resume::of(&self.dir).run(format, registry)
        }
    }

    /// The questions that the arguments name, and that take `word` if any of them does. One whose default
    /// holds is meant only by an answer, and not beside an open question about the same row.
    fn meant(&self, unanswered: &[QuestionRow], word: Option<&str>) -> Vec<QuestionRow> {
        let named = unanswered.iter().filter(|it| self.matches(it, unanswered)).collect_vec();
        let takes_word = |question: &&QuestionRow| word.is_some_and(|word| question.offers(word));
        let fitting = named.iter().copied().filter(takes_word).collect_vec();
        if fitting.is_empty() {
            return named.into_iter().filter(|question| question.is_open()).cloned().collect();
        }
        let row = |it: &QuestionRow| (it.cell(), row_of(&it.subject).to_owned());
        let open = fitting.iter().filter(|it| it.is_open()).map(|it| row(it)).collect_vec();
        fitting.into_iter().filter(|it| it.is_open() || !open.contains(&row(it))).cloned().collect()
    }

    /// Fails with what to do, where the state of the run is why no question takes `word`.
    fn explain_refusal(&self, item: &str, word: &str, unanswered: &[QuestionRow]) -> Result<()> {
        let (folder, dir) = (RunFolder::open(&self.dir)?, self.dir.display());
        let named = unanswered.iter().filter(|it| self.matches(it, unanswered)).collect_vec();
        let has_failed = |cell: &CellRow| *cell.item_id == *item && cell.status == Status::Failed;
        let failed = folder.rows::<CellRow>("cells")?.into_iter().find(has_failed);
        let choices = named.iter().map(|question| &question.choices).unique().join(" | ");
        let mut hints =
            Vec::from_iter((!named.is_empty()).then(|| format!("answer with: {choices}")));
        if folder.manifest.format_version < FORMAT {
            hints.push(format!(
                "svep {} wrote this run: `svep resume {dir}` brings its questions up to date",
                folder.manifest.svep_version
            ));
        }
        hints.extend(failed.map(|cell| {
            let reason = cell.reason.unwrap_or_default();
            format!(
                "`svep resume {dir} --retry-failed` repeats the step that has failed ({reason})"
            )
        }));
        if hints.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("`{word}` does not answer any question about `{item}`"))
            .hint(hints.join("\n    ")))
    }

    fn not_one(&self, item: &str, questions: &[QuestionRow]) -> Error {
        let dir = self.dir.display();
        if questions.is_empty() {
            return Error::new(format!("0 open questions match `{item}`")).hint(format!(
                "`svep answer {dir}` lists them, and `svep resume {dir}` brings that list up to date"
            ));
        }
        let line =
            |it: &QuestionRow| format!("\n    {:.12}  {}: {}", it.question_id, it.kind, it.subject);
        Error::new(format!("{} open questions match `{item}`", questions.len())).hint(format!(
            "name one by its id or with --subject, or add --all:{}",
            questions.iter().map(line).join("")
        ))
    }

    fn matches(&self, question: &QuestionRow, open: &[QuestionRow]) -> bool {
        /// A shorter start of an id could be a mistyped item, and must not answer another item's question.
        const ID_DIGITS: usize = 8;
        let names = |item: &String| match open.iter().any(|question| *question.item_id == **item) {
            true => *question.item_id == **item,
            false => item.len() >= ID_DIGITS && question.question_id.to_string().starts_with(item),
        };
        self.item.as_ref().is_none_or(names)
            && self.variant.as_ref().is_none_or(|variant| *question.variant == **variant)
            && self.kind.as_ref().is_none_or(|kind| question.kind == *kind)
            && self.subject.as_ref().is_none_or(|start| has_start(&question.subject, start))
    }
}

/// A subject that has a row's path has it before its first comma.
fn row_of(subject: &str) -> &str {
    subject.split(',').next().unwrap_or_default()
}

/// Whether the subject starts with this, or a later step of its path does.
fn has_start(subject: &str, start: &str) -> bool {
    let steps = row_of(subject).match_indices('/').map(|(at, _)| at + 1);
    [0].into_iter().chain(steps).any(|at| subject[at..].starts_with(start))
}
