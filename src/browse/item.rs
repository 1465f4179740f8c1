//! One item, with what each variant gave for it.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{CORRECT, Items};
use crate::analysis::{CHECK_PREFIX, SummaryRow};
use crate::graph::ITEM_ID;
use crate::score::Unit;
use crate::table::{Table, column_names, text_of, value_rows};
use crate::{CellKey, ItemId, Result, Status, VariantName};

type Object = Map<String, Value>;

/// An item and its cells.
#[derive(Debug, Serialize)]
pub struct Item {
    /// Its id.
    pub id: ItemId,
    /// Its columns that are not null.
    pub input: Object,
    /// The right answer, if there is one.
    pub truth: Option<String>,
    /// By variant, then by repeat.
    pub cells: Vec<Output>,
    /// By variant, the metrics that are not rates, such as cost and time. Repeats are combined.
    pub metrics: IndexMap<String, Object>,
}

/// What one variant gave in one repeat.
#[derive(Debug, Serialize)]
pub struct Output {
    /// The variant.
    pub variant: VariantName,
    /// Counted from 1.
    pub repeat: u32,
    /// How the cell ended.
    pub status: Status,
    /// Why it is not done.
    pub reason: Option<String>,
    /// The pipeline's results that are not null, such as `answer`.
    pub results: Object,
    /// The answer that was read from the reply.
    pub parsed: Option<String>,
    /// Whether an answer was looked for, and no single one found.
    pub unread: bool,
    /// Whether it is right, if it was graded.
    pub correct: Option<bool>,
    /// The results in which it differs from the baseline's.
    pub differing: Vec<String>,
    /// What checks and judges said of it.
    pub checks: Vec<Check>,
}

/// What a check or a judge said of a cell.
#[derive(Debug, Serialize)]
pub struct Check {
    name: String,
    /// Yes or no, a number, or `win`, `loss` or `tie` against the baseline.
    value: Value,
    /// A judge's, or why a check broke.
    reason: Option<String>,
}

impl Output {
    /// A cell of which only the status is known.
    pub fn bare(variant: VariantName, repeat: u32, status: Status) -> Self {
        let (reason, results, parsed, unread, correct, differing, checks) = Default::default();
        Self {
            variant,
            repeat,
            status,
            reason,
            results,
            parsed,
            unread,
            correct,
            differing,
            checks,
        }
    }

    fn of(mut row: Object, results: &[String]) -> Result<Self> {
        let CellKey { variant, repeat, .. } = key(&row);
        let status = serde_json::from_value(take(&mut row, "status"))?;
        let check = |(name, value): (&String, &Value)| {
            let name = name.strip_prefix(CHECK_PREFIX).filter(|_| !results.contains(name))?;
            Some(Check { name: name.to_owned(), value: value.clone(), reason: None })
        };
        let differing = text(&row, "differing_fields").unwrap_or_default();
        Ok(Self {
            parsed: text(&row, "parsed"),
            unread: status == Status::Done && row.get("parsed") == Some(&Value::Null),
            correct: row.get(CORRECT).and_then(Value::as_bool),
            differing: differing.split_terminator(", ").map_into().collect(),
            checks: row.iter().filter_map(check).collect(),
            results: known(results.iter().map(|name| (name.clone(), take(&mut row, name)))),
            ..Self::bare(variant, repeat, status)
        })
    }
}

impl Item {
    /// Its title, or else its text, or else all its columns.
    pub fn caption(&self) -> String {
        let named = ["title", "text"].iter().find_map(|name| text(&self.input, name));
        let pair = |(name, value): (&String, &Value)| format!("{name}: {}", text_of(value));
        named.filter(|it| !it.is_empty()).unwrap_or_else(|| self.input.iter().map(pair).join("\n"))
    }

