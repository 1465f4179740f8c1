//! From the rows of a price schedule to cost lines.
//!
//! A schedule is written for people: between its lines stand headings and totals, and some lines
//! have no price. Every row becomes a [`CostLine`] or a [`CostNote`], and totals are recomputed.

use foldhash::HashSet;
use itertools::Itertools;

use super::CostLine;
use crate::savings::Amount;
use crate::table::read::{Number, Role, Sheet};
use crate::table::{row, words};
use crate::{Error, Result};

/// The columns of a price schedule.
#[rustfmt::skip]
pub const COST_ROLES: [Role; 6] = [
    Role { name: "code", headers: &[
        "code", "Cost Code", "Item Code", "Item No", "Item Number", "Postnr", "Postnummer", "Prosessnr",
        "Kode", "Kod", "Section Number", "Post", "Pos", "Ref", "Nr", "No", "Item",
    ] },
    Role { name: "description", headers: &[
        "description", "Item Description", "Beskrivelse", "Beskrivning", "Benämning", "Tekst", "Text", "Name",
    ] },
    Role { name: "unit", headers: &["unit", "Units", "UoM", "Unit of Measure", "Enhet", "Enh"] },
    Role { name: "quantity", headers: &[
        "quantity", "Qty", "Estimated Quantity", "Est Qty", "Mengde", "Mängd", "Mængde", "Antall", "Antal",
    ] },
    Role { name: "unit_price", headers: &[
        "unit_price", "Unit Cost", "Unit Rate", "Enhetspris", "Enh.pris", "Enhedspris", "À-pris", "Á-pris",
        "A-pris", "Rate", "Price", "Pris",
    ] },
    Role { name: "total", headers: &[
        "total", "Line Total", "Total Price", "Total Cost", "Extension", "Extended Price", "Amount", "Sum",
        "Totalt", "Totalpris", "Beløp", "Summa", "Belopp",
    ] },
];

/// The roles that make a table a price schedule.
pub(super) const NEEDED: [&[&str]; 3] = [&["code"], &["quantity"], &["unit_price"]];

const TOTAL_WORDS: [&str; 9] =
    ["total", "totals", "subtotal", "grandtotal", "sum", "totalt", "totalsum", "delsum", "summa"];
const LUMP_SUM_WORDS: [&str; 7] = ["ls", "lumpsum", "sum", "item", "rs", "rundsum", "fastpris"];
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

/// A row's cells, by role.
struct Entry<'a> {
    source: String,
    code: &'a str,
    description: &'a str,
    unit: &'a str,
    quantity: Figure<'a>,
    unit_price: Figure<'a>,
    total: Figure<'a>,
}

/// A cell that should hold a number.
#[derive(Clone, Copy, Default)]
struct Figure<'a> {
    text: &'a str,
    value: Option<Amount>,
}

impl Schedule {
    /// Reads a sheet that was found with [`COST_ROLES`].
    pub(super) fn of(sheet: &Sheet) -> Result<Self> {
        let entries = entries(sheet)?;
        let parents: HashSet<&str> =
            entries.iter().flat_map(|entry| parents_of(entry.code)).collect();
        let mut reader = Reader::default();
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

fn entries(sheet: &Sheet) -> Result<Vec<Entry<'_>>> {
    let [code, description, unit, figures @ ..] = COST_ROLES.map(|role| sheet.column(role.name));
    let [quantity, unit_price, total] = figures.map(|column| figures_in(sheet, column));
    let rows = itertools::izip!(sheet.rows(), quantity?, unit_price?, total?);
    let entry = |(row, quantity, unit_price, total)| {
        let text = |column: Option<usize>| column.map_or("", |column| sheet.text(row, column));
        let [code, description, unit] = [code, description, unit].map(text);
        Entry { source: sheet.row_place(row), code, description, unit, quantity, unit_price, total }
    };
    Ok(rows.map(entry).collect())
}

fn figures_in(sheet: &Sheet, column: Option<usize>) -> Result<Vec<Figure<'_>>> {
    let Some(column) = column else { return Ok(vec![Figure::default(); sheet.rows().len()]) };
    let figure = |(row, number)| {
        let value = match number {
            Number::Value(value) => {
                Some(Amount::written(value).map_err(|error| error.at(sheet.place(row, column)))?)
            }
            Number::Blank | Number::Text => None,
        };
        Ok(Figure { text: sheet.text(row, column), value })
    };
    sheet.numbers(column)?.into_iter().enumerate().map(figure).collect()
}

