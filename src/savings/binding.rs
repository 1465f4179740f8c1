//! The requirement that binds a measure: a document, and a passage in it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::documents::{Bundle, quote};

/// A concept's id, from its path as a model or a person writes it.
pub fn concept_id(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_start_matches('/');
    path.split_once(".md#").map_or(path.strip_suffix(".md").unwrap_or(path), |(id, _)| id)
}

/// A requirement that has been checked.
#[derive(Debug, Clone)]
pub struct Binding {
    /// Where a reader finds it: its title, and its file and page.
    pub document: String,
    pub passage: String,
}

impl Binding {
    /// Holds a passage to the document at `path`, or says why it does not hold.
    pub fn check(
        bundle: &Bundle,
        path: Option<&str>,
        passage: Option<&str>,
        was_read: impl Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let path = path.ok_or("it names no binding document")?;
        let document = (bundle.concepts().get(concept_id(path)))
            .ok_or_else(|| format!("its binding document `{path}` does not exist"))?;
        if !was_read(document.id) {
            return Err(format!("its binding document `{path}` was never opened"));
        }
        let passage = passage.unwrap_or_default().trim().trim_matches(['"', '“', '”', '«', '»']);
        if passage.is_empty() {
            return Err(format!("it quotes no passage of `{path}`"));
        }
        let (passage, text) = (as_read(passage), as_read(document.body()));
        if let Some(flaw) = quote::flaw(&passage, &[&text], || [quote::normalized(&text)]) {
            return Err(format!("its passage {}", flaw.told(&format!("`{path}`"))));
        }
        let source = document.source();
        Ok(Self {
            document: document.title.map(|title| format!("{title} ({source})")).unwrap_or(source),
            passage: passage.replace("**", ""),
        })
    }
}

/// A text with each Markdown link as a reader sees it.
fn as_read(text: &str) -> Cow<'_, str> {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\[\]]*)\]\([^()\s]*\)").expect("the pattern is valid"));
    LINK.replace_all(text, "$1")
}
