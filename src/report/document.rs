//! The parts of a report, in no format. All text in them is plain.

use std::fmt::Display;

use crate::score::Unit;

/// How much a report says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// What fits on a screen or two.
    Brief,
    /// What fits in a file that opens at once, and that this many runs share.
    Full { runs: usize },
}

pub enum Part {
    /// Opens a run, or the overview of several.
    Title {
        title: String,
        facts: String,
        address: String,
    },
    Heading(String),
    /// Small print: how to read something, or what was left out.
    Note(String),
    /// Something that the reader must not miss.
    Callout {
        tone: Tone,
        lead: String,
        text: String,
    },
    /// Running text, after a few words that say what it is.
    Paragraph {
        lead: String,
        text: String,
    },
    /// Someone else's words, and where they stand.
    Quote {
        text: String,
        source: String,
    },
    /// One of several like things, which is kept together on paper.
    Entry {
        title: String,
        /// What it comes to.
        figure: String,
        parts: Vec<Part>,
    },
    Tiles(Vec<Tile>),
    Table(PageTable),
    Scatter(Scatter),
    Histograms(Vec<Histogram>),
    Items(Vec<Item>),
    /// A run's items, packed for the page's script, and a few for a reader who has none.
    Browser {
        run: String,
        data: String,
        preview: Option<PageTable>,
    },
}

#[derive(Clone, Copy)]
pub enum Tone {
    Finding,
    Caution,
}

/// A headline figure.
pub struct Tile {
    pub label: String,
    pub value: String,
    pub detail: String,
    pub link: Option<String>,
}

/// A table. A column is aligned as its first cell that is not blank.
#[derive(Default)]
pub struct PageTable {
    pub caption: Option<String>,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Datum>>,
}

impl PageTable {
    pub fn new(
        header: impl IntoIterator<Item = impl Display>,
        rows: impl IntoIterator<Item = Vec<Datum>>,
    ) -> Self {
        let header = header.into_iter().map(|name| name.to_string()).collect();
        Self { caption: None, header, rows: rows.into_iter().collect() }
    }

    /// Drops the columns in which no row has anything to show.
    #[must_use]
    pub fn without_blank_columns(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_blank()) {
                self.header.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows
            .iter()
            .map(|row| &row[column])
            .find(|cell| !cell.is_blank())
            .is_some_and(|cell| cell.is_number)
    }

    /// The columns that formats without pictures show.
    pub fn text_columns(&self) -> Vec<usize> {
        let has_text = |column: &usize| self.rows.iter().any(|row| !row[*column].text.is_empty());
        (0..self.header.len()).filter(has_text).collect()
    }
}

#[derive(Clone, Default)]
pub struct Datum {
    pub text: String,
    /// A second, smaller line, which the terminal leaves out.
    pub detail: Option<String>,
    pub is_number: bool,
    pub is_marked: bool,
    pub graphic: Option<Graphic>,
    /// The address of what is behind it.
    pub link: Option<String>,
}

impl Datum {
    pub fn text(text: impl Display) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn number(text: impl Display) -> Self {
        Self { is_number: true, ..Self::text(text) }
    }

    pub fn graphic(graphic: Option<Graphic>) -> Self {
        Self { graphic, ..Self::default() }
    }

    #[must_use]
    pub fn detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    #[must_use]
    pub fn marked(self, is_marked: bool) -> Self {
        Self { is_marked, ..self }
    }

    #[must_use]
    pub fn link(self, link: Option<String>) -> Self {
        Self { link, ..self }
    }

    fn is_blank(&self) -> bool {
        self.text.is_empty() && self.graphic.is_none()
    }
}

#[derive(Clone, Copy)]
pub enum Graphic {
    /// A bar of this share of the cell's width.
    Bar(f64),
    /// A background of this strength, from 0 to 1.
    Shade(f64),
    /// A difference with its interval, around zero and within a margin if there is one.
    /// The cell's edges are `reach` from zero, which is the same for all the variants.
    Interval { low: f64, point: f64, high: f64, margin: Option<f64>, reach: f64 },
}

/// Labelled points with the interval of their height.
pub struct Scatter {
    pub x: Axis,
    pub y: Axis,
    pub points: Vec<Point>,
    /// A named height to compare them with.
    pub yardstick: Option<(String, f64)>,
}

pub struct Axis {
    pub label: String,
    pub unit: Unit,
}

pub struct Point {
    pub label: String,
    pub x: f64,
    pub y: f64,
    pub interval: Option<(f64, f64)>,
    pub link: Option<String>,
}

/// A simulated distribution, with amounts marked on it.
pub struct Histogram {
    pub title: String,
    pub subtitle: String,
    /// Each bar's two edges and its height.
    pub bars: Vec<[f64; 3]>,
    pub claim: Option<f64>,
    pub limit: Option<f64>,
    pub caption: String,
    /// What drives the spread, each with its share.
    pub drivers: Vec<(String, f64)>,
}

/// An item with its results.
pub struct Item {
    pub id: String,
    pub title: String,
    /// Why it is worth a look, if it is.
    pub flag: Option<String>,
    pub results: PageTable,
}
