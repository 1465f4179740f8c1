//! A made-up tender of any size, to try svep on: a bundle with a price schedule, and a mandate for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde::Deserialize;
use serde_json::{Value, json};

use super::links::parent;
use crate::{Error, Result, bail};

/// The size at which the bundle has about 650,000 tokens.
pub const CONCEPTS: usize = 630;

const BUNDLE_ID: &str = "lia-school";
const SENTENCES_PER_SECTION: std::ops::RangeInclusive<usize> = 7..=12;

/// Where a sample was written.
#[derive(Debug)]
pub struct Sample {
    /// The folder for `--bundle`.
    pub bundle: PathBuf,
    /// The file for `--mandate`. Its answer key names the requirement that binds each approach.
    pub mandate: PathBuf,
}

/// Writes a bundle of that many concepts to `dir/lia-school`, and `dir/mandate.json` beside it.
/// The same seed gives the same files, and nothing is overwritten.
pub fn write(dir: &Path, concepts: usize, seed: u64) -> Result<Sample> {
    let sample = Sample { bundle: dir.join(BUNDLE_ID), mandate: dir.join("mandate.json") };
    if let Some(taken) = [&sample.bundle, &sample.mandate].iter().find(|path| path.exists()) {
        return Err(Error::new("already exists").at(taken.display()).hint("choose another folder"));
    }
    let tender: Tender = toml::from_str(include_str!("tender.toml")).map_err(Error::new)?;
    let mut pages = tender.fixed_pages();
    let Some(records) = concepts.checked_sub(pages.len()) else {
        bail!("the sample needs at least {} concepts", pages.len());
    };
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    pages.extend((1..=records).map(|number| tender.record(number, &mut rng)));
    for (folder, index) in indexes(&pages) {
        fs_err::create_dir_all(sample.bundle.join(folder))?;
        fs_err::write(sample.bundle.join(folder).join("index.md"), index)?;
    }
    for page in &pages {
        fs_err::write(sample.bundle.join(format!("{}.md", page.id)), page.text())?;
    }
    fs_err::write(&sample.mandate, format!("{:#}\n", tender.mandate()))?;
    Ok(sample)
}

#[derive(Deserialize)]
struct Tender {
    objective: String,
    project: String,
    zones: Vec<String>,
    roles: Vec<String>,
    sentences: Vec<String>,
    kinds: Vec<RecordKind>,
    lines: Vec<Line>,
    requirements: Vec<Requirement>,
}

#[derive(Deserialize)]
struct RecordKind {
    r#type: String,
    headings: Vec<String>,
}

#[derive(Deserialize)]
struct Line {
    code: String,
    trade: String,
    part: String,
    unit: String,
    quantity: u32,
    price: f64,
}

/// A binding requirement, and the approach that it binds.
#[derive(Deserialize)]
struct Requirement {
    name: String,
    title: String,
    code: String,
    text: String,
    approach: String,
    claim: u32,
    method: Option<String>,
}

struct Page {
    id: String,
    r#type: String,
    title: String,
    body: String,
}

