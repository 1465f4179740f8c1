//! People's grades of single outputs, and a judge or a check held against them.
//!
//! A grade belongs to the text that was graded. It comes from `--labels`, or from the journal, where
//! the viewer stores it as the answer to a question.

use std::path::Path;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Scored;
use super::corrected::{FEWEST_LABELS, corrected};
use super::grid::Grid;
use super::metric::{Metric, Unit};
use super::results::Results;
use crate::graph::{Context, question_id};
use crate::table::read::{self, Columns, Role, Sheet};
use crate::{CellKey, Error, Hash, Result, Status};

/// The journal's notes on which text each row of a file without fingerprints was first used for.
const BINDINGS: &str = "label";
const ROLES: [Role; 4] = [
    Role { name: "item_id", headers: &["item_id", "id"] },
    Role { name: "variant", headers: &["variant"] },
    Role { name: "repeat", headers: &["repeat"] },
    Role { name: "fingerprint", headers: &["fingerprint"] },
];

/// What tells one output's text from another. It starts with a letter, so that no spreadsheet takes it for a number.
pub fn fingerprint(text: &str) -> String {
    format!("t{:.12}", Hash::of(text).to_string())
}

/// The question under which the journal keeps a person's grade of an output.
pub fn grade_id(cell: &CellKey, metric: &str, fingerprint: &str) -> Hash {
    question_id(cell, "grade", &format!("{metric} {fingerprint}"))
}

/// A grade as people write one: yes or no for a rate, and else a number.
pub fn read_grade(text: &str, is_rate: bool) -> Result<f64> {
    let number = || f64::try_from(read::number(text, None)?).ok();
    let grade = match (is_rate, &*text.trim().to_lowercase()) {
        (true, "yes" | "y" | "true" | "pass") => Some(1.0),
        (true, "no" | "n" | "false" | "fail") => Some(0.0),
        (true, _) => number().filter(|it| [0.0, 1.0].contains(it)),
        (false, _) => number(),
    };
    let wanted = if is_rate { "yes or no" } else { "a number" };
    grade.ok_or_else(|| Error::new(format!("the grade `{text}` is not {wanted}")))
}

/// One grade in a file.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct FiledGrade {
    cell: CellKey,
    metric: String,
    grade: String,
}

fn read_file(
    path: &Path,
    checks: &[Scored],
    run: &Context,
) -> Result<Vec<(FiledGrade, Option<String>)>> {
    let sheet = Sheet::read(path, &ROLES, &[], &Columns::default())?;
    let column = |check: &Scored| {
        sheet.headers().iter().position(|it| it.trim().eq_ignore_ascii_case(&check.name))
    };
    let graded = checks.iter().filter_map(|check| Some((check, column(check)?))).collect_vec();
    let (Some(id), Some(variant), false) =
        (sheet.column("item_id"), sheet.column("variant"), graded.is_empty())
    else {
        let names = checks.iter().map(|check| &check.name).join(", ");
        let error = Error::new(
            "it needs the columns `item_id`, `variant`, and one named like a judge or a check",
        );
        return Err(error
            .at(sheet.name())
            .hint(format!("`svep sample` writes such a file. This run has: {names}")));
    };
    let mut grades = HashMap::default();
    for row in sheet.rows() {
        let optional = |role| {
            sheet.column(role).map(|it| sheet.text(row, it).trim()).filter(|it| !it.is_empty())
        };
        let name = sheet.text(row, variant).trim();
        let at_row = |error: Error| error.at(sheet.row_place(row));
        if !run.variants.iter().any(|it| *it.name == *name) {
            return Err(at_row(Error::unknown(
                "variant",
                name,
                run.variants.iter().map(|it| &it.name),
            )));
        }
        let repeat = optional("repeat")
            .map_or(Ok(1), str::parse)
            .map_err(|_| at_row(Error::new("`repeat` is no whole number")))?;
        let cell = CellKey { item_id: sheet.text(row, id).into(), variant: name.into(), repeat };
        for (check, column) in
            graded.iter().filter(|(_, it)| !sheet.text(row, *it).trim().is_empty())
        {
            let grade =
                read_grade(sheet.text(row, *column), check.is_rate).map_err(at_row)?.to_string();
            let key = (cell.clone(), check.name.clone(), optional("fingerprint").map(String::from));
            if grades.insert(key, grade.clone()).is_some_and(|earlier| earlier != grade) {
                return Err(at_row(Error::new(format!(
                    "this output has two different grades for `{}`",
                    check.name
                ))));
            }
        }
    }
    Ok(grades
        .into_iter()
        .map(|((cell, metric, text), grade)| (FiledGrade { cell, metric, grade }, text))
        .collect())
}

