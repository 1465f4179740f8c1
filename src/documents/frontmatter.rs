//! The YAML block at the top of a Markdown file.

use std::borrow::Cow;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::table::words;

words! {
    /// Who has confirmed a concept, by its `verified` entries.
    #[derive(Default)]
    pub enum Trust {
        /// Nobody.
        #[default]
        Unverified,
        /// Only agents or processes.
        MachineConfirmed,
        /// A person.
        HumanReviewed,
    }
}

/// The keys that svep knows. Each is the text as written, so `title: 1.10` keeps its zero.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Fields {
    pub r#type: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub resource: Option<String>,
    pub tags: Option<String>,
    pub status: Option<String>,
    pub stale_after: Option<String>,
    pub generated_at: Option<String>,
    pub trust: Trust,
    pub bundle_id: Option<String>,
    pub okf_version: Option<String>,
}

/// Splits a file into its YAML, or the reason that it has none, and its body.
pub(super) fn split(text: &str) -> (Result<&str, &'static str>, &str) {
    let fence_at = |start: usize| {
        let rest = text[start..].strip_prefix("---")?.trim_start_matches([' ', '\t', '\r']);
        rest.strip_prefix('\n').or(rest.is_empty().then_some(rest))
    };
    let Some(after_opening) = fence_at(0) else { return (Err("no frontmatter"), text) };
    let start = text.len() - after_opening.len();
    memchr::memchr_iter(b'\n', text.as_bytes())
        .find_map(|at| fence_at(at + 1).map(|body| (Ok(&text[start..at + 1]), body)))
        .unwrap_or((Err("the frontmatter has no closing `---`"), text))
}

/// An open mapping or list.
enum Level<'a> {
    /// Holds the key whose value comes next, or nothing when a key comes next.
    Mapping(Option<Cow<'a, str>>),
    List,
}

impl Fields {
    /// Takes the known keys from the parser's events, so that no tree is built for the others.
    /// After an error, the fields hold what stood before it.
    pub fn fill(&mut self, yaml: &str) -> Result<(), String> {
        let mut levels: Vec<Level> = Vec::new();
        let mut anchored: Vec<(usize, Cow<str>)> = Vec::new();
        for event in Parser::new_from_str(yaml) {
            let (event, _) = event.map_err(|error| {
                format!("invalid YAML in line {}: {}", error.marker().line() + 1, error.info())
            })?;
            let scalar = match event {
                Event::MappingStart { .. } => {
                    levels.push(Level::Mapping(None));
                    continue;
                }
                Event::SequenceStart { .. } | Event::Scalar { .. } if levels.is_empty() => {
                    return Err("the frontmatter is not a mapping of keys to values".to_owned());
                }
                Event::SequenceStart { .. } => {
                    levels.push(Level::List);
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    levels.pop();
                    Cow::default()
                }
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                    if matches!(&*value, "~" | "null" | "Null" | "NULL") =>
                {
                    Cow::default()
                }
                Event::Scalar { value, anchor_id, .. } => {
                    anchored.extend((anchor_id != 0).then(|| (anchor_id, value.clone())));
                    value
                }
                Event::Alias { anchor_id, .. } => anchored
                    .binary_search_by_key(&anchor_id, |(id, _)| *id)
                    .map_or_else(|_| Cow::default(), |found| anchored[found].1.clone()),
                _ => continue,
            };
            if let Some(Level::Mapping(key @ None)) = levels.last_mut() {
                *key = Some(scalar);
                continue;
            }
            self.set(&levels, scalar.trim());
            if let Some(Level::Mapping(key)) = levels.last_mut() {
                *key = None;
            }
        }
        Ok(())
    }

    fn set(&mut self, levels: &[Level], value: &str) {
        let mut keys = levels.iter().filter_map(|level| match level {
            Level::Mapping(key) if !value.is_empty() => key.as_deref(),
            _ => None,
        });
        let Some(key) = keys.next() else { return };
        let field = match (key, keys.next()) {
            ("type", None) => &mut self.r#type,
            ("title", None) => &mut self.title,
            ("description", None) => &mut self.description,
            ("resource", None) => &mut self.resource,
            ("tags", None) => &mut self.tags,
            ("status", None) => &mut self.status,
            ("stale_after", None) => &mut self.stale_after,
            ("bundle_id", None) => &mut self.bundle_id,
            ("okf_version", None) => &mut self.okf_version,
            ("generated", Some("at")) => &mut self.generated_at,
            ("timestamp", None) if self.generated_at.is_none() => &mut self.generated_at,
            ("verified", Some("by")) => {
                let by_person = value.starts_with("human:");
                let trust = if by_person { Trust::HumanReviewed } else { Trust::MachineConfirmed };
                self.trust = self.trust.max(trust);
                return;
            }
            _ => return,
        };
        match field {
            Some(list) if matches!(levels, [_, Level::List]) => list.extend([", ", value]),
            _ => *field = Some(value.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(yaml: &str) -> Result<Fields, String> {
        let mut fields = Fields::default();
        fields.fill(yaml).map(|()| fields)
    }

    #[test]
    fn the_block_ends_at_a_line_of_three_dashes() {
        assert_eq!(split("---\r\na: b\r\n--- \r\nbody\n---\n"), (Ok("a: b\r\n"), "body\n---\n"));
        assert_eq!(split("---\n---"), (Ok(""), ""));
        assert_eq!(split("# Title\n---\n"), (Err("no frontmatter"), "# Title\n---\n"));
        assert_eq!(split("---\na: b\n----\n").1, "---\na: b\n----\n");
    }

    #[test]
    fn values_stay_text_and_nested_keys_stay_nested() {
        let found = fields(
            "type: &kind no\ntitle: 1.10\nstatus: *kind\ndescription: null\nresource:\n\
             sources:\n  - title: other\ntags: [a, 007]\n",
        );
        let expected = Fields {
            r#type: Some("no".into()),
            title: Some("1.10".into()),
            status: Some("no".into()),
            tags: Some("a, 007".into()),
            ..Fields::default()
        };
        assert_eq!(found, Ok(expected));
    }

    #[test]
    fn older_and_looser_forms_are_read() {
        let found = fields("tags: a, b\ntimestamp: 2024-01-01\nverified: {by: process:x}").unwrap();
        assert_eq!(found.tags.unwrap(), "a, b");
        assert_eq!(found.generated_at.unwrap(), "2024-01-01");
        assert_eq!(found.trust, Trust::MachineConfirmed);
        let found = fields("generated: {at: new}\ntimestamp: old\nverified: [by: human:a, by: b]");
        let found = found.unwrap();
        assert_eq!(
            (found.generated_at.unwrap(), found.trust),
            ("new".into(), Trust::HumanReviewed)
        );
    }

    #[test]
    fn a_problem_names_the_line_of_the_file() {
        assert!(
            fields("type: a\ntitle: b: c\n").unwrap_err().starts_with("invalid YAML in line 3")
        );
        assert!(fields("- a\n").unwrap_err().contains("not a mapping"));
    }
}
