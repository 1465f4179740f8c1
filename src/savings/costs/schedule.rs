//! From the rows of a price schedule to cost lines.
//!
//! A schedule is written for people: between its lines stand headings and totals, and some lines
//! have no price. Every row becomes a [`CostLine`] or a [`CostNote`], and totals are recomputed.

use foldhash::HashSet;

use super::CostLine;
use super::entry::{Entry, entries, parents_of};
use crate::savings::Amount;
use crate::table::read::Sheet;
use crate::table::{row, words};
use crate::{Error, Result};

/// Schedules round their totals to whole units.
const ROUNDING: Amount = Amount::percent(50);

words! {
    /// What a note on a price schedule is about.
    pub enum NoteKind {
        /// A row that only names a section.
        Heading,
        /// A row that adds up lines, and agrees with them.
        Total,
        /// A stated total that is not what the lines come to.
        TotalDiffers,
        /// A line that was read as one unit at its whole price.
        LumpSum,
        /// A line without a quantity or a price, on which nothing can be claimed.
        Unpriced,
        /// A priced line that no candidate can name.
        NoCode,
        /// A line whose code an earlier line has too.
        RepeatedCode,
    }
}

row! {
    /// A row of a price schedule that is no cost line, or that deserves a look.
    pub struct CostNote {
        /// The bundle whose schedule this is; null in a run without bundles.
        pub bundle_id: Option<String>,
        /// The file and row.
        pub source: String,
        /// `heading`, `total`, `total_differs`, `lump_sum`, `unpriced`, `no_code` or `repeated_code`.
        pub kind: NoteKind,
        /// What was found.
        pub note: String,
        /// The total that the row states.
        pub stated: Option<Amount>,
        /// The total that the lines come to.
        pub recomputed: Option<Amount>,
    }
}

/// A price schedule, read.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schedule {
    /// The project that it says it is for, as a JSON baseline can.
    pub project_id: Option<String>,
    /// Its cost lines.
    pub lines: Vec<CostLine>,
    /// Its other rows, and what is odd about its lines.
    pub notes: Vec<CostNote>,
    /// What the user should be told.
    pub notices: Vec<String>,
}

impl Schedule {
    /// Reads a sheet that was found with [`COST_ROLES`](super::COST_ROLES).
    pub(super) fn of(sheet: &Sheet) -> Result<Self> {
        let entries = entries(sheet)?;
        let parents: HashSet<&str> =
            entries.iter().flat_map(|entry| parents_of(entry.code)).collect();
        let mut reader = Reader { lines: Vec::with_capacity(entries.len()), ..Reader::default() };
        for entry in &entries {
            if entry.is_line(parents.contains(entry.code.trim_end_matches('.'))) {
                reader.add_line(entry)?;
            } else {
                reader.add_other(entry);
            }
        }
        let Reader { lines, notes, .. } = reader;
        if lines.is_empty() {
            return Err(Error::new("the price schedule has no cost lines").at(sheet.name()));
        }
        let notices = sheet.notices().iter().cloned().chain(notices(&notes)).collect();
        Ok(Self { project_id: None, lines, notes, notices })
    }
}

#[derive(Default)]
struct Reader<'a> {
    lines: Vec<CostLine>,
    notes: Vec<CostNote>,
    codes: HashSet<&'a str>,
    /// The cost of the lines so far.
    running: Amount,
    /// What that was at each heading and total so far: the places where a section can have begun.
    marks: HashSet<Amount>,
    last_mark: Amount,
}