    /// Keeps only the two ends of each long text, which is all that a list shows.
    pub fn abridge(&mut self) {
        const KEPT: usize = 600;
        let results = self.cells.iter_mut().flat_map(|cell| cell.results.values_mut());
        for value in self.input.values_mut().chain(results) {
            if let Value::String(text) = value
                && text.len() > 3 * KEPT
            {
                let middle =
                    text.floor_char_boundary(KEPT)..text.floor_char_boundary(text.len() - KEPT);
                text.replace_range(middle, " … ");
            }
        }
    }
}

impl Items {
    /// The items at these positions, in the order given.
    pub fn load(&self, positions: &[usize]) -> Result<Vec<Item>> {
        let rising = positions.iter().copied().sorted_unstable().collect_vec();
        let inputs = || rows(&self.inputs, &column_names(&self.inputs.schema()), &rising);
        let (inputs, cells) = rayon::join(inputs, || self.outputs(&rising));
        let (mut cells, metrics) = (cells?.into_iter(), self.item_metrics(&rising)?);
        let item = |(position, mut input, metrics): (usize, Object, _)| {
            input.shift_remove(ITEM_ID);
            let (truths, cells): (Vec<_>, _) = cells.by_ref().take(self.width()).unzip();
            let (id, truth) = (self.id(position).into(), truths.into_iter().next().flatten());
            (position, Item { id, input: known(input), truth, cells, metrics })
        };
        let mut items: HashMap<_, _> =
            itertools::izip!(rising, inputs?, metrics).map(item).collect();
        let mut items = positions.iter().filter_map(|it| items.remove(it)).collect_vec();
        self.add_reasons(&mut items)?;
        Ok(items)
    }

    /// The metrics that items can be sorted by.
    pub fn measures(&self) -> Result<Vec<SummaryRow>> {
        let (Some(summary), Some(table)) = (
            self.folder.table_with("summary", &["metric", "unit"])?,
            self.folder.table_with("item_metrics", &["variant"])?,
        ) else {
            return Ok(Vec::new());
        };
        let is_measure = |row: &SummaryRow| {
            let is_per_item =
                crate::score::is_mean(&row.metric) && !crate::score::is_yardstick(&row.metric);
            let is_known = row.estimate.is_some_and(|it| it != 0.0);
            row.unit != Unit::Rate
                && is_per_item
                && is_known
                && table.schema().index_of(&row.metric).is_ok()
        };
        let rows = summary.rows::<SummaryRow>()?.into_iter().filter(is_measure);
        Ok(rows.unique_by(|row| row.metric.clone()).collect())
    }

    /// The cells of these items, each with its item's truth.
    fn outputs(&self, items: &[usize]) -> Result<Vec<(Option<String>, Output)>> {
        let results = self.results().iter().map(|field| field.name().clone()).collect_vec();
        let schema = self.comparison.schema();
        let is_copy = |name: &&str| {
            name.strip_prefix(crate::analysis::BASELINE_PREFIX)
                .is_some_and(|it| schema.index_of(it).is_ok())
        };
        let own = column_names(&schema).into_iter().filter(|name| !is_copy(name)).collect_vec();
        let cells = items.iter().flat_map(|item| self.cells_of(*item)).collect_vec();
        let output = |row: Object| Ok((text(&row, "truth"), Output::of(row, &results)?));
        rows(&self.comparison, &own, &cells)?.into_par_iter().map(output).collect()
    }

    fn item_metrics(&self, items: &[usize]) -> Result<Vec<IndexMap<String, Object>>> {
        let mut by_item = vec![IndexMap::new(); items.len()];
        let Some(table) = self.folder.table_with("item_metrics", &["variant"])? else {
            return Ok(by_item);
        };
        let measures = self.measures()?;
        let columns = measures.iter().map(|row| &*row.metric).chain(["variant"]).collect_vec();
        let variants = 0..table.num_rows()? / self.count();
        let wanted = variants.cartesian_product(items).map(|(it, item)| it * self.count() + item);
        for (place, mut row) in
            rows(&table, &columns, &wanted.collect_vec())?.into_iter().enumerate()
        {
            let variant = text(&row, "variant").unwrap_or_default();
            row.shift_remove("variant");
            by_item[place % items.len()].insert(variant, known(row));
        }
        Ok(by_item)
    }

