//! All that is known of a run's cells before any statistics.

use itertools::Itertools;

use super::checks::{self, Scored};
use super::grades::Grades;
use super::judge::{self, GradeRow, PreferenceRow};
use super::metric::{Metric, Unit};
use super::readings::Readings;
use super::results::Results;
use super::truth::Truth;
use super::{labels, spend};
use crate::graph::{Context, ITEMS, Node};
use crate::table::Table;
use crate::{Result, Status};

pub struct Scores<'a> {
    pub results: Results<'a>,
    pub grades: Option<Grades<'a>>,
    /// The judges' grades, then the checks.
    pub checks: Vec<Scored>,
    pub judged: Vec<GradeRow>,
    pub preferences: Vec<PreferenceRow>,
    /// What the user should be told.
    pub notices: Vec<String>,
    /// The metrics of `--prefer`, and how often each judge failed.
    of_judges: Vec<Metric>,
}

impl<'a> Scores<'a> {
    /// Reads, grades and checks the results of a `compare` node, whose items are in the grid's order.
    pub fn new(mut results: Results<'a>, node: &Node<'_>) -> Result<Self> {
        let (run, items) = (node.run, node.table(ITEMS)?);
        let all_items = run.scoring.all_items.get_or_init(|| items.clone());
        let read = |source| Truth::read(source, all_items, results.grid, run);
        let truth = run.scoring.truth.as_deref().map(read).transpose();
        let (truth, labels) = truth.map_err(|error| error.at("--truth"))?.unzip();
        results.readings = Readings::new(&results, truth.as_ref(), labels, &run.scoring)?;
        let grades = truth.map(|truth| Grades::new(truth, &results)).transpose()?;
        let (checks, judged, preferences, notices, of_judges) = Default::default();
        let mut scores = Self { results, grades, checks, judged, preferences, notices, of_judges };
        scores.hear_judges(node)?;
        let checks = checks::run(&scores.results, scores.grades.as_ref(), &items, run)?;
        scores.notices.extend(checks.iter().filter_map(|check| check.trouble(scores.results.grid)));
        scores.checks.extend(checks);
        Ok(scores)
    }

    fn hear_judges(&mut self, node: &Node<'_>) -> Result<()> {
        let (asked, grid) = (&node.run.scoring, self.results.grid);
        // Of a pipeline's several `compare` nodes, the first has the judges.
        let answers = |metric: &str| {
            let port = judge::node_name(metric);
            node.has(&port).then(|| node.table(&port)).transpose()
        };
        for (metric, question) in &asked.judged {
            let Some(answers) = answers(metric)? else { continue };
            let (checked, rows) = judge::graded(metric, question, &answers, grid)?;
            let ungraded = grid.rates(|cell| checked.values[cell].is_none());
            self.of_judges.push(Metric::new(format!("{metric}.ungraded"), Unit::Rate, ungraded));
            self.tell_failures(metric, rows.iter().filter_map(|row| row.error.as_ref()));
            self.checks.push(checked);
            self.judged.extend(rows);
        }
        for (metric, _) in &asked.preferred {
            let Some(answers) = answers(metric)? else { continue };
            let (metrics, rows) = judge::preferred(metric, &answers, &self.results)?;
            let failed = rows.iter().filter(|row| row.outcome.is_none());
            let causes = failed.filter_map(|it| {
                if it.as_first.is_none() { &it.reason_as_first } else { &it.reason_as_second }
                    .as_ref()
            });
            self.tell_failures(metric, causes);
            self.of_judges.extend(metrics);
            self.preferences.extend(rows);
        }
        Ok(())
    }

    fn tell_failures<'c>(&mut self, metric: &str, mut causes: impl Iterator<Item = &'c String>) {
        if let Some(first) = causes.next() {
            let count = causes.count() + 1;
            self.notices.push(format!(
                "the judge of `{metric}` failed on {count} outputs, which have no value: {first}"
            ));
        }
    }

    /// Every metric that needs no person's grades, those of quality first.
    pub fn metrics(&self, cells: &Table, calls: &Table, node: &Node<'_>) -> Result<Vec<Metric>> {
        let Self { results, grades, checks, of_judges, .. } = self;
        let (grid, asked) = (results.grid, &node.run.scoring);
        let of_judge = asked
            .judged
            .iter()
            .chain(&asked.preferred)
            .map(|(it, _)| judge::phase(it))
            .collect_vec();
        let phases = node
            .phases
            .iter()
            .filter(|it| !of_judge.iter().any(|own| **own == ***it))
            .cloned()
            .collect_vec();
        let first_try_failed = grid.by_cell(cells, "first_try_failed", false)?;
        let rate = |name, rates| Metric::new(name, Unit::Rate, rates);
        let ended = |status: Status| grid.rates(|cell| grid.status[cell] == status);
        let metrics = itertools::chain!(
            grades.iter().flat_map(|grades| grades.metrics(results)),
            checks.iter().map(|check| check.metric(grid)),
            of_judges.iter().cloned(),
            results.readings.iter().map(|readings| readings.unread_rate(grid, grades.as_ref())),
            results.agreement(),
            results.metrics()?,
            [
                rate("done_rate", ended(Status::Done)),
                rate("stopped_rate", ended(Status::Stopped)),
                rate("failed_rate", ended(Status::Failed)),
                rate("first_try_failed_rate", grid.rates(|cell| first_try_failed[cell])),
            ],
            spend::metrics(grid, calls, &phases)?,
        );
        Ok(metrics.collect())
    }

    /// The metrics, and before each judge's or check's those that people's grades of it give.
    pub fn with_labels(&self, mut metrics: Vec<Metric>, run: &Context) -> Result<Vec<Metric>> {
        for (name, [corrected, agreement]) in labels::metrics(&self.results, &self.checks, run)? {
            let place = metrics.iter().position(|metric| metric.name == name).unwrap_or(0);
            metrics.insert(place, corrected);
            metrics.insert(place + 2, agreement);
        }
        Ok(metrics)
    }
}