impl<'a> Reader<'a> {
    fn add_line(&mut self, entry: &Entry<'a>) -> Result<()> {
        let (quantity, unit_price) = match entry.lump_sum() {
            Some(price) => {
                self.note(entry, NoteKind::LumpSum, "is a lump sum", None);
                (Some(Amount::ONE), Some(price))
            }
            None => (entry.quantity.value, entry.unit_price.value),
        };
        let too_large = || Error::new("this line's cost is too large to be real").at(&entry.source);
        let total =
            quantity.zip(unit_price).map(|(q, p)| q.at(p).ok_or_else(too_large)).transpose()?;
        match (total, entry.total.value) {
            (None, _) => self.note(entry, NoteKind::Unpriced, &entry.lack(), None),
            (Some(total), Some(stated)) if (total - stated).abs() > ROUNDING => {
                self.note_difference(entry, stated, "quantity times unit price is", total);
            }
            _ => {}
        }
        if entry.code.is_empty() {
            self.note(entry, NoteKind::NoCode, "has no code, so no candidate can name it", total);
        } else if !self.codes.insert(entry.code) {
            let code = entry.code;
            let text = format!("repeats a code: name its lines `{code}#1`, `{code}#2` and so on");
            self.note(entry, NoteKind::RepeatedCode, &text, total);
        }
        self.running = self.running + total.unwrap_or_default();
        let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        self.lines.push(CostLine {
            bundle_id: None,
            code: text(entry.code),
            description: text(entry.description),
            unit: text(entry.unit),
            quantity,
            unit_price,
            total,
            source: entry.source.clone(),
        });
        Ok(())
    }

    fn add_other(&mut self, entry: &Entry) {
        match entry.stated_total() {
            Some(stated) => self.check_total(entry, stated),
            None => self.note(entry, NoteKind::Heading, "is a heading or a remark", None),
        }
        self.marks.insert(self.running);
        self.last_mark = self.running;
    }

    /// A total can add up any run of sections, so it is held to the nearest such sum.
    fn check_total(&mut self, entry: &Entry, stated: Amount) {
        let start = self.running - stated;
        let known = self.marks.get(&start).copied();
        let starts =
            [Amount::ZERO, self.last_mark].into_iter().filter(|&mark| mark != self.running);
        let nearest = known.or(starts.min_by_key(|&mark| (mark - start).abs())).unwrap_or_default();
        let recomputed = self.running - nearest;
        if (recomputed - stated).abs() > ROUNDING {
            self.note_difference(entry, stated, "the lines above add up to", recomputed);
        } else {
            self.note(entry, NoteKind::Total, "agrees with the lines above", Some(recomputed));
        }
    }

    fn note_difference(&mut self, entry: &Entry, stated: Amount, how: &str, recomputed: Amount) {
        let difference = (recomputed - stated).abs();
        let text = format!("states {stated}, but {how} {recomputed}: a difference of {difference}");
        self.note(entry, NoteKind::TotalDiffers, &text, Some(recomputed));
    }

    fn note(&mut self, entry: &Entry, kind: NoteKind, text: &str, recomputed: Option<Amount>) {
        let note = match entry.name().as_str() {
            "" => format!("the row {text}"),
            name => format!("`{name:.60}` {text}"),
        };
        let stated =
            entry.total.value.or(entry.unit_price.value.filter(|_| entry.quantity.value.is_none()));
        let source = entry.source.clone();
        self.notes.push(CostNote { bundle_id: None, source, kind, note, stated, recomputed });
    }
}

/// The first few notes of each kind that calls for a look, and a count of the rest.
fn notices(notes: &[CostNote]) -> Vec<String> {
    use NoteKind::{NoCode, RepeatedCode, TotalDiffers, Unpriced};
    const SHOWN: usize = 3;
    let mut notices = Vec::new();
    for kind in [TotalDiffers, Unpriced, NoCode, RepeatedCode] {
        let mut notes = notes.iter().filter(|note| note.kind == kind);
        notices.extend(notes.by_ref().take(SHOWN).map(|it| format!("{}: {}", it.source, it.note)));
        if let more @ 1.. = notes.count() {
            notices.push(format!("the table `cost_notes` has {more} more of the kind `{kind}`"));
        }
    }
    notices
}
