//! The indexes that lead from a bundle's root to its concepts.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::documents::links::{join, parent};

const RESERVED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'#')
    .add(b'%')
    .add(b'(')
    .add(b')')
    .add(b'?')
    .add(b':')
    .add(b'<')
    .add(b'&')
    .add(b'\\');

/// For concepts with their ids and titles, the id and the lines of each index on the way to them.
pub fn indexes<'a>(
    concepts: impl Iterator<Item = (&'a str, Option<&'a str>)>,
) -> impl Iterator<Item = (String, String)> {
    let name = |path: &'a str| path.rsplit('/').next().unwrap_or(path);
    let mut folders = BTreeMap::<&str, IndexSet<String>>::new();
    for (id, title) in concepts {
        let mut line = link(title.unwrap_or(name(id)), &format!("{}.md", name(id)));
        let mut folder = parent(id);
        while folders.entry(folder).or_default().insert(line) && !folder.is_empty() {
            line = link(name(folder), &format!("{}/index.md", name(folder)));
            folder = parent(folder);
        }
    }
    folders.into_iter().map(|(folder, lines)| (join(folder, "index"), lines.iter().join("")))
}

fn link(words: &str, path: &str) -> String {
    let words = words.replace(['[', ']', '\\', '`', '<', '\n'], " ");
    // Letters of any script stay, since agents copy paths from links.
    let encoded = |mark: char| match mark.is_ascii() {
        true => utf8_percent_encode(&mark.to_string(), RESERVED).to_string(),
        false => mark.into(),
    };
    format!("- [{words}]({})\n", path.chars().map(encoded).join(""))
}
