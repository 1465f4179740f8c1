//! The texts of a bundle or a repository. They live in Arrow columns, so every node that reads them shares one copy.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::array::{StringArray, StringViewArray, StringViewBuilder};
use arrow::{buffer::Buffer, datatypes::DataType};
use rayon::prelude::*;

use super::frame::count_bare_and_framed;
use super::frontmatter;
use super::search::{Index, Passages};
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

/// One file of a bundle or a repository.
#[derive(Debug, Clone, Copy)]
pub struct Document<'a> {
    /// Its path from the root; in a bundle, without `.md`.
    pub id: &'a str,
    /// The frontmatter's `type`.
    pub r#type: Option<&'a str>,
    /// The frontmatter's `title`.
    pub title: Option<&'a str>,
    /// The frontmatter's `description`.
    pub description: Option<&'a str>,
    /// The whole file.
    pub text: &'a str,
    /// Only a bundle's files are counted as they are read.
    framed_tokens: Option<Tokens>,
}

impl<'a> Document<'a> {
    /// Its path from the root.
    pub fn path(&self) -> String {
        [self.id, if self.is_in_bundle() { ".md" } else { "" }].concat()
    }

    /// What to cite it as: its place in the document that it was taken from, or else its path.
    pub fn source(&self) -> String {
        self.origin().map_or_else(|| self.path(), |origin| origin.to_string())
    }

    /// Its tokens in a prompt, with the frame that marks it as data.
    pub fn framed_tokens(&self) -> Tokens {
        self.framed_tokens.unwrap_or_else(|| count_bare_and_framed(self.id, self.text).1)
    }

    /// Its title. A repository's file has none, and its path stands in for one.
    pub(super) fn heading(&self) -> Option<&'a str> {
        if self.is_in_bundle() { self.title } else { Some(self.id) }
    }

    pub(super) fn is_in_bundle(&self) -> bool {
        self.framed_tokens.is_some()
    }

    /// The YAML between the two `---` lines, which may be invalid.
    pub fn frontmatter(&self) -> Option<&'a str> {
        frontmatter::split(self.text).0.ok().filter(|_| self.is_in_bundle())
    }

    /// The text after the frontmatter.
    pub fn body(&self) -> &'a str {
        if self.is_in_bundle() { frontmatter::split(self.text).1 } else { self.text }
    }
}

/// Documents of one kind, in the order of their ids. Cloning copies no text.
#[derive(Debug, Clone)]
pub struct Documents {
    ids: StringArray,
    texts: StringViewArray,
    /// In a bundle: `type`, `title` and `description`, and `framed_tokens`.
    labels: Option<([StringArray; 3], Int64Array)>,
    index: Arc<OnceLock<Index>>,
    passages: Arc<OnceLock<Passages>>,
    finds_compounds: bool,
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
        let counts = array(&batch, "framed_tokens")?.as_primitive_opt().ok_or_else(unfit)?;
        let labels = [label("type")?, label("title")?, label("description")?];
        Ok(Self {
            ids: label("id")?,
            texts: array(&batch, "text")?.as_string_view_opt().cloned().ok_or_else(unfit)?,
            labels: Some((labels, counts.clone())),
            index: Arc::default(),
            passages: Arc::default(),
            finds_compounds: true,
        })
    }

    /// A view of plain files, whose paths are in order.
    pub(super) fn of_files(paths: StringArray, texts: &StringArray) -> Self {
        let (index, passages) = Default::default();
        Self {
            ids: paths,
            texts: texts.into(),
            labels: None,
            index,
            passages,
            finds_compounds: true,
        }
    }

    pub(super) fn is_bundle(&self) -> bool {
        self.labels.is_some()
    }

    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(self))
    }

    pub(super) fn passages(&self) -> &Passages {
        self.passages.get_or_init(|| Passages::new(self))
    }

    pub(super) fn finds_compounds(&self) -> bool {
        self.finds_compounds
    }

    pub(super) fn by_whole_words(self) -> Self {
        Self { finds_compounds: false, ..self }
    }

    pub(super) fn id(&self, position: usize) -> &str {
        self.ids.value(position)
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
        let [r#type, title, description] = std::array::from_fn(|label| {
            let column = &self.labels.as_ref()?.0[label];
            column.is_valid(position).then(|| column.value(position))
        });
        let framed_tokens = self.labels.as_ref().map(|it| Tokens(it.1.value(position) as u64));
        let (id, text) = (self.id(position), self.texts.value(position));
        Document { id, r#type, title, description, text, framed_tokens }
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
            (low, high) = if self.id(middle) < id { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}
