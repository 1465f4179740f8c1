//! The operators `read_costs` and `count_cost_lines`.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;

use crate::documents::Bundle;
use crate::graph::{Node, Tables};
use crate::savings::costs::no_table;
use crate::savings::{COST_ROLES, CostLine, CostNote, Schedule};
use crate::table::read::Columns;
use crate::table::{Row, Rows, row, with_columns};
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The input that may name a price schedule.
    input: String,
    cost_table: Option<String>,
    #[serde(default)]
    require_baseline: bool,
}

row! {
    /// A file's word on which project it is for.
    pub struct ProjectRow {
        /// The bundle that the file belongs to.
        pub bundle_id: Option<String>,
        /// The file.
        pub source: String,
        /// The project that it names.
        pub project_id: String,
    }
}

/// Gives `cost_lines`, `cost_notes` and `projects`: from the input if there is one, else from each bundle.
pub fn read(node: &Node<'_>) -> Result<Tables> {
    let config: Config = node.config()?;
    let bundles = super::bundles(node)?;
    let schedules = match (node.input(&config.input)?, &bundles[..]) {
        ([], []) => Err(Error::new("there is nothing to hold the claims to")
            .hint("give a price schedule with `--costs FILE`, or a bundle with `--bundle DIR`")),
        ([], all) => Error::each(all.iter().map(|it| config.of_bundle(node, it, all))),
        ([path], [] | [_]) => Ok(vec![config.of_file(node, path, bundles.first())?]),
        _ => Err(Error::new("`--costs` is one price schedule, for at most one bundle")
            .hint("with several bundles, each holds its own schedule or cost-baseline.json")),
    }?;

    let mut projects = bundles.iter().filter_map(declared_project).collect_vec();
    let (mut lines, mut notes) = (Vec::new(), Vec::new());
    for (at, (source, schedule)) in schedules.into_iter().enumerate() {
        let id = || bundles.get(at).map(|bundle| bundle.id().to_owned());
        schedule.notices.into_iter().for_each(|notice| node.run.notice(notice));
        lines.extend(schedule.lines.into_iter().map(|line| CostLine { bundle_id: id(), ..line }));
        notes.extend(schedule.notes.into_iter().map(|note| CostNote { bundle_id: id(), ..note }));
        if let Some(project_id) = schedule.project_id {
            projects.push(ProjectRow { bundle_id: id(), source, project_id });
        }
    }
    Ok(vec![
        ("cost_lines", CostLine::to_batch(&lines)),
        ("cost_notes", CostNote::to_batch(&notes)),
        ("projects", ProjectRow::to_batch(&projects)),
    ])
}

fn columns<'a>(node: &Node<'a>) -> &'a Columns {
    node.run.columns_for(&COST_ROLES.map(|role| role.name))
}

fn declared_project(bundle: &Bundle) -> Option<ProjectRow> {
    Some(ProjectRow {
        project_id: bundle.mount().declared_project_id.clone()?,
        bundle_id: Some(bundle.id().to_owned()),
        source: format!("{}/validator-input.json", bundle.id()),
    })
}

/// A schedule, after the name of its file.
type Sourced = (String, Schedule);

impl Config {
    fn of_file(&self, node: &Node<'_>, path: &Path, bundle: Option<&Bundle>) -> Result<Sourced> {
        let schedule = Schedule::read(path, columns(node), self.cost_table.as_deref())?;
        let name = path.display().to_string();
        if bundle.is_some_and(|bundle| bundle.mount().cost_baseline.is_some()) {
            node.run.notice(format!("{name} is the baseline, in place of cost-baseline.json"));
        }
        self.check_anchored(node, &name, &schedule).map(|()| (name, schedule))
    }

    /// A bundle that has none gets an empty one.
    fn of_bundle(&self, node: &Node<'_>, bundle: &Bundle, all: &[Bundle]) -> Result<Sourced> {
        let (name, columns) = (format!("bundle `{}`", bundle.id()), columns(node));
        let schedule = Schedule::of_bundle(bundle, columns, self.chosen_in(bundle, all))?;
        let is_cost_role = |name: &str| COST_ROLES.iter().any(|role| role.name == name);
        if schedule.is_none() && all.len() == 1 && columns.roles().any(is_cost_role) {
            return Err(no_table().at(name));
        }
        let schedule = schedule.unwrap_or_default();
        self.check_anchored(node, &name, &schedule)?;
        Ok((format!("{}/cost-baseline.json", bundle.id()), schedule))
    }

    /// `cost_table` lists a table for each bundle that needs one, and a bundle takes the one that it has.
    /// A name that no bundle has goes to the first, to be refused there.
    fn chosen_in(&self, bundle: &Bundle, all: &[Bundle]) -> Option<&str> {
        let has = |bundle: &Bundle, name: &str| {
            let file = name.rsplit_once('#').map_or(name, |(file, _)| file);
            bundle.concepts().get(file.strip_suffix(".md").unwrap_or(file)).is_some()
        };
        let is_stray =
            |name| bundle.id() == all[0].id() && !all.iter().any(|other| has(other, name));
        let mut names = self.cost_table.as_deref()?.split(';').map(str::trim);
        names.clone().find(|name| is_stray(name)).or_else(|| names.find(|name| has(bundle, name)))
    }

    fn check_anchored(&self, node: &Node<'_>, name: &str, schedule: &Schedule) -> Result<()> {
        if priced_lines(schedule) > 0 {
            return Ok(());
        }
        let lack = format!("{name} has no priced cost lines, so no claim on it can be validated");
        if self.require_baseline {
            return Err(Error::new(lack).hint("give a priced schedule with `--costs FILE`"));
        }
        node.run.notice(lack);
        Ok(())
    }
}

fn priced_lines(schedule: &Schedule) -> usize {
    schedule.lines.iter().filter(|line| line.code.is_some() && line.total.is_some()).count()
}

row! {
    struct OfferRow {
        /// Priced cost lines to ground a proposal on; null if the price schedule could not be read.
        cost_lines: Option<usize>,
    }
}

/// Gives the table on the port `bundles` one more column: how many priced lines each bundle offers.
pub fn count(node: &Node<'_>) -> Result<Tables> {
    let (table, columns) = (node.setup("bundles")?, columns(node));
    let count = |bundle: &Bundle| {
        let unknown = |error| node.run.notice(format!("the cost lines were not counted: {error}"));
        let read = Schedule::of_bundle(bundle, columns, None).map_err(unknown).ok();
        OfferRow { cost_lines: read.map(|found| priced_lines(&found.unwrap_or_default())) }
    };
    let counts = OfferRow::to_batch(&super::bundles(node)?.iter().map(count).collect_vec());
    let schema = with_columns(&table.schema(), &counts.schema());
    Ok(vec![("bundles", Rows::from(table).beside(counts).to_batch(&schema)?)])
}
