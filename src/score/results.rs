//! The pipeline's result for each cell: where two differ, and the metrics that follow.

use arrow::array::{Array, Float64Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::config::{Classes, Config};
use super::grid::{Grid, KEY, mean};
use super::metric::{Against, Metric, Unit};
use super::read::Answer;
use super::readings::{Reading, Readings};
use super::values::{Values, same_label};
use crate::table::{Table, array, column_names, no_columns};
use crate::{Error, Result, Status};

/// A text of more words than this is prose, which two models seldom write alike.
const LONGEST_LABEL: usize = 8;
/// A repeat is compared with at most this many later ones, which keeps the time linear.
const MOST_PARTNERS: usize = 32;

/// A column that decides whether two cells differ.
pub struct Compared {
    pub name: String,
    values: Values,
    tolerance: Option<f64>,
    comparable_by: Option<Values>,
}

pub struct Results<'a> {
    pub grid: &'a Grid<'a>,
    pub config: &'a Config,
    table: Option<&'a Table>,
    /// The columns that are computed with.
    batch: RecordBatch,
    /// Each finished cell's row in `batch`, if it has one.
    pub rows: Vec<Option<usize>>,
    pub compared: Vec<Compared>,
    /// The answers that were read from one of the columns.
    pub readings: Option<Readings>,
}

impl<'a> Results<'a> {
    /// Reads the columns that `config` names. With no table, cells differ only by their status.
    pub fn new(grid: &'a Grid<'a>, config: &'a Config, table: Option<&'a Table>) -> Result<Self> {
        let mut results = Self {
            grid,
            config,
            table,
            batch: no_columns(),
            rows: vec![None; grid.cells()],
            compared: Vec::new(),
            readings: None,
        };
        let Some(table) = table else {
            return if *config == Config::default() { Ok(results) } else { Err(no_results()) };
        };
        let deciding = config.columns.clone().unwrap_or_else(|| default_columns(table));
        results.batch = table
            .select_long(&needed_columns(config, &deciding, table)?, |name| !KEY.contains(&name))?;
        results.find_rows()?;
        for name in deciding {
            let tolerance = config.tolerance.get(&name).copied();
            let (values, comparable_by) = (results.values(&name)?, results.comparable_by(&name)?);
            results.compared.push(Compared { name, values, tolerance, comparable_by });
        }
        Ok(results)
    }

    fn find_rows(&mut self) -> Result<()> {
        let nulls = |name: &String| array(&self.batch, name).map(Array::logical_nulls);
        let must_be_null: Vec<_> = self.config.where_null.iter().map(nulls).try_collect()?;
        for (row, cell) in self.grid.locate(&self.batch)?.into_iter().enumerate() {
            let counts =
                must_be_null.iter().all(|nulls| nulls.as_ref().is_some_and(|it| it.is_null(row)));
            let is_ours =
                |cell: &usize| counts && *cell < self.grid.cells() && self.grid.is_finished(*cell);
            if let Some(cell) = cell.filter(is_ours)
                && self.rows[cell].replace(row).is_some()
            {
                let item = self.grid.ids.value(self.grid.item_of(cell));
                return Err(Error::new(format!("the results have several rows for a cell of `{item}`"))
                    .hint("keep one with `where_null`, or combine them in an `sql` node; continuing the run repays no call"));
            }
        }
        Ok(())
    }

    /// One column. Those that are only shown can be long texts, so each is read when it is needed.
    pub fn column(&self, name: &str) -> Result<RecordBatch> {
        match self.batch.schema_ref().index_of(name) {
            Ok(index) => Ok(self.batch.project(&[index])?),
            Err(_) => self.table.ok_or_else(no_results)?.select_long(&[name], |_| true),
        }
    }

    /// The answer that was read from a cell's reply.
    pub fn answer(&self, cell: usize) -> Option<&Answer> {
        self.readings.as_ref()?.of(cell).answer()
    }

    /// A cell's output as people grade it: its compared columns.
    pub fn text(&self, cell: usize) -> String {
        let value = |column: &Compared| {
            self.rows[cell].and_then(|row| column.values.label(row)).as_deref().into()
        };
        super::judge::text(self.compared.iter().map(|column| (column.name.as_str(), value(column))))
    }

    /// Whether the `compare` node reads any.
    pub fn exist(&self) -> bool {
        self.table.is_some()
    }

