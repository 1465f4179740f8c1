//! An answer as an agent wrote it: JSON, perhaps in a fence, and labelled lines after it.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

use super::repair::Repair;
use super::text::place_in;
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

/// The deviation from its instructions that an agent reports, in a field or on a line after the JSON.
pub fn deviation<'a>(text: &'a str, answer: &'a Value) -> Option<&'a str> {
    const LABELS: [&str; 2] = ["DEVIATION:", "AVVIKELSE:"];
    const NONE: [&str; 8] = ["", "-", "none", "null", "n/a", "ingen", "inga", "nej"];
    let on_a_line = text
        .lines()
        .filter_map(|line| LABELS.iter().find_map(|l| line.trim_start().strip_prefix(l)));
    let says_something = |said: &&str| {
        !NONE.iter().any(|none| said.trim_end_matches('.').eq_ignore_ascii_case(none))
    };
    answer["deviation"].as_str().into_iter().chain(on_a_line).map(str::trim).find(says_something)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deviation_is_read_from_the_field_or_the_line() {
        let lines = "{}\nMODELL: m\nLÄSTA: spec.md\nAVVIKELSE: läste en fil till\r\n";
        assert_eq!(deviation(lines, &json!({})), Some("läste en fil till"));
        assert_eq!(deviation("{}\nAVVIKELSE: Ingen.", &json!({"deviation": null})), None);
        assert_eq!(deviation("", &json!({"deviation": "Guessed."})), Some("Guessed."));
    }
}
