//! A document's sections as concepts, and the way back from a concept to its place in the document.

use itertools::Itertools;
use serde_json::Value;

use super::{Place, Section};
use crate::documents::frontmatter::Fields;
use crate::documents::links::parent;
use crate::documents::{Document, words};

const SLUG_BYTES: usize = 48;
const TITLE_BYTES: usize = 200;
/// A sheet's frontmatter has this line if `1.250` in it can only be one and a quarter.
const TYPED: &str = "decimal: point\n";

/// Each section's id and text. They lie in a folder with the name of the file, which no other folder can have.
pub(super) fn of(file: &str, sections: Vec<Section>) -> Vec<(String, String)> {
    let (name, digits) =
        (file.rsplit('/').next().unwrap_or(file), sections.len().to_string().len());
    let concept = |(Section { title, place, text }, number): (Section, usize)| {
        let title = title.as_deref().map(|it| it[..it.floor_char_boundary(TITLE_BYTES)].trim());
        let (kind, anchor, more) = match place {
            Place::Page(page) => {
                ("section", Some(format!("#page={page}")), format!("page: {page}\n"))
            }
            Place::Flow => ("section", title.map(|it| format!("#section={it}")), String::new()),
            Place::Sheet { typed } => {
                ("sheet", title.map(|it| format!("#sheet={it}")), TYPED.repeat(typed.into()))
            }
        };
        let slug = words(title.unwrap_or(kind)).join("-").to_lowercase();
        let slug = &slug[..slug.floor_char_boundary(SLUG_BYTES)];
        let resource = quoted(&format!("{file}{}", anchor.unwrap_or_default()));
        let title = quoted(title.unwrap_or(name));
        (
            format!("{file}/{number:0digits$}-{slug}").trim_end_matches(['-', '.']).to_owned(),
            format!(
                "---\ntype: {kind}\ntitle: {title}\nresource: {resource}\n{more}---\n\n{text}\n"
            ),
        )
    };
    sections.into_iter().zip(1..).map(concept).collect()
}

/// A JSON string is a YAML one too.
fn quoted(text: &str) -> Value {
    text.replace(char::is_control, " ").into()
}

/// Where in a document a concept was taken from.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    /// The document's path in its folder.
    pub file: String,
    /// Such as `page=12`, `sheet=Prices` or `section=Scope`.
    pub place: Option<String>,
    /// Whether the concept is a sheet's table, whose first column has the numbers of its rows.
    pub is_sheet: bool,
    /// Whether a number such as `1.250` in it has a decimal point for certain.
    pub has_typed_numbers: bool,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", [&self.file].into_iter().chain(&self.place).format("#"))
    }
}

impl Document<'_> {
    /// Where it was taken from, if it is a part of a document.
    pub fn origin(&self) -> Option<Origin> {
        let (file, yaml) = (parent(self.id), self.frontmatter()?);
        let mut fields = Fields::default();
        super::is_document(file).then(|| fields.fill(yaml).ok())??;
        let place = match fields.resource?.strip_prefix(file)? {
            "" => None,
            anchor => Some(anchor.strip_prefix('#')?.to_owned()),
        };
        let (is_sheet, has_typed_numbers) = (self.r#type == Some("sheet"), yaml.ends_with(TYPED));
        Some(Origin { file: file.to_owned(), place, is_sheet, has_typed_numbers })
    }
}