    /// The columns that the results have.
    pub fn schema(&self) -> SchemaRef {
        self.table.map_or_else(|| self.batch.schema(), Table::schema)
    }

    pub fn values(&self, column: &str) -> Result<Values> {
        Values::new(array(&self.batch, column)?)
    }

    fn comparable_by(&self, column: &str) -> Result<Option<Values>> {
        self.config.comparable_by.get(column).map(|by| self.values(by)).transpose()
    }

    /// Whether two cells' values of a column mean the same thing: `by` does not tell them apart.
    fn are_comparable(&self, by: &Values, cells: [usize; 2]) -> bool {
        let rows = cells.map(|cell| self.rows[cell]);
        by.same(rows, None) || rows.iter().any(|row| row.and_then(|row| by.label(row)).is_none())
    }

    /// The fields in which two cells differ, unless one is unfinished. No two failures are alike.
    pub fn differing(&self, cells: [usize; 2]) -> Option<impl Iterator<Item = &str>> {
        let [a, b] = cells.map(|cell| self.grid.status[cell]);
        let are_two = cells[0] != cells[1];
        let differs = move |column: &&Compared| {
            are_two
                && !self.same(column, cells)
                && column.comparable_by.as_ref().is_none_or(|by| self.are_comparable(by, cells))
        };
        let status = (a != b || (are_two && a == Status::Failed)).then_some("status");
        let columns = self.compared.iter().filter(differs).map(|column| column.name.as_str());
        (a.is_finished() && b.is_finished()).then(|| status.into_iter().chain(columns))
    }

    /// The answers that were read from a column's texts, if they stand in for them.
    fn readings_of(&self, column: &Compared) -> Option<&Readings> {
        let is_text = matches!(column.values, Values::Texts(_)) && column.tolerance.is_none();
        self.readings.as_ref().filter(|readings| is_text && readings.column == column.name)
    }

    fn same(&self, column: &Compared, cells: [usize; 2]) -> bool {
        match self.readings_of(column).map(|readings| cells.map(|cell| readings.of(cell))) {
            Some([Reading::Read(a), Reading::Read(b)]) => a.is(b),
            Some([Reading::Unread, _] | [_, Reading::Unread]) => false,
            _ => column.values.same(cells.map(|cell| self.rows[cell]), column.tolerance),
        }
    }

    /// Whether most of a column's texts are prose, from which no answer was read.
    fn is_free_text(&self, column: &Compared) -> bool {
        let (Values::Texts(texts), None) = (&column.values, self.readings_of(column)) else {
            return false;
        };
        // A value of JSON ends at a quotation mark, so many short fields are no prose.
        // Nor is a list of labels, each with a word or two after it.
        let is_prose = |text: &&str| {
            let exceeds = |piece: &str, words| piece.split_whitespace().nth(words).is_some();
            text.split("\",\"").any(|value| exceeds(value, LONGEST_LABEL))
                && text.split(", ").any(|member| exceeds(member, 3))
        };
        2 * texts.iter().flatten().filter(is_prose).count() > texts.len() - texts.null_count()
    }

    fn agree(&self, cells: [usize; 2]) -> Option<f64> {
        self.differing(cells).map(|mut fields| fields.next().is_none().into())
    }

    /// `agreement` with the baseline, and `self_agreement` between pairs of an item's repeats.
    /// With no column to compare, or with free text in one, neither is known.
    pub fn agreement(&self) -> Vec<Metric> {
        let grid = self.grid;
        let is_known =
            !self.compared.is_empty() && !self.compared.iter().any(|it| self.is_free_text(it));
        let agree = |cells| is_known.then(|| self.agree(cells)).flatten();
        let repeats = |unit| {
            let cells = grid.cells_of(unit);
            cells
                .clone()
                .flat_map(move |a| (a + 1..cells.end).take(MOST_PARTNERS).map(move |b| [a, b]))
        };
        let own: Float64Array =
            grid.units().map(|unit| mean(repeats(unit).filter_map(agree))).collect();
        let with_baseline = grid.means(|cell| match grid.baseline_of(cell) {
            baseline if baseline == cell => None,
            baseline => agree([baseline, cell]),
        });
        let floor =
            if grid.repeats > 1 { Against::NoiseFloor(own.clone()) } else { Against::Perfection };
        let agreement = Metric::new("agreement", Unit::Rate, with_baseline).against(floor);
        let own = Metric::new("self_agreement", Unit::Rate, own);
        (grid.variants.len() > 1).then_some(agreement).into_iter().chain([own]).collect()
    }

