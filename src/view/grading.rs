//! Grading a random sample of the outputs blind. The browser is never told whose an output is.

use std::sync::Arc;

use itertools::Itertools;
use parking_lot::{MappedMutexGuard, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answers::{self, SOURCE};
use super::catalog::{Catalog, Opened};
use crate::analysis::{Output, gradable, sample, shown_to_graders};
use crate::journal::{Answer, RunFolder};
use crate::run::Arguments;
use crate::score::{grade_id, read_grade};
use crate::table::value_rows;
use crate::{Error, Result, bail};

const USUAL_SIZE: usize = 100;
/// So many are drawn once. A smaller sample is the start of a larger.
const LARGEST_SIZE: usize = 2_000;

/// A judge or a check.
#[derive(Serialize)]
struct Gradable {
    name: String,
    /// Whether a grade is yes or no, and not a number.
    is_rate: bool,
    /// What the judge was asked.
    question: Option<String>,
}

/// The judges first.
fn metrics(run: &RunFolder) -> Result<Vec<Gradable>> {
    let judges = Arguments::stored_in(run)?.judge;
    let describe = |(name, is_rate): (String, bool)| {
        let asked = judges.iter().filter_map(|it| it.split_once('='));
        let question =
            asked.filter(|(own, _)| own.trim() == name).map(|it| it.1.to_owned()).next_back();
        Gradable { name, is_rate, question }
    };
    Ok(gradable(run)?.into_iter().map(describe).sorted_by_key(|it| it.question.is_none()).collect())
}

fn find<'a>(metrics: &'a [Gradable], name: Option<&str>) -> Result<&'a Gradable> {
    let found = metrics.iter().find(|it| name.is_none_or(|name| it.name == name));
    let known = metrics.iter().map(|it| &it.name);
    found.ok_or_else(|| Error::unknown("judge or check", name.unwrap_or_default(), known))
}

fn outputs(run: &Opened) -> Result<MappedMutexGuard<'_, [Output]>> {
    let mut drawn = run.sample.lock();
    if drawn.is_empty() {
        *drawn = sample(&run.folder, LARGEST_SIZE)?;
    }
    Ok(MutexGuard::map(drawn, Vec::as_mut_slice))
}

#[derive(Deserialize)]
pub struct Wanted {
    metric: Option<String>,
    size: Option<usize>,
    at: Option<usize>,
}

/// The grades so far, and the output that is asked for or else the first that has none.
pub fn next(run: &Arc<Opened>, _: &Catalog, wanted: Wanted) -> Result<Value> {
    let (metrics, outputs) = (metrics(&run.folder)?, outputs(run)?);
    let metric = find(&metrics, wanted.metric.as_deref())?;
    let outputs = match wanted.size.unwrap_or(USUAL_SIZE) {
        size @ ..=LARGEST_SIZE => &outputs[..size.min(outputs.len())],
        _ => bail!("`size` can be at most {LARGEST_SIZE}"),
    };
    let mut stored = run.answers.lock();
    let answers = stored.by_question(&run.folder)?;
    let grade = |it: &Output| answers.get(&grade_id(&it.cell, &metric.name, &it.fingerprint));
    let grades = outputs.iter().map(|it| grade(it).map(|it| &it.decision)).collect_vec();
    let at = wanted.at.or_else(|| grades.iter().position(Option::is_none));
    let output = at.and_then(|at| Some(blind(&run.folder, at, outputs.get(at)?))).transpose()?;
    Ok(json!({ "metrics": metrics, "metric": metric, "grades": grades, "output": output }))
}

fn blind(run: &RunFolder, at: usize, output: &Output) -> Result<Value> {
    let (items, truth) = (run.table("items")?, Arguments::stored_in(run)?.truth);
    let columns = shown_to_graders(&items.schema(), truth.as_deref(), &gradable(run)?);
    let input = value_rows(&items.pick(&columns, &[output.item])?).pop().unwrap_or_default();
    Ok(json!({ "at": at, "fingerprint": output.fingerprint, "input": input, "text": output.text }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    metric: String,
    at: usize,
    fingerprint: String,
    grade: String,
    by: String,
}

pub fn grade(run: &Arc<Opened>, _: &Catalog, given: Given) -> Result<Value> {
    let (metrics, outputs) = (metrics(&run.folder)?, outputs(run)?);
    let metric = find(&metrics, Some(&given.metric))?;
    let Some(output) = outputs.get(given.at).filter(|it| it.fingerprint == given.fingerprint)
    else {
        bail!("the run's outputs have changed since this one was shown")
    };
    read_grade(&given.grade, metric.is_rate)?;
    let answer = Answer {
        decision: given.grade.trim().to_lowercase(),
        text: String::new(),
        by: answers::name(&given.by)?.to_owned(),
        source: SOURCE.to_owned(),
        at: chrono::Utc::now(),
    };
    let (mut stored, id) =
        (run.answers.lock(), grade_id(&output.cell, &metric.name, &output.fingerprint));
    stored.add(&run.folder, &answers::hold(&run.folder)?, (&output.cell, id), answer.clone())?;
    Ok(json!(answer))
}
