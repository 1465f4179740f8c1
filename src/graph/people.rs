//! Questions to people: one mechanism for approvals, reviews, rulings and verdicts.
//!
//! An operator asks; the question becomes a row of `questions`; a person's answer is appended to the
//! journal; and the operator finds it there on the next pass.

use chrono::{DateTime, Utc};
use itertools::Itertools;

use crate::journal::{Answer, RunFolder};
use crate::table::row;
use crate::{CellKey, Error, Hash, ItemId, Result, VariantName};

/// In a choice, marks that a text must follow the word.
const TEXT: &str = " TEXT";
pub(super) const SEPARATOR: &str = " | ";

/// What an operator asks a person.
#[derive(Debug, Clone, Copy)]
pub struct Question<'a> {
    /// What sort of question it is, such as `approval`.
    pub kind: &'a str,
    /// What it is about. It tells the cell's questions of one kind apart, and should change with what
    /// is shown, so that an old answer never settles a new question.
    pub subject: &'a str,
    /// All that the person needs in order to answer.
    pub text: &'a str,
    /// The answers that count: a word, or a word and `TEXT`, as in `["approve", "revise TEXT"]`.
    pub choices: &'a [&'a str],
    /// The decision that holds until somebody answers. With one, the question is not open, and takes
    /// an answer at any time.
    pub default: Option<&'a str>,
}

/// The id that the journal files an answer under.
pub fn question_id(cell: &CellKey, kind: &str, subject: &str) -> Hash {
    Hash::of_json(&(cell, kind, subject))
}

row! {
    /// A row of `questions`.
    pub struct QuestionRow {
        /// The item.
        pub item_id: ItemId,
        /// The variant.
        pub variant: VariantName,
        /// The repeat, from 1.
        pub repeat: u32,
        /// Its id, which `svep answer` takes.
        pub question_id: Hash,
        /// What sort of question it is, such as `approval`.
        pub kind: String,
        /// What it is about.
        pub subject: String,
        /// What the person is shown.
        pub question: String,
        /// The answers that count, such as `approve | revise TEXT`.
        pub choices: String,
        /// The word that was chosen, or else the question's default; null while the question is open.
        pub decision: Option<String>,
        /// The text that followed it, verbatim.
        pub text: Option<String>,
        /// Who answered.
        pub answered_by: Option<String>,
        /// How the answer came in.
        pub source: Option<String>,
        /// When it was given.
        pub answered_at: Option<DateTime<Utc>>,
    }
}

impl QuestionRow {
    pub(super) fn new(cell: &CellKey, question: &Question<'_>, answer: Option<&Answer>) -> Self {
        Self {
            item_id: cell.item_id.clone(),
            variant: cell.variant.clone(),
            repeat: cell.repeat,
            question_id: question_id(cell, question.kind, question.subject),
            kind: question.kind.to_owned(),
            subject: question.subject.to_owned(),
            question: question.text.to_owned(),
            choices: question.choices.join(SEPARATOR),
            decision: answer.map(|answer| &*answer.decision).or(question.default).map(Into::into),
            text: answer.map(|answer| answer.text.clone()).filter(|text| !text.is_empty()),
            answered_by: answer.map(|answer| answer.by.clone()),
            source: answer.map(|answer| answer.source.clone()),
            answered_at: answer.map(|answer| answer.at),
        }
    }

    /// The questions that were open when a run's tables were published.
    pub fn open_in(folder: &RunFolder) -> Result<Vec<Self>> {
        Ok(Self::unanswered_in(folder)?.into_iter().filter(Self::is_open).collect())
    }

    /// Those, and the questions whose default held.
    pub fn unanswered_in(folder: &RunFolder) -> Result<Vec<Self>> {
        let questions = folder.table("questions")?.rows::<Self>()?.into_iter();
        let unanswered = questions.filter(|question| question.answered_at.is_none());
        Ok(unanswered.unique_by(|question| question.question_id).collect())
    }

    /// Whether it waits for an answer.
    pub fn is_open(&self) -> bool {
        self.decision.is_none()
    }

    /// Whether one of its choices starts with this word.
    pub fn offers(&self, word: &str) -> bool {
        let words = self.choices.split(SEPARATOR).map(|choice| choice.trim_end_matches(TEXT));
        words.into_iter().any(|offered| offered.eq_ignore_ascii_case(word))
    }

    /// The cell that asks.
    pub fn cell(&self) -> CellKey {
        CellKey {
            item_id: self.item_id.clone(),
            variant: self.variant.clone(),
            repeat: self.repeat,
        }
    }

    /// Reads what a person typed. Anything but one of the choices, exactly as it is offered, is refused.
    pub fn read_answer(&self, typed: &str, by: &str, source: &str) -> Result<Answer> {
        read_answer(&self.choices, typed, by, source)
    }
}

pub(super) fn read_answer(choices: &str, typed: &str, by: &str, source: &str) -> Result<Answer> {
    let (word, text) = typed.trim().split_once(char::is_whitespace).unwrap_or((typed.trim(), ""));
    let (decision, text) = (word.to_lowercase(), text.trim_start().to_owned());
    let form = if text.is_empty() { decision.clone() } else { format!("{decision}{TEXT}") };
    if !choices.split(SEPARATOR).any(|choice| choice == form) {
        let error = Error::new(format!("`{}` does not answer this question", typed.trim()));
        return Err(error.hint(format!("answer with: {choices}")));
    }
    if text == TEXT.trim() {
        return Err(Error::new("`TEXT` stands for your own words").hint("write them in its place"));
    }
    Ok(Answer { decision, text, by: by.to_owned(), source: source.to_owned(), at: Utc::now() })
}

row! {
    /// What a `review` node adds to each row.
    pub struct Decided {
        /// The word that was chosen; null while the question is open.
        pub decision: Option<String>,
        /// The text that followed it, verbatim.
        pub decision_text: Option<String>,
        /// Who answered.
        pub decision_by: Option<String>,
        /// When they did.
        pub decision_at: Option<DateTime<Utc>>,
        /// How the answer came in.
        pub decision_source: Option<String>,
        /// The question's id in `questions`.
        pub decision_id: Hash,
    }
}

impl Decided {
    pub(crate) fn new(question: Hash, answer: Option<&Answer>) -> Self {
        Self {
            decision: answer.map(|answer| answer.decision.clone()),
            decision_text: answer.map(|answer| answer.text.clone()).filter(|text| !text.is_empty()),
            decision_by: answer.map(|answer| answer.by.clone()),
            decision_at: answer.map(|answer| answer.at),
            decision_source: answer.map(|answer| answer.source.clone()),
            decision_id: question,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_offered_choice_is_an_answer() {
        let cell = CellKey { item_id: "1".into(), variant: "a".into(), repeat: 1 };
        let question = Question {
            kind: "review",
            subject: "",
            text: "",
            choices: &["approve", "revise TEXT"],
            default: None,
        };
        let read =
            |typed| QuestionRow::new(&cell, &question, None).read_answer(typed, "me", "test");
        assert_eq!(read(" Approve\n").unwrap().decision, "approve");
        assert_eq!(
            read("revise Use 150 000,  not 200 000").unwrap().text,
            "Use 150 000,  not 200 000"
        );
        for refused in ["", "yes", "revise", "approve if it is cheaper", "approved"] {
            assert!(read(refused).is_err(), "{refused}");
        }
    }
}
