//! The questions that a run has for people, and their answers. Nothing is run.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::answers::{self, SOURCE};
use super::catalog::{Catalog, Opened};
use super::items::Window;
use crate::graph::QuestionRow;
use crate::table::{Row, value_rows};
use crate::{Hash, Result, bail};

#[derive(Deserialize)]
pub struct Page {
    offset: Option<usize>,
    limit: Option<usize>,
}

/// The open questions, and how many have an answer that the run has yet to take up.
pub fn open(run: &Arc<Opened>, _: &Catalog, Page { offset, limit }: Page) -> Result<Value> {
    let mut stored = run.answers.lock();
    let (answers, asked) = (stored.by_question(&run.folder)?, QuestionRow::open_in(&run.folder)?);
    let (answered, open): (Vec<_>, Vec<_>) =
        asked.into_iter().partition(|question| answers.contains_key(&question.question_id));
    let page = QuestionRow::to_batch(Window::new(offset, limit)?.of(&open));
    Ok(json!({ "open": open.len(), "answered": answered.len(), "questions": value_rows(&page) }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    question_id: Hash,
    /// One of the choices, and its text if it takes one.
    answer: String,
    by: String,
}

pub fn answer(run: &Arc<Opened>, _: &Catalog, given: Given) -> Result<Value> {
    let (mut stored, id) = (run.answers.lock(), given.question_id);
    let lock = answers::hold(&run.folder)?;
    let asked = QuestionRow::open_in(&run.folder)?.into_iter().find(|it| it.question_id == id);
    let (Some(question), false) = (asked, stored.by_question(&run.folder)?.contains_key(&id))
    else {
        bail!("that question is not open: it may have been answered elsewhere")
    };
    let answer = question.read_answer(&given.answer, answers::name(&given.by)?, SOURCE)?;
    stored.add(&run.folder, &lock, (&question.cell(), id), answer.clone())?;
    Ok(json!(answer))
}
