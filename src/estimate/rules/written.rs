//! An answer as an agent wrote it: JSON, perhaps in a fence, and labelled lines after it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use serde_json::value::RawValue;

use super::answer::entries;
use super::repair::Repair;
use super::text::{cue, place_in};
use crate::graph::{Extracted, extract_json};
use crate::{Error, Result};

/// The text of an answer, and the JSON in it.
#[derive(Debug)]
pub struct Written<'a> {
    text: &'a str,
    json: &'a str,
    /// The JSON, parsed.
    pub value: Value,
}

impl<'a> Written<'a> {
    /// Finds and parses the JSON object.
    pub fn parse(text: &'a str) -> Result<Self> {
        let Extracted { value, json, .. } = extract_json(text).map_err(Error::new)?;
        Ok(Self { text, json, value })
    }

    /// The whole text with the quotes repaired. Every byte outside the repaired fields is kept.
    pub fn repaired(&self, repairs: &[Repair]) -> Result<String> {
        let mut value = self.value.clone();
        Repair::apply(repairs, &mut value);
        let mut edits = Vec::new();
        for Repair { field, .. } in repairs {
            edits.push((self.span(field)?, serde_json::to_string(&value.pointer(field))?));
        }
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        edits.dedup();
        let mut text = self.text.to_owned();
        for (span, literal) in edits {
            text.replace_range(span, &literal);
        }
        Ok(text)
    }

    /// Where in the text the value at a JSON pointer stands.
    fn span(&self, pointer: &str) -> Result<Range<usize>> {
        let mut json = self.json;
        for key in pointer.split('/').skip(1) {
            json = match key.parse::<usize>() {
                Ok(index) => serde_json::from_str::<Vec<&RawValue>>(json)?[index].get(),
                Err(_) => serde_json::from_str::<HashMap<String, &RawValue>>(json)?[key].get(),
            };
        }

        Ok(place_in(self.text, json))
    }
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
    let in_the_field =
        in_the_field.map(|entry| entry.as_str().map_or_else(|| entry.to_string(), str::to_owned));
    let on_lines = LABEL.split(text).skip(1).filter_map(|rest| END.split(rest).next());
    let says_something = |said: &String| {
        !NONE.iter().any(|none| said.trim_end_matches('.').eq_ignore_ascii_case(none))
    };
    let reports = in_the_field.chain(on_lines.map(str::to_owned));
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
