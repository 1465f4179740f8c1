//! An answer as an agent wrote it: JSON, perhaps in a fence, and labelled lines after it.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::value::RawValue;

use super::answer::entries;
use super::repair::Repair;
use super::text::{cue, place_in};
use crate::Result;
use crate::graph::{Extracted, extract_json};
use crate::table::text_of;

/// `text` with the fields that have been repaired in its `answer`. Every other byte is kept.
pub fn rewritten(text: &str, answer: &Extracted<'_>, repairs: &[Repair]) -> Result<String> {
    let mut edits = Vec::new();
    for field in repairs.iter().map(|repair| &repair.field).unique() {
        let old = field.split('/').skip(1).try_fold(answer.json, member)?;
        edits.push((place_in(text, old), serde_json::to_string(&answer.value.pointer(field))?));
    }
    let mut text = text.to_owned();
    for (place, new) in edits.into_iter().sorted_by_key(|(place, _)| place.start).rev() {
        text.replace_range(place, &new);
    }
    Ok(text)
}

/// The stretch of a list or an object in which one of its members is written.
fn member<'a>(json: &'a str, key: &str) -> Result<&'a str> {
    Ok(match key.parse::<usize>() {
        Ok(index) => serde_json::from_str::<Vec<&RawValue>>(json)?[index].get(),
        Err(_) => serde_json::from_str::<HashMap<String, &RawValue>>(json)?[key].get(),
    })
}

/// What an agent reports that it did otherwise than asked, in a field or on lines after the JSON.
pub fn deviation(text: &str) -> Option<String> {
    const NONE: [&str; 9] = ["", "-", "none", "no", "null", "n/a", "ingen", "inga", "nej"];
    static FILLED: LazyLock<Regex> = LazyLock::new(|| cue(r#""deviation"\s*:\s*["\[{]"#));
    // A report goes on to the next empty line, label or fence.
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| cue(r"(?m)^[-*_ \t]*(deviation|avvikelse)[*_]*:[*_]*"));
    static END: LazyLock<Regex> =
        LazyLock::new(|| cue(r"\n(\s*\n|```|\{|[-*_ \t]*(model|modell|lästa|files read)[*_]*:)"));
    // Nearly every answer reports nothing. This starts with a word, so it is found much faster.
    static EITHER: LazyLock<Regex> =
        LazyLock::new(|| cue(r#"(deviation|avvikelse)([*_]*:|"\s*:\s*["\[{])"#));
    if !EITHER.is_match(text) {
        return None;
    }
    let answer = FILLED.is_match(text).then(|| extract_json(text).ok()).flatten();
    let in_the_field = answer.iter().flat_map(|answer| entries(&answer.value["deviation"]));
    let on_lines = LABEL.split(text).skip(1).filter_map(|rest| END.split(rest).next());
    let says_something = |said: &String| {
        !NONE.iter().any(|none| said.trim_end_matches('.').eq_ignore_ascii_case(none))
    };
    let reports = in_the_field.map(text_of).chain(on_lines.map(str::to_owned));
    let reports = reports.map(|said| said.split_whitespace().join(" ")).filter(says_something);
    Some(reports.unique().join("; ")).filter(|reports| !reports.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deviation_is_read_from_the_field_and_the_lines() {
        for (text, reported) in [
            (
                "{}\nMODELL: m\nAVVIKELSE: läste en\r\n fil till\r\nLÄSTA: a",
                Some("läste en fil till"),
            ),
            ("{\"deviation\": null}\nAVVIKELSE: Ingen.", None),
            ("{\"deviation\": \"Guessed.\"}\n**Deviation:** Read on.", Some("Guessed.; Read on.")),
            ("{\"deviation\": [\"One\", \"Two\"]}", Some("One; Two")),
        ] {
            assert_eq!(deviation(text).as_deref(), reported);
        }
    }
}
