//! What a judge is shown: the task, and the outputs with no word of whose they are.

use arrow::array::{AsArray, RecordBatch};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::graph::{
    CellOperator, ITEM_ID, Node, Operator, ROWS, Tables, computed, hide_truth, snake_case,
};
use crate::score::grid::{Grid, KEY};
use crate::score::truth::Truth;
use crate::table::{Row, column, column_names, json_at, row, text_of};
use crate::{Error, Result, VariantName};

/// The operators that prepare a judge's work.
pub const OPERATORS: &[Operator] =
    &[Operator::table("judge.task", task), Operator::cell("judge.outputs", outputs)];

row! {
    struct Task {
        item_id: String,
        judge_task: String,
        judge_truth: Option<String>,
    }
}

row! {
    struct Output {
        judge_task: String,
        judge_output: String,
        truth: Option<String>,
    }
}

row! {
    struct Pair {
        judge_task: String,
        judge_first: String,
        judge_second: String,
        baseline_is_first: bool,
        truth: Option<String>,
    }
}

/// One column's text as it is, and several as lines with their names.
pub fn text<'a>(columns: impl ExactSizeIterator<Item = (&'a str, Value)>) -> String {
    let is_alone = columns.len() == 1;
    let line = |(name, value): (&str, Value)| {
        let value = text_of(&value);
        if is_alone { value } else { format!("{name}: {value}") }
    };
    columns.filter(|(_, value)| !value.is_null()).map(line).join("\n")
}

fn text_of_row(batch: &RecordBatch, names: &[String], row: usize) -> String {
    let value = |name: &str| batch.column_by_name(name).map_or(Value::Null, |it| json_at(it, row));
    text(names.iter().map(|name| (name.as_str(), value(name))))
}

/// Each item as the columns that the prompts use, since its others may give the answer away.
fn task(node: &Node<'_>) -> Result<Tables> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        used: Vec<String>,
        truth: bool,
    }

    let (Config { used, truth }, all) = (node.config()?, node.table(ROWS)?);
    let items = hide_truth(&all.load()?, node.run);
    let names = column_names(items.schema_ref()).into_iter().filter(|name| *name != ITEM_ID);
    let names = names.map(String::from).collect_vec();
    let is_used = |name: &str| {
        used.iter().any(|it| it.to_lowercase() == name.to_lowercase() || *it == snake_case(name))
    };
    let choices: [&dyn Fn(&str) -> bool; 3] =
        [&is_used, &|name| matches!(name, "title" | "text"), &|_| true];
    let choices =
        choices.iter().map(|wanted| names.iter().filter(|it| wanted(it)).cloned().collect_vec());
    let shown = choices.into_iter().find(|names| !names.is_empty()).unwrap_or_default();

    let ids = crate::table::array(&items, ITEM_ID)?.as_string();
    let truth = match (truth, &node.run.scoring.truth) {
        (false, _) => None,
        (true, Some(source)) => {
            Some(Truth::read(source, &all, &Grid::new(ids, &[], 0), node.run)?.0)
        }
        (true, None) => return Err(Error::new("the question uses `truth`").hint("add --truth")),
    };
    let task = |row: usize| Task {
        item_id: ids.value(row).to_owned(),
        judge_task: text_of_row(&items, &shown, row),
        judge_truth: truth.as_ref().and_then(|it| Some(it.items[row].as_ref()?.written.clone())),
    };
    Ok(vec![("task", Task::to_batch(&(0..items.num_rows()).map(task).collect_vec()))])
}

/// Each cell's output, and each beside the baseline's in both orders. All belong to that cell.
fn outputs(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        columns: Vec<String>,
    }

    let (Config { mut columns }, schema) = (node.config()?, node.schema(ROWS)?);
    node.expect::<Task>("task")?;
    // One variant's failure must not keep the others from being judged.
    node.despite_halts();
    if columns.is_empty() {
        let names = column_names(&schema).into_iter().filter(|name| !KEY.contains(name));
        let has_answer = names.clone().contains(&"answer");
        columns = names.filter(|name| !has_answer || *name == "answer").map(String::from).collect();
    }
    let baseline: VariantName =
        node.run.scoring.baseline.as_deref().map_or(node.run.variants[0].name.clone(), Into::into);
    computed([("outputs", Output::schema()), ("pairs", Pair::schema())], move |cell| {
        let (rows, task) = (cell.batch(ROWS), cell.rows::<Task>("task")?.pop());
        let Some(Task { judge_task, judge_truth: truth, .. }) = task else { return Ok(()) };
        let cells =
            column::<VariantName>(rows, "variant")?.into_iter().zip(column::<u32>(rows, "repeat")?);
        let texts = cells
            .enumerate()
            .map(|(row, key)| (key, text_of_row(rows, &columns, row)))
            .collect_vec();
        for ((variant, repeat), own) in &texts {
            let output = Output {
                judge_task: judge_task.clone(),
                judge_output: own.clone(),
                truth: truth.clone(),
            };
            cell.push_for(variant, *repeat, "outputs", vec![output]);
            let is_rival = |(key, _): &&((VariantName, u32), String)| {
                key.0 == baseline && key.1 == *repeat && *variant != baseline
            };
            let Some((_, theirs)) = texts.iter().find(is_rival).filter(|(_, theirs)| theirs != own)
            else {
                continue;
            };
            let pair = |[first, second]: [&String; 2], baseline_is_first| Pair {
                judge_task: judge_task.clone(),
                judge_first: first.clone(),
                judge_second: second.clone(),
                baseline_is_first,
                truth: truth.clone(),
            };
            cell.push_for(
                variant,
                *repeat,
                "pairs",
                vec![pair([theirs, own], true), pair([own, theirs], false)],
            );
        }
        Ok(())
    })
}
