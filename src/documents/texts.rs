//! A bundle's texts. They live in Arrow columns, so every node that reads them shares one copy.

use std::{ops::Range, sync::Arc};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::array::{StringArray, StringViewArray, StringViewBuilder};
use arrow::{buffer::Buffer, datatypes::DataType};
use rayon::prelude::*;

use super::frontmatter;
use crate::table::{Column, array, row, words};
use crate::{Error, Result, Tokens};

words! {
    /// What a Markdown file is to svep.
    pub enum Kind {
        /// A concept that agents may see.
        Concept,
        /// A concept of `type: verdict`.
        Verdict,
        /// An `index.md`.
        Index,
        /// A `log.md`.
        Log,
    }
}

/// A text that a column takes over without a copy.
#[derive(Debug, Clone, PartialEq)]
pub struct SharedText(Buffer);

impl SharedText {
    /// A view in an Arrow column has a length of 31 bits.
    pub(super) const MOST_BYTES: usize = i32::MAX as usize;
}

impl From<String> for SharedText {
    fn from(text: String) -> Self {
        Self(text.into_bytes().into())
    }
}

impl Column for SharedText {
    fn data_type() -> DataType {
        DataType::Utf8View
    }

    fn to_array<'a>(values: impl Iterator<Item = Option<&'a Self>> + Clone) -> ArrayRef {
        let mut builder = StringViewBuilder::with_capacity(values.size_hint().0);
        for value in values {
            let Some(Self(text)) = value else {
                builder.append_null();
                continue;
            };
            let block = builder.append_block(text.clone());
            builder.try_append_view(block, 0, text.len() as u32).expect("it came from a string");
        }
        Arc::new(builder.finish())
    }

    fn read(array: &dyn Array, row: usize) -> Option<Self> {
        array.is_valid(row).then(|| array.as_string_view().value(row).to_owned().into())
    }
}

row! {
    /// A Markdown file with its text. Rows are in the order of bundle, kind and id.
    pub struct DocumentRow {
        /// The file's path from the bundle's root, without `.md`.
        pub id: String,
        /// The frontmatter's `type`.
        pub r#type: Option<String>,
        /// The frontmatter's `title`.
        pub title: Option<String>,
        /// The frontmatter's `description`.
        pub description: Option<String>,
        /// The whole file.
        pub text: SharedText,
        /// The tokens of the whole file.
        pub tokens: Tokens,
        /// Its tokens in a prompt, with the frame that marks it as data.
        pub framed_tokens: Tokens,
    }
}

/// One Markdown file of a bundle.
#[derive(Debug, Clone, Copy)]
pub struct Document<'a> {
    /// Its path from the bundle's root, without `.md`.
    pub id: &'a str,
    /// The frontmatter's `type`.
    pub r#type: Option<&'a str>,
    /// The frontmatter's `title`.
    pub title: Option<&'a str>,
    /// The frontmatter's `description`.
    pub description: Option<&'a str>,
    /// The whole file.
    pub text: &'a str,
    /// The tokens of the whole file.
    pub tokens: Tokens,
    /// Its tokens in a prompt, with the frame that marks it as data.
    pub framed_tokens: Tokens,
}

impl<'a> Document<'a> {
    /// Its path from the bundle's root.
    pub fn path(&self) -> String {
        [self.id, ".md"].concat()
    }

    /// The YAML between the two `---` lines, which may be invalid.
    pub fn frontmatter(&self) -> Option<&'a str> {
        frontmatter::split(self.text).0.ok()
    }

    /// The text after the frontmatter.
    pub fn body(&self) -> &'a str {
        frontmatter::split(self.text).1
    }
}

/// Documents of one kind, in the order of their ids. Cloning copies no text.
#[derive(Debug, Clone)]
pub struct Documents {
    /// `id`, `type`, `title` and `description`.
    labels: [StringArray; 4],
    texts: StringViewArray,
    /// `tokens` and `framed_tokens`.
    counts: [Int64Array; 2],
}

impl Documents {
    /// A view of some rows of a table of [`DocumentRow`].
    pub(super) fn view(batch: &RecordBatch, rows: Range<usize>) -> Result<Self> {
        let unfit = || Error::new("these are not the documents of the mounted bundles");
        if rows.end > batch.num_rows() {
            return Err(unfit());
        }
        let batch = batch.slice(rows.start, rows.len());
        let label = |name| array(&batch, name)?.as_string_opt().cloned().ok_or_else(unfit);
        let count = |name| array(&batch, name)?.as_primitive_opt().cloned().ok_or_else(unfit);
        Ok(Self {
            labels: [label("id")?, label("type")?, label("title")?, label("description")?],
            texts: array(&batch, "text")?.as_string_view_opt().cloned().ok_or_else(unfit)?,
            counts: [count("tokens")?, count("framed_tokens")?],
        })
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The document at a position below [`Self::len`].
    pub fn at(&self, position: usize) -> Document<'_> {
        let [id, r#type, title, description] = (self.labels.each_ref())
            .map(|column| column.is_valid(position).then(|| column.value(position)));
        let [tokens, framed_tokens] =
            self.counts.each_ref().map(|column| Tokens(column.value(position) as u64));
        let (id, text) = (id.unwrap_or_default(), self.texts.value(position));
        Document { id, r#type, title, description, text, tokens, framed_tokens }
    }

    /// The document with this id.
    pub fn get(&self, id: &str) -> Option<Document<'_>> {
        let position = self.first_from(id);
        (position < self.len()).then(|| self.at(position)).filter(|document| document.id == id)
    }

    /// Each in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Document<'_>> + Clone {
        (0..self.len()).map(|position| self.at(position))
    }

    /// Each in parallel.
    pub fn par_iter(&self) -> impl IndexedParallelIterator<Item = Document<'_>> {
        (0..self.len()).into_par_iter().map(|position| self.at(position))
    }

    /// The positions of the documents in `folder` and below it. The root is the empty path.
    pub fn under(&self, folder: &str) -> Range<usize> {
        if folder.is_empty() {
            return 0..self.len();
        }
        // `0` is the character after `/`.
        self.first_from(&format!("{folder}/"))..self.first_from(&format!("{folder}0"))
    }

    /// The first position whose id is not less than `id`.
    fn first_from(&self, id: &str) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.labels[0].value(middle) < id { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}