/// By check and cell, the grades that people gave to the texts that the cells have now.
fn grades(
    results: &Results<'_>,
    checks: &[Scored],
    run: &Context,
) -> Result<Vec<HashMap<usize, f64>>> {
    let (grid, index) = (results.grid, run.journal.index());
    let mut grades = vec![HashMap::default(); checks.len()];
    let done = (0..grid.cells()).filter(|cell| grid.status[*cell] == Status::Done);
    for cell in done.take_while(|_| !checks.is_empty() && index.has_answers()) {
        let (key, text) = (grid.key(cell), fingerprint(&results.text(cell)));
        for (check, grades) in checks.iter().zip(&mut grades) {
            let answer = index.answer(grade_id(&key, &check.name, &text));
            grades.extend(
                answer
                    .and_then(|it| read_grade(&it.decision, check.is_rate).ok())
                    .map(|it| (cell, it)),
            );
        }
    }
    let Some(path) = &run.scoring.labels else { return Ok(grades) };
    let notes = index
        .notes(BINDINGS)
        .filter_map(|note| Vec::<(FiledGrade, String)>::deserialize(note).ok());
    let (bound, mut new): (HashMap<_, _>, _) = (notes.flatten().collect(), Vec::new());
    let (mut lapsed, mut strays) = (0, 0);
    for (written, stated) in read_file(path, checks, run)? {
        let Some(cell) = grid.cell(&written.cell).filter(|it| grid.status[*it] == Status::Done)
        else {
            strays += usize::from(grid.cells() > 0);
            continue;
        };
        let text = fingerprint(&results.text(cell));
        match stated.as_ref().or(bound.get(&written)) {
            Some(graded) if *graded != text => lapsed += 1,
            graded => {
                let check =
                    checks.iter().position(|it| it.name == written.metric).unwrap_or_default();
                grades[check].extend(written.grade.parse().ok().map(|grade: f64| (cell, grade)));
                new.extend(graded.is_none().then_some((written, text)));
            }
        }
    }
    if !new.is_empty() {
        run.journal.note(BINDINGS, serde_json::to_value(new)?)?;
    }
    let told = [
        (lapsed, "have lapsed, since the outputs have changed"),
        (strays, "are of no output that this run has"),
    ];
    for (count, what) in told.into_iter().filter(|(count, _)| *count > 0) {
        run.notice(format!("--labels: {count} grades {what}"));
    }
    Ok(grades)
}

/// For each judge or check that people have graded too: `NAME.corrected` and `NAME.agreement`.
pub fn metrics(
    results: &Results<'_>,
    checks: &[Scored],
    run: &Context,
) -> Result<Vec<(String, [Metric; 2])>> {
    let grid = results.grid;
    let grades = grades(results, checks, run).map_err(|error| error.at("--labels"))?;
    // Before the run no grade has a cell yet, and the metrics must be known by name.
    let may_come =
        run.scoring.labels.is_some() || (grid.cells() == 0 && run.journal.index().has_answers());
    let is_wanted = |(_, grades): &(&Scored, &HashMap<usize, f64>)| may_come || !grades.is_empty();
    let of_check = |(check, grades): (&Scored, &HashMap<usize, f64>)| {
        let values = corrected_by_cell(check, grades, grid, run);
        let agrees = |cell| Some((*grades.get(&cell)? == check.values[cell]?).into());
        let own = check.metric(grid);
        let corrected =
            Metric::new(format!("{}.corrected", own.name), own.unit, grid.means(|it| values[it]));
        let agreement =
            Metric::new(format!("{}.agreement", own.name), Unit::Rate, grid.means(agrees));
        (own.name, [Metric { better: own.better, ..corrected }, agreement])
    };
    Ok(checks.iter().zip(&grades).filter(is_wanted).map(of_check).collect())
}

/// A cell that is not done has no output to grade, and keeps the value that it has.
fn corrected_by_cell(
    check: &Scored,
    grades: &HashMap<usize, f64>,
    grid: &Grid<'_>,
    run: &Context,
) -> Vec<Option<f64>> {
    let mut values = check.values.clone();
    for (index, variant) in grid.variants.iter().enumerate() {
        let cells = grid.units_of(index).flat_map(|unit| grid.cells_of(unit)).collect_vec();
        let judged = cells.iter().filter(|it| grid.status[**it] == Status::Done);
        let judged = judged
            .filter_map(|cell| Some((*cell, (check.values[*cell]?, grades.get(cell).copied()))));
        let (outputs, pairs): (Vec<_>, Vec<_>) = judged.unzip();
        if let Some(corrected) = corrected(&pairs) {
            outputs.into_iter().zip(corrected).for_each(|(cell, value)| values[cell] = Some(value));
            continue;
        }
        cells.into_iter().for_each(|cell| values[cell] = None);
        let count = pairs.iter().filter(|pair| pair.1.is_some()).count();
        if !grades.is_empty() {
            run.notice(format!("`{}.corrected` needs {FEWEST_LABELS} grades of the outputs of {variant}, and has {count}", check.name));
        }
    }
    values
}
