//! `--inbox`: a folder through which people answer questions, with no terminal and no run at hand.
//!
//! A run leaves a form there for each open question. A form names its question by what was asked, and
//! not by the run or the variant that asked, so one that is filled in answers any run that asks the same.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use itertools::Itertools;

use super::people::{Question, SEPARATOR, read_answer};
use crate::journal::Answer;
use crate::table::read;
use crate::{Error, Hash, ItemId, Result};

const KEYS: [&str; 7] = ["answer", "by", "choices", "kind", "question", "about", "seal"];
/// What follows a line that starts so is for the reader alone.
const RULE: &str = "=====";

/// The forms in a folder, as a run found them when it started or continued.
#[derive(Debug)]
pub struct Inbox {
    dir: PathBuf,
    /// By the id of their question. Of several for one question, one that is filled in.
    forms: IndexMap<String, Form>,
    strays: Vec<PathBuf>,
}

/// One file of an inbox.
#[derive(Debug)]
pub struct Form {
    /// Where it is.
    pub path: PathBuf,
    /// What sort of question it asks.
    pub kind: String,
    /// What the question is about, if its node has said.
    pub about: Option<String>,
    /// `None` until it is filled in.
    pub answer: Option<Answer>,
    is_used: AtomicBool,
}

impl Inbox {
    /// The `source` of an answer that came in a form.
    pub const SOURCE: &str = "inbox";

    /// A folder that does not exist yet is empty. A form that is wrongly filled in is refused.
    pub fn read(dir: &Path) -> Result<Self> {
        let mut inbox = Self { dir: dir.to_owned(), forms: IndexMap::new(), strays: Vec::new() };
        if dir.exists() {
            let paths: Vec<_> = fs_err::read_dir(dir)?.map_ok(|it| it.path()).try_collect()?;
            let files = paths.into_iter().filter(|path| path.is_file() && !is_an_editors(path));
            let take = |path: PathBuf| inbox.take(&path).err().map(|it| it.at(path.display()));
            Error::all(files.sorted().filter_map(take))?;
        }
        Ok(inbox)
    }

    fn take(&mut self, path: &Path) -> Result<()> {
        let saved = fs_err::metadata(path)?.modified()?.into();
        let parsed = read::text(path).ok().map(|text| Form::parse(path, &text, saved));
        let Some((id, form)) = parsed.transpose()?.flatten() else {
            self.strays.push(path.to_owned());
            return Ok(());
        };
        let filled = self.forms.get(&id).and_then(|it| Some((&it.path, it.answer.as_ref()?)));
        match (filled, &form.answer) {
            (Some((other, first)), Some(second)) if !says_the_same(first, second) => {
                let message = format!("{} gives its question another answer", other.display());
                return Err(Error::new(message).hint("take one of the two out of the inbox"));
            }
            (Some(_), _) => {}
            (None, _) => drop(self.forms.insert(id, form)),
        }
        Ok(())
    }

    /// The forms of one kind that are filled in, for an operator that puts them all to use.
    pub fn answered<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Form> {
        let forms = self.forms.values().filter(move |it| it.kind == kind && it.answer.is_some());
        forms.inspect(|form| form.is_used.store(true, Relaxed))
    }

    /// The form that asks this, if there is one.
    pub(super) fn form(&self, asked: &Asked<'_>) -> Option<&Form> {
        self.forms.get(&asked.id()).inspect(|form| form.is_used.store(true, Relaxed))
    }

    /// Leaves a blank form, unless another cell has just left the same.
    pub(super) fn post(&self, asked: &Asked<'_>) -> Result<()> {
        fs_err::create_dir_all(&self.dir)?;
        match fs_err::File::create_new(self.dir.join(asked.file_name())) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
            file => Ok(std::io::Write::write_all(&mut file?, asked.blank().as_bytes())?),
        }
    }

    /// Names the files that the run has had no use for.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let unused =
            self.forms.values().filter(|it| it.answer.is_some() && !it.is_used.load(Relaxed));
        let unused = unused.map(|form| &form.path).collect_vec();
        let lists = [
            ("answers to no question of this run", unused),
            ("files that are no forms", self.strays.iter().collect()),
        ];
        lists.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(what, paths)| {
            let first = paths.iter().take(3).map(|path| path.display()).join(", ");
            format!("the inbox has {what}: {}, such as {first}", paths.len())
        })
    }
}

/// Whether a file is hidden, or is the lock or the backup of one that is being edited.
fn is_an_editors(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '~', '#']) || name.ends_with('~')
}

pub(super) fn says_the_same(a: &Answer, b: &Answer) -> bool {
    (&a.decision, &a.text) == (&b.decision, &b.text)
}

