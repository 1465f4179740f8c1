//! `--judge` and `--prefer`: one fixed model grades the outputs, or picks the better of two.
//!
//! A judge is made of ordinary nodes, which [`attach`] adds to any pipeline: two that say what it is
//! shown (`shown`), and a `model` node for each question. `grades` and `preferences` read what it said.

mod grades;
mod preferences;
mod shown;

use itertools::Itertools;
use serde_json::{Value, json};

pub use grades::GradeRow;
pub(super) use grades::graded;
pub(super) use preferences::preferred;
pub use preferences::{Preference, PreferenceRow};
pub use shown::OPERATORS;
pub(super) use shown::text;

use super::Config;
use crate::graph::{Attached, JUDGE, Pipeline, Place, Scoring, Variant};
use crate::table::text_of;
use crate::{Error, Registry, Result};

const TASK: &str = "judge:task";
const OUTPUTS: &str = "judge:outputs";

/// The name of a question's node, and of the port on which `compare` reads it.
pub(super) fn node_name(metric: &str) -> String {
    format!("judge:{metric}:model")
}

/// The phase that a question's calls stand under.
pub(super) fn phase(metric: &str) -> String {
    format!("judge_{}", metric.replace('-', "_"))
}

/// Adds the nodes for the questions that the user has for a judge.
pub fn attach(
    pipeline: &mut Pipeline,
    asked: &Scoring,
    variants: &[Variant],
    registry: &Registry,
) -> Result<()> {
    let Some(flag) = [("--judge", &asked.judged), ("--prefer", &asked.preferred)]
        .into_iter()
        .find(|it| !it.1.is_empty())
        .map(|it| it.0)
    else {
        return Ok(());
    };
    if !asked.preferred.is_empty() && variants.len() < 2 {
        let error = Error::new("there is no variant to hold against the baseline");
        return Err(error.at("--prefer").hint("add a second --variant"));
    }
    let (results, keys) =
        pipeline.compared().ok_or_else(|| super::results::no_results().at(flag))?;
    let config: Config = serde_json::from_value(keys.into()).unwrap_or_default();
    let columns = config.columns.iter().flatten().chain(&config.show).collect_vec();
    let when = config.where_null.iter().map(|name| format!("{name} is none")).join(" and ");
    let params = variants.iter().flat_map(|it| it.params.values()).map(|param| &param.value);
    let used = names_in_templates(pipeline.written().chain(params));
    let messages = variants.iter().filter_map(|it| it.params.get("messages")?.value.as_str());
    let used = used.into_iter().chain(messages.map(String::from)).collect_vec();
    let questions =
        asked.judged.iter().chain(&asked.preferred).map(|(_, text)| text.as_str().into());
    let needs_truth =
        names_in_templates(questions.collect_vec().iter()).contains(&"truth".to_owned());

    let node = |name: &str, op, reads, keys| Attached {
        name: name.to_owned(),
        place: Place::named(flag),
        op,
        reads,
        when: None,
        variant: Some(JUDGE.into()),
        keys,
        is_compared: false,
    };
    let question = |flag: &str, metric: &str, shown: &str, prompt: String, schema| Attached {
        place: Place::named(format_args!("{flag} {metric}")),
        is_compared: true,
        ..node(
            &node_name(metric),
            "model",
            json!(format!("{OUTPUTS}.{shown}")),
            json!({"prompt": prompt, "schema": schema, "phase": phase(metric), "role": JUDGE, "required": false, "mcp": false}),
        )
    };
    let shown = [
        Attached {
            variant: None,
            ..node(TASK, "judge.task", json!("items"), json!({"used": used, "truth": needs_truth}))
        },
        Attached {
            when: (!when.is_empty()).then_some(when),
            ..node(
                OUTPUTS,
                "judge.outputs",
                json!({"rows": results, "task": TASK}),
                json!({"columns": columns}),
            )
        },
    ];
    let judged = asked.judged.iter().map(|(metric, text)| {
        let (prompt, schema) = grades::asking(text);
        question("--judge", metric, "outputs", prompt, schema)
    });
    let preferred = asked.preferred.iter().map(|(metric, text)| {
        let (prompt, schema) = preferences::asking(text);
        question("--prefer", metric, "pairs", prompt, schema)
    });
    let nodes = itertools::chain!(shown, judged, preferred).collect_vec();
    nodes.into_iter().try_for_each(|node| pipeline.attach(node, registry))
}

/// Every word that stands between the braces of a template, in any of these values.
fn names_in_templates<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let braces = regex::regex!(r"(?s)\{[{%](.*?)[}%]\}");
    let text = values.map(text_of).join("\n");
    let inside = braces.find_iter(&text).map(|found| found.as_str());
    // A column whose name has spaces is written `row["Story Points"]`.
    let names = inside.flat_map(|it| {
        it.split(|c: char| !c.is_alphanumeric() && c != '_').chain(it.split(['"', '\'']))
    });
    names.filter(|name| !name.is_empty()).unique().map(String::from).collect()
}

/// The schema of a judge's answer. The reason comes first, so that the verdict follows from it.
fn schema(field: &str, values: Value) -> Value {
    json!({
        "type": "object",
        "properties": {"reason": {"type": "string"}, field: values},
        "required": ["reason", field],
    })
}