    /// The metrics that the pipeline declares.
    pub fn metrics(&self) -> Result<Vec<Metric>> {
        let metrics =
            self.config.metrics.iter().map(|(name, column)| self.metric(name, column, false));
        let shares =
            self.config.shares.iter().map(|(name, column)| self.metric(name, column, true));
        shares.chain(metrics).collect()
    }

    fn metric(&self, name: &str, column: &str, is_share: bool) -> Result<Metric> {
        let (grid, values) = (self.grid, self.values(column)?);
        let is_rate = is_share || matches!(values, Values::Flags(_));
        let unmet = |cell: usize| (is_rate && grid.status[cell] == Status::Failed).then_some(0.0);
        let means =
            grid.means(|cell| self.rows[cell].and_then(|row| values.number(row)).or(unmet(cell)));
        if let Some(stray) =
            means.iter().flatten().find(|mean| is_rate && !(0.0..=1.0).contains(mean))
        {
            return Err(Error::new(format!("the share `{name}` comes to {stray}, outside 0 to 1"))
                .hint("move it from `shares` to `metrics`"));
        }
        let metric = Metric::new(name, if is_rate { Unit::Rate } else { Unit::Number }, means);
        let Some(by) = self.comparable_by(column)? else { return Ok(metric) };
        let comparable = |unit| {
            grid.cells_of(unit).all(|cell| self.are_comparable(&by, [grid.baseline_of(cell), cell]))
        };
        Ok(metric.against(Against::Comparable(grid.units().map(comparable).collect())))
    }

    /// Each cell's place among the pipeline's ordered classes, if it has such.
    pub fn ranks(&self) -> Result<Option<Vec<Option<usize>>>> {
        let Some(Classes { column, classes }) = &self.config.kappa else { return Ok(None) };
        let values = self.values(column)?;
        let rank = |row: &Option<usize>| {
            let label = values.label((*row)?)?;
            classes.iter().position(|class| same_label(class, &label))
        };
        Ok(Some(self.rows.iter().map(rank).collect()))
    }

    /// The keys that say when two cells agree, by which they can be compared with another baseline.
    pub fn rule(&self) -> Config {
        let Config { tolerance, comparable_by, kappa, metrics, shares, .. } = self.config.clone();
        let is_relative = |(_, column): &(String, String)| comparable_by.contains_key(column);
        Config {
            columns: Some(self.compared.iter().map(|column| column.name.clone()).collect()),
            truth: self.readings.as_ref().map(|readings| vec![readings.column.clone()]),
            metrics: metrics.into_iter().filter(is_relative).collect(),
            shares: shares.into_iter().filter(is_relative).collect(),
            tolerance,
            comparable_by,
            kappa,
            ..Config::default()
        }
    }
}

/// The error for asking about results when there are none.
pub fn no_results() -> Error {
    Error::new("the pipeline does not say which table holds its results").hint(
"add [nodes.compare] with op = \"compare\", reads = { results = \"NODE\" } and publish = true")
}

fn default_columns(table: &Table) -> Vec<String> {
    let schema = table.schema();
    let names = column_names(&schema);
    let has_answer = names.contains(&"answer");
    let counts = |name: &&str| {
        if has_answer { *name == "answer" } else { !KEY.contains(name) && *name != "status" }
    };
    names.into_iter().filter(counts).map(str::to_owned).collect()
}

/// Checks every column that the keys name, and gives those that are computed with.
fn needed_columns<'a>(
    config: &'a Config,
    deciding: &'a [String],
    table: &Table,
) -> Result<Vec<&'a str>> {
    let named = deciding.iter().chain(config.computed_with());
    let needed: Vec<&str> = named.map(String::as_str).chain(KEY).collect();
    let schema = table.schema();
    let known = column_names(&schema);
    let shown = config.show.iter().map(String::as_str);
    let unknown = needed
        .iter()
        .copied()
        .chain(shown)
        .filter(|name| !known.contains(name))
        .map(|name| Error::unknown("column", name, &known));
    let tolerances = config.tolerance.iter().filter_map(|(name, tolerance)| match tolerance {
        _ if !deciding.contains(name) => Some(Error::unknown("compared column", name, deciding)),
        0.0.. => None,
        _ => Some(Error::new(format!("the tolerance of `{name}` is below 0"))),
    });
    Error::all(unknown.chain(tolerances)).map(|()| needed)
}
