//! A mandate as a table with a row per approach: one that a user brings, or one that a run passes on.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Approach, Mandate, claim, figures, names};
use crate::savings::costs::says_total;
use crate::savings::{AffectedLine, NewCost};
use crate::table::read::{Columns, Number, Role, Sheet};
use crate::table::row;
use crate::{Error, Result};

/// The columns that hold one number a row.
const FIGURES: [&str; 4] = ["claimed_saving", "quantity_after", "unit_price_after", "new_costs"];

/// The columns of a mandate that is a table.
pub const MANDATE_ROLES: [Role; 18] = [
    Role { name: "id", headers: &["id", "approach_id", "candidate_id"] },
    Role { name: "label", headers: &["label", "measure", "approach", "title", "Tiltak"] },
    // `--column description=` belongs to the price schedule.
    Role { name: "details", headers: &["description", "details", "notes"] },
    Role { name: "codes", headers: &["codes", "code", "Postnr"] },
    Role { name: "lines", headers: &["lines"] },
    Role { name: "quantity_after", headers: &["quantity_after", "new_quantity"] },
    Role { name: "unit_price_after", headers: &["unit_price_after", "new_unit_price"] },
    Role { name: "new_costs", headers: &["new_costs", "new_cost"] },
    Role { name: "claimed_saving", headers: &["claimed_saving", "claim", "saving", "Besparelse"] },
    Role { name: "assumptions", headers: &["assumptions", "bands"] },
    Role { name: "method", headers: &["method"] },
    Role { name: "requirement", headers: &["requirement"] },
    Role { name: "passage", headers: &["passage"] },
    Role { name: "bundle_id", headers: &["bundle_id", "bundle"] },
    Role { name: "answer_key", headers: &["answer_key"] },
    Role { name: "objective", headers: &["objective"] },
    Role { name: "currency", headers: &["currency"] },
    Role { name: "project_id", headers: &["project_id"] },
];

row! {
    /// An approach of a mandate. A table of these can be given as a mandate again.
    pub struct ApproachRow {
        /// The approach's id.
        pub approach_id: String,
        /// The measure, in a few words.
        pub label: String,
        /// More about it.
        pub description: Option<String>,
        /// The codes of the affected lines, as a JSON list.
        pub codes: Option<String>,
        /// Affected lines with the approach's own figures, as the mandate writes them.
        pub lines: Option<String>,
        /// What the measure costs that no line has, as the mandate writes it.
        pub new_costs: Option<String>,
        /// The saving that it claims.
        pub claimed_saving: Option<f64>,
        /// The price bands, as the mandate writes them.
        pub assumptions: Option<String>,
        /// Its method.
        pub method: Option<String>,
        /// The document that binds it.
        pub requirement: Option<String>,
        /// The words in that document that do.
        pub passage: Option<String>,
        /// The bundle that it is for.
        pub bundle_id: Option<String>,
    }
}

impl From<&Approach> for ApproachRow {
    fn from(approach: &Approach) -> Self {
        fn json(is_empty: bool, value: &impl Serialize) -> Option<String> {
            (!is_empty).then(|| serde_json::to_string(value).expect("its keys are text"))
        }
        let Approach { codes, lines, new_costs, assumptions, .. } = approach;
        Self {
            approach_id: approach.id.clone(),
            label: approach.label.clone(),
            description: approach.description.clone(),
            codes: json(codes.is_empty(), codes),
            lines: json(lines.is_empty(), lines),
            new_costs: json(new_costs.is_empty(), new_costs),
            claimed_saving: approach.claimed_saving,
            assumptions: json(assumptions.is_empty(), assumptions),
            method: approach.method.clone(),
            requirement: approach.requirement.clone(),
            passage: approach.passage.clone(),
            bundle_id: approach.bundle_id.clone(),
        }
    }
}

impl TryFrom<ApproachRow> for Approach {
    type Error = Error;

    fn try_from(row: ApproachRow) -> Result<Self> {
        Ok(Self {
            id: row.approach_id,
            label: row.label,
            description: row.description,
            codes: codes(row.codes.as_deref())?,
            lines: json(row.lines.as_deref())?,
            new_costs: json(row.new_costs.as_deref())?,
            claimed_saving: row.claimed_saving,
            assumptions: json(row.assumptions.as_deref())?,
            method: row.method,
            requirement: row.requirement,
            passage: row.passage,
            bundle_id: row.bundle_id,
            answer_key: None,
        })
    }
}

pub(super) fn read(path: &Path, columns: &Columns) -> Result<(Mandate, Vec<String>)> {
    let sheet = Sheet::read(path, &MANDATE_ROLES, &[&["label", "codes"]], columns)?;
    let numbers = FIGURES.iter().filter_map(|&role| Some((role, sheet.column(role)?)));
    let numbers: Vec<_> =
        numbers.map(|(role, at)| Ok((role, sheet.numbers(at)?))).collect::<Result<_>>()?;
    let cells = |row| RowCells { sheet: &sheet, numbers: &numbers, row };
    let (totals, rows): (Vec<_>, Vec<_>) = sheet.rows().partition(|&row| cells(row).is_total());
    let approaches = Error::each(rows.iter().map(|&row| cells(row).approach()))?;
    let (objective, project_id) = (only(&sheet, "objective")?, only(&sheet, "project_id")?);
    let mandate =
        Mandate { objective, project_id, currency: only(&sheet, "currency")?, approaches };

    let used = MANDATE_ROLES.iter().filter_map(|role| sheet.column(role.name)).collect_vec();
    let headers = sheet.headers().iter().enumerate();
    let unused = headers.filter(|(column, header)| !used.contains(column) && !header.is_empty());
    let unused =
        unused.map(|(_, header)| format!("{}: the column `{header}` is not used", sheet.name()));
    let totals =
        totals.iter().map(|&row| format!("{}: a total is no approach", sheet.row_place(row)));
    let notices = sheet.notices().iter().cloned().chain(unused).chain(totals).collect();
    Ok((mandate.settled(|index| sheet.row_place(rows[index]))?, notices))
}