    /// Adds why cells are not done, why judges said what they did, and why checks broke.
    fn add_reasons(&self, items: &mut [Item]) -> Result<()> {
        let is_troubled = |item: &&Item| item.cells.iter().any(|cell| cell.status != Status::Done);
        let reasons = self.rows_about("cells", &["reason"], items.iter().filter(is_troubled))?;
        let grades = self.rows_about("grades", &["metric", "reason"], items.iter())?;
        let errors = self.rows_about("check_errors", &["metric", "error"], items.iter())?;
        let preferences = self.rows_about("preferences", &["metric", "outcome"], items.iter())?;
        for Item { id, cells, .. } in items {
            for cell in cells {
                let key = CellKey {
                    item_id: id.clone(),
                    variant: cell.variant.clone(),
                    repeat: cell.repeat,
                };
                cell.reason = reasons.get(&key).and_then(|rows| text(&rows[0], "reason"));
                for grade in [&grades, &errors].into_iter().filter_map(|it| it.get(&key)).flatten()
                {
                    let graded = cell.checks.iter_mut().filter(|it| grade["metric"] == it.name);
                    graded.for_each(|check| {
                        check.reason = text(grade, "reason").or(text(grade, "error"))
                    });
                }
                cell.checks.extend(preferences.get(&key).into_iter().flatten().map(|row| Check {
                    name: text(row, "metric").unwrap_or_default(),
                    value: row["outcome"].clone(),
                    reason: reasons_in_both_orders(row),
                }));
            }
        }
        Ok(())
    }

    /// By cell, a table's rows about these items, if the run has it with the `needed` columns.
    fn rows_about<'a>(
        &self,
        name: &str,
        needed: &[&str],
        items: impl Iterator<Item = &'a Item>,
    ) -> Result<HashMap<CellKey, Vec<Object>>> {
        let ids: HashSet<&str> = items.map(|item| &*item.id).collect();
        let mut by_cell = HashMap::<_, Vec<_>>::default();
        let needed = [&[ITEM_ID, "variant", "repeat"], needed].concat();
        if let Some(table) = self.folder.table_with(name, &needed)?.filter(|_| !ids.is_empty()) {
            let found = table.find([ITEM_ID], |[id]| id.is_some_and(|id| ids.contains(id)))?;
            for row in rows(&table, &column_names(&table.schema()), &found)? {
                by_cell.entry(key(&row)).or_default().push(row);
            }
        }
        Ok(by_cell)
    }
}

fn reasons_in_both_orders(preference: &Object) -> Option<String> {
    let reason = |place| {
        Some(format!("Shown {place}: {}", text(preference, &format!("reason_as_{place}"))?))
    };
    Some(["first", "second"].into_iter().filter_map(reason).join("\n")).filter(|it| !it.is_empty())
}

fn rows(table: &Table, columns: &[&str], rows: &[usize]) -> Result<Vec<Object>> {
    Ok(value_rows(&table.pick(columns, rows)?))
}

fn key(row: &Object) -> CellKey {
    let name = |column: &str| row[column].as_str().unwrap_or_default();
    let repeat = row["repeat"].as_u64().unwrap_or(1) as u32;
    CellKey { item_id: name(ITEM_ID).into(), variant: name("variant").into(), repeat }
}

fn text(row: &Object, column: &str) -> Option<String> {
    row.get(column).filter(|value| !value.is_null()).map(text_of)
}

fn take(row: &mut Object, column: &str) -> Value {
    row.get_mut(column).map(Value::take).unwrap_or_default()
}

fn known(values: impl IntoIterator<Item = (String, Value)>) -> Object {
    values.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