impl Page {
    fn new(id: &str, r#type: &str, title: &str, body: String) -> Self {
        Self { id: id.to_owned(), r#type: r#type.to_owned(), title: title.to_owned(), body }
    }

    fn text(&self) -> String {
        let Self { r#type: kind, title, body, .. } = self;
        format!("---\ntype: {kind}\ntitle: {}\n---\n\n# {title}\n\n{body}\n", json!(title))
    }
}

impl Requirement {
    fn id(&self) -> String {
        format!("requirements/{}", self.name)
    }
}

impl Tender {
    fn fixed_pages(&self) -> Vec<Page> {
        let requirements = self.requirements.iter().map(|requirement| {
            let Requirement { title, code, text, .. } = requirement;
            let body = format!("{text}\n\nThis is binding for post {code}.");
            Page::new(&requirement.id(), "requirement", title, body)
        });
        let general = [
            Page::new("project", "project", "Lia school", self.project.clone()),
            Page::new("price-schedule", "price schedule", "Price schedule", self.schedule()),
        ];
        general.into_iter().chain(requirements).collect()
    }

    fn schedule(&self) -> String {
        let row = |Line { code, part, unit, quantity, price, .. }: &Line| {
            let price = price.to_string().replace('.', ",");
            format!("| {code} | {} | {unit} | {quantity} | {price} |", capitalised(part))
        };
        format!(
            "Prices are in NOK, without VAT.\n\n\
             | Postnr | Beskrivelse | Enhet | Mengde | Enhetspris |\n|---|---|---|--:|--:|\n{}",
            self.lines.iter().map(row).join("\n")
        )
    }

    /// One of the many documents that bind nothing.
    fn record(&self, number: usize, rng: &mut Xoshiro256PlusPlus) -> Page {
        let (line, kind, zone) =
            (pick(&self.lines, rng), pick(&self.kinds, rng), pick(&self.zones, rng));
        let mut body = String::new();
        for heading in &kind.headings {
            let length = rng.random_range(SENTENCES_PER_SECTION);
            let patterns = self.sentences.sample(rng, length).collect_vec();
            let mut sentences =
                patterns.iter().map(|pattern| self.sentence(pattern, line, zone, rng));
            body += &format!("## {heading}\n\n{}\n\n", sentences.join(" "));
        }
        body += &format!("See post {} in the [price schedule](/price-schedule.md).", line.code);
        let id = format!("{}/{}-{number:04}", line.trade, kind.r#type.replace(' ', "-"));
        let title = format!("{} {number}: {} in {zone}", capitalised(&kind.r#type), line.part);
        Page::new(&id, &kind.r#type, &title, body)
    }

    fn sentence(
        &self,
        pattern: &str,
        line: &Line,
        zone: &str,
        rng: &mut Xoshiro256PlusPlus,
    ) -> String {
        let word = |(position, piece): (usize, &str)| match piece {
            text if position % 2 == 0 => text.to_owned(),
            "part" => line.part.clone(),
            "code" => line.code.clone(),
            "unit" => line.unit.clone(),
            "zone" => zone.to_owned(),
            "role" => pick(&self.roles, rng).clone(),
            "few" => rng.random_range(3..=15u32).to_string(),
            _ => rng.random_range(100..=480u32).to_string(),
        };
        pattern.split(['{', '}']).enumerate().map(word).collect()
    }

    fn mandate(&self) -> Value {
        let approach = |(number, requirement): (usize, &Requirement)| {
            let line = self.lines.iter().find(|line| line.code == requirement.code);
            let band = line.map(|line| [0.9, 1.15].map(|share| (line.price * share).round()));
            json!({
                "id": format!("a{number}"),
                "label": requirement.approach,
                "codes": [requirement.code],
                "claimed_saving": requirement.claim,
                "assumptions": {&requirement.code: band},
                "method": requirement.method,
                "answer_key": {"concepts": [requirement.id()]},
            })
        };
        let approaches = (1..).zip(&self.requirements).map(approach).collect_vec();
        json!({"objective": self.objective, "approaches": approaches})
    }
}

/// The text of each folder's `index.md`.
fn indexes(pages: &[Page]) -> BTreeMap<&str, String> {
    let root = format!(
        "---\nokf_version: \"0.2\"\nbundle_id: {BUNDLE_ID}\n---\n\n# Tender for Lia school\n\n\
         A generated sample. The project, its documents and its prices are made up.\n\n"
    );
    let mut indexes = BTreeMap::from([("", root)]);
    for Page { id, title, .. } in pages {
        let heading = || format!("# {}\n\n", capitalised(parent(id)));
        *indexes.entry(parent(id)).or_insert_with(heading) += &format!("- [{title}](/{id}.md)\n");
    }
    let link = |folder: &&str| format!("- [{}]({folder}/)\n", capitalised(folder));
    let folders: String = indexes.keys().skip(1).map(link).collect();
    *indexes.entry("").or_default() += &folders;
    indexes
}

fn pick<'a, T>(choices: &'a [T], rng: &mut Xoshiro256PlusPlus) -> &'a T {
    &choices[rng.random_range(0..choices.len())]
}

fn capitalised(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + rest
}