/// One row's cells, by role.
struct RowCells<'a> {
    sheet: &'a Sheet,
    /// Those of the [`FIGURES`] that the sheet has. A column is read whole, as its rows share a notation.
    numbers: &'a [(&'a str, Vec<Number>)],
    row: usize,
}

impl RowCells<'_> {
    fn text(&self, role: &str) -> Option<&str> {
        Some(self.sheet.text(self.row, self.sheet.column(role)?)).filter(|text| !text.is_empty())
    }

    fn parse<T>(&self, role: &str, parse: impl FnOnce(Option<&str>) -> Result<T>) -> Result<T> {
        let Some(column) = self.sheet.column(role) else { return parse(None) };
        parse(self.text(role)).map_err(|error| error.at(self.sheet.place(self.row, column)))
    }

    fn figure(&self, role: &str) -> Result<Option<f64>> {
        let Some((_, numbers)) = self.numbers.iter().find(|it| it.0 == role) else {
            return Ok(None);
        };
        self.parse(role, |text| {
            claim(numbers[self.row], &format!("`{}`", text.unwrap_or_default()))
        })
    }

    fn is_total(&self) -> bool {
        let names = [self.text("id"), self.text("label")];
        self.text("codes").is_none() && names.into_iter().flatten().any(says_total)
    }

    fn approach(&self) -> Result<Approach> {
        let text = |role| self.text(role).map(String::from);
        let unnamed = |amount| NewCost { description: String::new(), amount };
        let new_costs = match self.text("new_costs").is_some_and(|text| text.starts_with('[')) {
            true => self.parse("new_costs", with_figures)?,
            false => Vec::from_iter(self.figure("new_costs")?.map(unnamed)),
        };
        let quantity_after = self.figure("quantity_after")?;
        let unit_price_after = self.figure("unit_price_after")?;
        let codes = self.parse("codes", codes)?;
        let mut lines: Vec<_> = self.parse("lines", with_figures)?;
        if quantity_after.or(unit_price_after).is_some() {
            let ([code], []) = (&codes[..], &lines[..]) else {
                let message = "a quantity or a price after the measure needs exactly one code";
                let hint = r#"for several, write `lines` as JSON: [{"code": "21.1", "quantity_after": 1000}]"#;
                return Err(Error::new(message).at(self.sheet.row_place(self.row)).hint(hint));
            };
            let line = AffectedLine::named(code);
            lines.push(AffectedLine { quantity_after, unit_price_after, ..line });
        }
        let example = r#"write bands as JSON, such as {"21.1": [800, 950]}"#;
        Ok(Approach {
            id: text("id").unwrap_or_default(),
            label: text("label").unwrap_or_default(),
            description: text("details"),
            codes,
            lines,
            new_costs,
            claimed_saving: self.figure("claimed_saving")?,
            assumptions: self.parse("assumptions", with_figures).map_err(|it| it.hint(example))?,
            method: text("method"),
            requirement: text("requirement"),
            passage: text("passage"),
            bundle_id: text("bundle_id"),
            answer_key: self.parse("answer_key", json)?,
        })
    }
}

/// The one value of a column that speaks for the whole mandate.
fn only(sheet: &Sheet, role: &str) -> Result<Option<String>> {
    let Some(column) = sheet.column(role) else { return Ok(None) };
    let mut filled = sheet.rows().filter(|&row| !sheet.text(row, column).is_empty());
    let first = filled.next().map(|row| sheet.text(row, column));
    match filled.find(|&row| Some(sheet.text(row, column)) != first) {
        None => Ok(first.map(str::to_owned)),
        Some(row) => Err(Error::new(format!("a mandate has one `{role}`, and this is a second"))
            .at(sheet.place(row, column))
            .hint("give each mandate a file of its own")),
    }
}

fn json<T: DeserializeOwned + Default>(text: Option<&str>) -> Result<T> {
    Ok(text.map(serde_json::from_str).transpose()?.unwrap_or_default())
}

fn with_figures<T: DeserializeOwned + Default>(text: Option<&str>) -> Result<T> {
    Ok(figures(json::<serde_json::Value>(text)?)?)
}

/// A JSON list, a list as pandas writes it, or codes with `;`, `,`, `|` or line breaks between them.
fn codes(text: Option<&str>) -> Result<Vec<String>> {
    let text = text.unwrap_or_default();
    if let Ok(list @ serde_json::Value::Array(_)) = serde_json::from_str(text) {
        return Ok(names(list)?);
    }
    let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let codes = list.split([';', ',', '|', '\n']).map(|code| code.trim().trim_matches(['\'', '"']));
    Ok(codes.filter(|code| !code.is_empty()).map(str::to_owned).collect())
}
