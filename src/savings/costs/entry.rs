//! The rows of a price schedule, and telling its lines from its headings and totals.

use itertools::Itertools;

use crate::Result;
use crate::savings::{Amount, letters};
use crate::table::read::{Number, Role, Sheet};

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
pub const NEEDED: [&[&str]; 3] = [&["code"], &["quantity"], &["unit_price"]];

const TOTAL_WORDS: [&str; 9] =
    ["total", "totals", "subtotal", "grandtotal", "sum", "totalt", "totalsum", "delsum", "summa"];
const LUMP_SUM_WORDS: [&str; 7] = ["ls", "lumpsum", "sum", "item", "rs", "rundsum", "fastpris"];

/// A row's cells, by role.
pub struct Entry<'a> {
    pub source: String,
    pub code: &'a str,
    pub description: &'a str,
    pub unit: &'a str,
    pub quantity: Figure<'a>,
    pub unit_price: Figure<'a>,
    pub total: Figure<'a>,
}

/// A cell that should hold a number.
#[derive(Clone, Copy, Default)]
pub struct Figure<'a> {
    pub text: &'a str,
    pub value: Option<Amount>,
}

pub fn entries(sheet: &Sheet) -> Result<Vec<Entry<'_>>> {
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
pub fn parents_of(code: &str) -> impl Iterator<Item = &str> {
    let code = code.trim_end_matches('.');
    code.match_indices(['.', ',', '-', ' ']).map(|(end, _)| &code[..end])
}

fn is_among(words: &[&str], text: &str) -> bool {
    words.iter().any(|word| letters(text).eq(word.chars()))
}

/// Whether a cell says `Total`, `Sum` or the like, and no more.
pub fn says_total(text: &str) -> bool {
    is_among(&TOTAL_WORDS, text)
}

fn opens_a_total(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && (says_total(text) || text.split_whitespace().next().is_some_and(says_total))
}

impl Entry<'_> {
    /// `has_children` says that other codes start with this one.
    pub fn is_line(&self, has_children: bool) -> bool {
        let (quantity, price) = (self.quantity.value.is_some(), self.unit_price.value.is_some());
        match self.code {
            "" => quantity && price && !opens_a_total(self.description),
            code if opens_a_total(code) => false,
            _ if quantity || price => true,
            _ if has_children || says_total(self.description) => false,
            // A heading that spans the row has its words in the first cell.
            code if self.description.is_empty() && self.total.value.is_none() => {
                let is_priced_in_words =
                    !self.unit_price.text.is_empty() && code.contains(char::is_alphanumeric);
                is_priced_in_words
                    || code.contains(|c: char| c.is_ascii_digit()) && !code.contains(' ')
            }
            _ => true,
        }
    }

    /// For a row that is no line: the total that it states, unless it only heads a section.
    pub fn stated_total(&self) -> Option<Amount> {
        let sums_up =
            self.code.is_empty() || [self.code, self.description].into_iter().any(opens_a_total);
        // Without a column of totals, a total stands under the unit prices.
        self.total.value.or(self.unit_price.value).filter(|_| sums_up)
    }

    /// For a line without a cost: what it lacks.
    pub fn lack(&self) -> String {
        let (name, figure) = match self.unit_price.value {
            None => ("unit price", self.unit_price),
            Some(_) => ("quantity", self.quantity),
        };
        match figure.text {
            "" => format!("is unpriced: it has no {name}"),
            text => format!("is unpriced: its {name} is `{text:.40}`"),
        }
    }

    /// The price of the whole line, if it is priced that way.
    pub fn lump_sum(&self) -> Option<Amount> {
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

    pub fn name(&self) -> String {
        [self.code, self.description].iter().filter(|text| !text.is_empty()).join(" ")
    }
}
