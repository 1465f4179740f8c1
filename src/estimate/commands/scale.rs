//! `svep scale`.

use std::path::PathBuf;

use arrow::array::RecordBatch;
use rust_decimal::prelude::ToPrimitive;

use crate::cli::{Exit, Format, output};
use crate::estimate::rules::{Anchor, Finished, scale_from};
use crate::estimate::tickets::{cells, request};
use crate::graph::{Condition, Place, Placed};
use crate::table::read::{self, Columns, ItemKind, Number};
use crate::table::{Row, column, column_names};
use crate::{Error, Result};

/// Headers that hold a ticket's points, in lower case and with only their letters.
const POINTS_HEADERS: [&str; 7] = [
    "points",
    "storypoints",
    "storypoint",
    "customfieldstorypoints",
    "customfieldstorypointestimate",
    "storypointestimate",
    "estimate",
];

/// Build a scale from a team's finished tickets and their points.
///
/// Use it with `svep run estimate --set scale=@FILE`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep scale --tickets finished.csv --out team.toml
  svep scale --tickets jira.csv --points Effort --anchors 9")]
pub struct Args {
    /// The finished tickets.
    #[arg(long, value_name = "FILE")]
    tickets: PathBuf,
    /// The column that holds the points, if it has no usual name.
    #[arg(long, visible_alias = "truth", value_name = "COLUMN")]
    points: Option<String>,
    /// Only the tickets for which this holds, such as 'split_mark == "train"'.
    #[arg(long, value_name = "CONDITION")]
    r#where: Option<String>,
    /// The most anchors to pick.
    #[arg(long, default_value_t = 17, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(2..))]
    anchors: u16,
    /// Which header holds a ticket's id, title or text.
    #[arg(long, value_name = "ROLE=HEADER")]
    column: Vec<String>,
    /// Write the scale file here and list its anchors. Without it, the file goes to stdout.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let columns = Columns::parse(&self.column)?;
        let unknown = columns.roles().filter(|role| !read::ITEM_ROLES.contains(role));
        Error::all(
            unknown.map(|role| Error::unknown("role", role, read::ITEM_ROLES).at("--column")),
        )?;
        let tickets = read::items(&self.tickets, ItemKind::Tickets, &columns)?;
        tickets.notices.iter().for_each(output::notice);
        let history = self.history(tickets.batch, &columns);
        let scale = history.and_then(|history| scale_from(&history, self.anchors.into()));
        let scale = scale.map_err(|error| error.at(self.tickets.display()))?;
        if let Some(path) = &self.out {
            fs_err::write(path, scale.to_toml())?;
            output::notice(format!(
                "use it with: svep run estimate --set scale=@{}",
                path.display()
            ));
        }
        match (&self.out, format) {
            (None, Format::Table) => output::print_raw(scale.to_toml().as_bytes())?,
            _ => format.print(&Anchor::to_batch(scale.anchors()))?,
        }
        Ok(Exit::Success)
    }

    fn history(&self, mut tickets: RecordBatch, columns: &Columns) -> Result<Vec<Finished>> {
        if let Some(condition) = &self.r#where {
            tickets = rows_where(&tickets, condition)?;
        }
        let (ids, titles, texts) =
            (column(&tickets, "item_id")?, cells(&tickets, "title")?, cells(&tickets, "text")?);
        let written = cells(&tickets, &self.points_column(&tickets)?)?;
        let points = read::numbers(written.iter().map(String::as_str), columns.decimal())
            .map_err(|undecided| undecided.error(&written[undecided.index]))?;
        let rows = itertools::izip!(ids, titles, texts, points);
        let finished = rows.filter_map(|(id, title, text, points)| {
            let Number::Value(points) = points else { return None };
            let task = request([&title, &text]).replacen("\n\n", ": ", 1);
            Some(Finished { id, task, points: points.to_f64()? })
        });
        let history: Vec<_> = finished.filter(Finished::can_anchor).collect();
        if let (all, left @ 1..) = (written.len(), written.len() - history.len()) {
            output::notice(format!(
                "{left} of {all} tickets are left out: they have no points above 0"
            ));
        }
        Ok(history)
    }

    fn points_column(&self, tickets: &RecordBatch) -> Result<String> {
        let names = column_names(tickets.schema_ref());
        let is_usual = |name: &&str| {
            POINTS_HEADERS
                .contains(&&*name.to_lowercase().replace(|c: char| !c.is_alphabetic(), ""))
        };
        match (&self.points, &names.iter().copied().filter(is_usual).collect::<Vec<_>>()[..]) {
            (Some(name), _) => Ok(name.clone()),
            (None, [name]) => Ok((*name).to_owned()),
            (None, usual) => {
                let candidates = if usual.is_empty() { &names } else { usual };
                Err(Error::new("it is not clear which column holds the points")
                    .hint(format!("name it with `--points`: {}", candidates.join(", "))))
            }
        }
    }
}

fn rows_where(tickets: &RecordBatch, condition: &str) -> Result<RecordBatch> {
    let expression = Placed { value: condition.to_owned(), place: Place::named("--where") };
    let no_params = |_: &str| Err(Error::new("a scale has no parameters"));
    let holds = Condition::compile(&expression, &[tickets.schema()], no_params)?
        .test(&tickets.clone().into(), None)?;
    if !holds.contains(&true) {
        return Err(Error::new("this holds for none of the tickets").at("--where"));
    }
    Ok(arrow::compute::filter_record_batch(tickets, &holds.into())?)
}