/// `21.1.4` is in the sections `21` and `21.1`.
fn parents_of(code: &str) -> impl Iterator<Item = &str> {
    let code = code.trim_end_matches('.');
    code.match_indices(['.', '-', ' ']).map(|(end, _)| &code[..end])
}

fn is_among(words: &[&str], text: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    words.iter().any(|word| letters().eq(word.chars()))
}

fn opens_a_total(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && (is_among(&TOTAL_WORDS, text)
            || text.split_whitespace().take(1).any(|word| is_among(&TOTAL_WORDS, word)))
}

impl Entry<'_> {
    /// `has_children` says that other codes start with this one.
    fn is_line(&self, has_children: bool) -> bool {
        let (quantity, price) = (self.quantity.value.is_some(), self.unit_price.value.is_some());
        match self.code {
            "" => quantity && price && !opens_a_total(self.description),
            code if opens_a_total(code) => false,
            _ if quantity || price => true,
            _ if has_children || is_among(&TOTAL_WORDS, self.description) => false,
            // A heading that spans the row has its words in the first cell.
            code => {
                !(self.description.is_empty() && self.total.text.is_empty() && code.contains(' '))
            }
        }
    }

    /// The price of the whole line, if it is priced that way.
    fn lump_sum(&self) -> Option<Amount> {
        let declared =
            || [self.unit, self.quantity.text].iter().any(|text| is_among(&LUMP_SUM_WORDS, text));
        let total_alone = self.total.value.filter(|_| self.unit_price.text.is_empty());
        match (self.quantity.value, self.unit_price.value) {
            (None, Some(price)) => (declared() || self.total.value == Some(price)).then_some(price),
            (None, None) if declared() => self.total.value,
            (None, None) if self.quantity.text.is_empty() => total_alone,
            (Some(quantity), None) if quantity == Amount::ONE => total_alone,
            _ => None,
        }
    }

    fn name(&self) -> String {
        [self.code, self.description].iter().filter(|text| !text.is_empty()).join(" ")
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
            (None, _) => self.note(entry, NoteKind::Unpriced, &lack(entry), None),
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
        let is_heading = !entry.code.is_empty()
            && !opens_a_total(entry.code)
            && !opens_a_total(entry.description);
        // Without a column of totals, a total stands under the unit prices.
        match entry.total.value.or(entry.unit_price.value) {
            Some(stated) if !is_heading => self.check_total(entry, stated),
            _ => self.note(entry, NoteKind::Heading, "is a heading or a remark", None),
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
        self.notes.push(CostNote {
            bundle_id: None,
            source: entry.source.clone(),
            kind,
            note,
            stated,
            recomputed,
        });
    }
}

fn lack(entry: &Entry) -> String {
    let (name, figure) = match entry.unit_price.value {
        None => ("unit price", entry.unit_price),
        Some(_) => ("quantity", entry.quantity),
    };
    match figure.text {
        "" => format!("is unpriced: it has no {name}"),
        text => format!("is unpriced: its {name} is `{text:.40}`"),
    }
}

/// The first few notes of each kind that calls for a look, and a count of the rest.
fn notices(notes: &[CostNote]) -> Vec<String> {
    const SHOWN: usize = 3;
    let mut notices = Vec::new();
    for kind in
        [NoteKind::TotalDiffers, NoteKind::Unpriced, NoteKind::NoCode, NoteKind::RepeatedCode]
    {
        let mut notes = notes.iter().filter(|note| note.kind == kind);
        notices.extend(
            notes.by_ref().take(SHOWN).map(|note| format!("{}: {}", note.source, note.note)),
        );
        if let more @ 1.. = notes.count() {
            notices.push(format!("the table `cost_notes` has {more} more of the kind `{kind}`"));
        }
    }
    notices
}
