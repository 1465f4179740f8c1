//! Which classes a variant takes for which of the baseline's.

use arrow::datatypes::{DataType, Field};
use foldhash::HashMap;
use itertools::Itertools;

use super::headed;
use crate::Result;
use crate::analysis::{BASELINE_PREFIX, CLASSES, DECIDES};
use crate::browse::class_of;
use crate::report::document::{Datum, Graphic, PageTable, Part};
use crate::report::figures::{line, number};
use crate::report::run::{RunView, head};
use crate::table::{Table, array, text_at};

/// With more or longer labels than this, a column holds prose and not classes.
const MOST_CLASSES: usize = 12;
const LONGEST_LABEL: usize = 60;

/// How often each pair of the baseline's label and the variant's occurs.
type Counts = HashMap<[String; 2], usize>;

pub fn confusion(run: &RunView<'_>) -> Result<Vec<Part>> {
    let (variants, table) = (run.variants(), run.table("comparison", &["variant", "differs"])?);
    let (Some(table), [baseline, others @ ..]) = (table, &variants[..]) else {
        return Ok(Vec::new());
    };
    let schema = table.schema();
    let marked = |key| {
        schema
            .fields()
            .iter()
            .filter(move |it| it.metadata().contains_key(key) && *it.data_type() == DataType::Utf8)
    };
    let Some(field) = marked(CLASSES)
        .chain(marked(DECIDES))
        .next()
        .filter(|_| !others.is_empty() && !run.is_rebased)
    else {
        return Ok(Vec::new());
    };
    let Some(counts) = count(&table, field.name(), others)? else { return Ok(Vec::new()) };
    let classes = ordered(field, &counts);
    if !(2..=MOST_CLASSES).contains(&classes.len()) {
        return Ok(Vec::new());
    }
    let matrix = |(variant, counts): (&&str, &Counts)| {
        let caption = format!("{baseline} down, {variant} across");
        let facets = ["baseline", "result"].map(|side| format!("{side}.{}", field.name()));
        let link = |theirs: &str, own: &str| {
            let [theirs, own] = [theirs, own].map(class_of);
            run.items_with(&[("variant", *variant), (&facets[0], &theirs), (&facets[1], &own)])
        };
        Part::Table(PageTable {
            caption: Some(caption),
            ..matrix(field.name(), &classes, counts, &link)
        })
    };
    let note =
        Part::Note("Cells in which both gave a class. On the diagonal they agree.".to_owned());
    Ok(headed("Class against class", others.iter().zip(&counts).map(matrix).chain([note])))
}

/// The counts for each variant, unless the column turns out not to hold classes.
fn count(table: &Table, column: &str, variants: &[&str]) -> Result<Option<Vec<Counts>>> {
    if head(table, &[column], 20)?.0.iter().any(|row| row.text(column).len() > LONGEST_LABEL) {
        return Ok(None);
    }
    let baseline = format!("{BASELINE_PREFIX}{column}");
    let mut counts = vec![Counts::default(); variants.len()];
    for batch in table.scan(&["variant", column, &baseline])? {
        let batch = batch?;
        let (names, theirs, own) =
            (array(&batch, "variant")?, array(&batch, &baseline)?, array(&batch, column)?);
        let key = |row| {
            let variant = variants.iter().position(|name| Some(*name) == text_at(names, row))?;
            Some((variant, [text_at(theirs, row)?, text_at(own, row)?]))
        };
        for ((variant, labels), count) in (0..batch.num_rows()).filter_map(key).counts() {
            *counts[variant].entry(labels.map(|label| label.trim().to_lowercase())).or_default() +=
                count;
        }
        if counts.iter().any(|counts| counts.len() > MOST_CLASSES * MOST_CLASSES) {
            return Ok(None);
        }
    }
    Ok(Some(counts))
}

/// The classes that occur: in the pipeline's order if it has one, else by value or alphabet.
fn ordered<'a>(field: &Field, counts: &'a [Counts]) -> Vec<&'a str> {
    let declared = field.metadata().get(CLASSES).map(|it| it.to_lowercase()).unwrap_or_default();
    let rank = |label: &str| {
        declared.lines().position(|it| it == label).map(|it| it as f64).or(label.parse().ok())
    };
    let labels = counts.iter().flat_map(Counts::keys).flatten().map(String::as_str).unique();
    let place = |label| rank(label).unwrap_or(f64::INFINITY);
    labels.sorted_by(|a, b| place(a).total_cmp(&place(b)).then(a.cmp(b))).collect()
}

fn matrix(
    column: &str,
    classes: &[&str],
    counts: &Counts,
    link: &dyn Fn(&str, &str) -> Option<String>,
) -> PageTable {
    let most = counts.values().max().map_or(1.0, |most| *most as f64);
    let cell = |theirs: &str, own: &str| {
        let count =
            counts.get(&[theirs, own].map(str::to_owned)).map_or(0.0, |count| *count as f64);
        let graphic = Some(Graphic::Shade((count / most).sqrt()));
        let link = link(theirs, own).filter(|_| count > 0.0);
        Datum { graphic, link, ..Datum::number(number(count)).marked(theirs == own) }
    };
    let row = |theirs: &&str| {
        [Datum::text(line(theirs, 24))]
            .into_iter()
            .chain(classes.iter().map(|own| cell(theirs, own)))
            .collect()
    };
    PageTable::new(
        [&column].into_iter().chain(classes).map(|label| line(label, 24)),
        classes.iter().map(row),
    )
}