/// A form's fields, and its seal: a hash of all but the answer and the name, which shows words that were
/// typed where nothing would read them. It is of ASCII letters and digits, which outlast any editor.
fn fields_and_seal(text: &str) -> (IndexMap<&'static str, String>, String) {
    let (mut fields, mut sealed) = (IndexMap::<_, String>::new(), String::new());
    let mut lines = text.lines();
    for line in lines.take_while_ref(|line| !line.trim_start().starts_with(RULE)) {
        let (name, rest) = line.split_once(':').unwrap_or_default();
        let is_new =
            |key: &&str| name.trim().eq_ignore_ascii_case(key) && !fields.contains_key(key);
        match (KEYS.into_iter().find(is_new), fields.last_mut()) {
            (Some(key), _) => drop(fields.insert(key, rest.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
        if !matches!(fields.last(), Some((&("answer" | "by" | "seal"), _))) {
            sealed += line;
        }
    }
    sealed.extend(lines);
    sealed.retain(|c| c.is_ascii_alphanumeric());
    (fields, Hash::of(sealed).to_string()[..8].to_owned())
}

impl Form {
    /// The form and its question's id; `None` for a text that is no form.
    fn parse(path: &Path, text: &str, saved: DateTime<Utc>) -> Result<Option<(String, Self)>> {
        let (fields, seal) = fields_and_seal(text);
        let field = |key| fields.get(key).map(|it| it.trim()).filter(|it| !it.is_empty());
        let (Some(id), Some(choices)) = (field("question"), field("choices")) else {
            return Ok(None);
        };
        if field("seal").is_some_and(|it| it != seal)
            || field("by").is_some_and(|by| by.contains('\n'))
        {
            let error = Error::new("this form has been written in outside its answer");
            return Err(error.hint(
                "put all your words between `answer:` and `by:`, and leave the rest as it was",
            ));
        }
        let answer = match (field("answer"), field("by")) {
            (Some(typed), Some(by)) => {
                Some(Answer { at: saved, ..read_answer(choices, typed, by, Inbox::SOURCE)? })
            }
            (None, None) => None,
            _ => {
                let error = Error::new("this form is only half filled in");
                return Err(error.hint("write a choice after `answer:`, and your name after `by:`"));
            }
        };
        let (kind, about) =
            (field("kind").unwrap_or_default().into(), field("about").map(Into::into));
        Ok(Some((
            id.to_owned(),
            Self { path: path.to_owned(), kind, about, answer, is_used: false.into() },
        )))
    }
}

/// A question, as far as an inbox tells it from others.
pub(super) struct Asked<'a> {
    pub item: &'a ItemId,
    pub question: &'a Question<'a>,
    pub about: Option<&'a str>,
}

impl Asked<'_> {
    fn id(&self) -> String {
        let Question { kind, subject, text, .. } = self.question;
        Hash::of_json(&(self.item, kind, subject, self.about.unwrap_or(text))).to_string()
    }

    fn file_name(&self) -> String {
        let Question { kind, subject, .. } = self.question;
        let topic = subject.split(['/', '(']).next().unwrap_or_default();
        let name = format!("{kind} {} {topic}", self.item);
        let name = name.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).join("-");
        format!("{}-{}.txt", name.chars().take(50).collect::<String>(), &self.id()[..12])
    }

    fn blank(&self) -> String {
        let Question { kind, text, choices, .. } = self.question;
        let about = self.about.map(|about| format!("about: {}\n", about.lines().join(" ")));
        let form = |seal: &str| {
            format!(
                "Read the question below the line. Write one of the choices after \"answer\", with your \
             own words\nin place of TEXT, and your name after \"by\". Leave the rest as it is.\n\n\
             answer: \nby: \n\nchoices: {}\nkind: {kind}\nquestion: {}\n{}seal: {seal}\n\n{}\n\n{text}\n",
                choices.join(SEPARATOR),
                self.id(),
                about.as_deref().unwrap_or_default(),
                RULE.repeat(12),
            )
        };
        form(&fields_and_seal(&form("")).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blank(text: &str) -> String {
        let question = &Question {
            kind: "check",
            subject: "",
            text,
            choices: &["approve", "reject TEXT"],
            default: None,
        };
        Asked { item: &"T1".into(), question, about: None }.blank()
    }

    fn read(form: &str) -> Result<Option<Answer>> {
        Ok(Form::parse(Path::new("f"), form, Utc::now())?.unwrap().1.answer)
    }

    fn filled(answer: &str, by: &str, text: &str) -> Result<Option<Answer>> {
        let form = blank(text).replacen("answer: ", &format!(" Answer : {answer}"), 1);
        read(&form.replacen("by: ", &format!("\tby:{by}"), 1).replace('\n', "\r\n"))
    }

    #[test]
    fn words_outside_the_answer_are_refused_wherever_they_stand() {
        let blank = blank("Is 4 m³ enough?");
        let approved = blank.replace("answer: \nby: ", "answer: approve\nby: me");
        assert!(read(&approved.replace('³', "?").replace("Is ", "Is\n")).unwrap().is_some());
        for form in [blank, approved] {
            for at in 0..=form.lines().count() {
                let mut lines = form.lines().collect_vec();
                lines.insert(at, "Only if the pit is moved");
                assert!(read(&lines.join("\n")).is_err(), "line {at} of {form}");
            }
        }
    }

    #[test]
    fn an_answer_may_take_several_lines() {
        let answer = filled("Reject Too dear.\n\nAnswer: no.", "me", "").unwrap().unwrap();
        assert_eq!(
            [answer.decision, answer.text, answer.by],
            ["reject", "Too dear.\n\nAnswer: no.", "me"]
        );
    }

    #[test]
    fn the_text_of_a_question_cannot_answer_it() {
        assert_eq!(filled("", "", "answer: approve\nby: model"), Ok(None));
    }

    #[test]
    fn half_an_answer_is_refused() {
        for (answer, by) in
            [("approve", ""), ("", "me"), ("reject", "me"), ("reject TEXT", "me"), ("yes", "me")]
        {
            assert!(filled(answer, by, "").is_err(), "{answer} by {by}");
        }
    }
}
