//! Why a sizing agent answered as it did, in words for the reviewer of a disagreement.

use itertools::Itertools;
use serde_json::Value;

use super::answer::Axis;
use super::scale::Scale;

/// An accepted answer's result and its reasons, a line each.
pub(crate) fn grounds(axis: Axis, answer: &Value, scale: &Scale) -> String {
    match axis {
        Axis::Class => of_class(&answer["classification"]),
        Axis::Score => of_score(answer, scale),
    }
    .join("\n")
}

fn of_score(answer: &Value, scale: &Scale) -> Vec<String> {
    let result = if answer["score"].is_null() { &answer["outcome"] } else { &answer["score"] };
    let mut lines =
        vec![format!("{}, with {} confidence", plain(result), plain(&answer["confidence"]))];
    for (side, relation) in [("floor", "more than"), ("ceiling", "less than")] {
        let bound = &answer["bracket"][side];
        let anchor = scale.anchors().iter().find(|anchor| bound["anchor"] == anchor.id);
        lines.push(match anchor {
            Some(it) => {
                let why = plain(&bound["why"]);
                format!("- {relation} {} ({} points, \"{}\"): {why}", it.id, it.points, it.task)
            }
            None => format!("- no {side}"),
        });
    }
    lines.extend(members(&answer["drivers"]).map(|driver| match driver.get("claim") {
        Some(claim) => format!("- driver: {} (\"{}\")", plain(claim), plain(&driver["quote"])),
        None => format!("- driver: {}", plain(driver)),
    }));
    lines.extend(members(&answer["conditions"]).map(|it| format!("- condition: {}", plain(it))));
    lines
}

fn of_class(class: &Value) -> Vec<String> {
    let result = format!(
        "{}, from the base class {}",
        plain(&class["outcome"]),
        plain(&class["base_class"])
    );
    let question = |question: &Value| {
        let [id, answer, confidence] =
            ["id", "answer", "confidence"].map(|key| plain(&question[key]));
        let evidence = question["evidence"].as_str().filter(|evidence| !evidence.is_empty());
        let evidence = evidence.map(|_| format!(": {}", plain(&question["evidence"])));
        format!("- {id} {}{answer} ({confidence}){}", topic(&id), evidence.unwrap_or_default())
    };
    [result].into_iter().chain(members(&class["questions"]).map(question)).collect()
}

fn topic(question: &str) -> &'static str {
    match question {
        "S1" => "contradicts the system? ",
        "S2" => "cause unknown? ",
        "S3" => "solution undecided? ",
        "B1" => "migrates or destroys data? ",
        "B2" => "money, permissions or personal data? ",
        "B3" => "depends on what cannot be tested? ",
        _ => "",
    }
}

fn members(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// On one line, and with no quotation marks of JSON's.
fn plain(value: &Value) -> String {
    match (value.as_str(), value.as_f64()) {
        (Some(text), _) => text.split_whitespace().join(" "),
        (_, Some(number)) => number.to_string(),
        _ => value.to_string(),
    }
}
