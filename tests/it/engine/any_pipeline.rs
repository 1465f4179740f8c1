//! Whatever the pipeline, its tables depend neither on the threads, nor on the order in which replies
//! come, nor on where the run was cut off and continued. And its plan holds the run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::with_tickets;
use crate::support::server::Server;
use crate::support::{Output, Sandbox};

/// A step from a table with the columns `n` and `list` to another.
#[derive(Debug, Clone)]
enum Step {
    Ask,
    AskSome,
    Derive,
    FanOut(Vec<Step>),
    Loop(Vec<Step>),
    Fold(Vec<Step>),
    /// The last three look beyond one cell, and so stand in no loop.
    AcrossVariants,
    AcrossItems,
    Once,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let plain = proptest::sample::select(vec![Step::Ask, Step::Ask, Step::AskSome, Step::Derive]);
    let nested = plain.prop_recursive(2, 4, 2, |inner| {
        let ways =
            proptest::sample::select(vec![Step::FanOut as fn(_) -> _, Step::Loop, Step::Fold]);
        (ways, proptest::collection::vec(inner, 1..=2)).prop_map(|(way, steps)| way(steps))
    });
    let wide = proptest::sample::select(vec![Step::AcrossVariants, Step::AcrossItems, Step::Once]);
    proptest::collection::vec(prop_oneof![3 => nested, 1 => wide], 2..=4)
}

const SCHEMA: &str = "schema = { properties = { n = { type = 'integer' }, list = { type = 'array', maxItems = 2 } }, required = ['n', 'list'] }";

/// Writes pipeline files, and numbers their nodes.
struct Author<'a>(&'a Sandbox, usize);

impl Author<'_> {
    fn node(&mut self, file: &mut String, keys: &str) -> String {
        self.1 += 1;
        *file += &format!("[nodes.n{}]\n{keys}\n", self.1);
        format!("n{}", self.1)
    }

    fn ask(&mut self, file: &mut String, keys: &str, about: &str) -> String {
        let prompt = format!("prompt = '{} {{{{ id }}}} {about}'", self.1);
        self.node(file, &format!("op = 'model'\n{keys}\n{prompt}\n{SCHEMA}"))
    }

    /// Gives the name of the last table.
    fn steps(&mut self, file: &mut String, first: String, steps: &[Step]) -> String {
        steps.iter().fold(first, |table, step| self.step(file, &table, step))
    }

    fn step(&mut self, file: &mut String, table: &str, step: &Step) -> String {
        let reads = format!("reads = '{table}'");
        let beside = |other: &str| format!("reads = {{ rows = '{table}', all = '{other}' }}");
        match step {
            Step::Ask => self.ask(file, &reads, "{{ n }}"),
            Step::AskSome => {
                self.ask(file, &format!("{reads}\nwhen = 'n > 1'\notherwise = 'pass'"), "{{ n }}")
            }
            Step::Derive => {
                self.node(file, &format!("op = 'derive'\n{reads}\ncolumns.n = '(n + 1) % 4'"))
            }
            Step::FanOut(inner) => {
                let members = self.node(
                    file,
                    &format!("op = 'explode'\n{reads}\ncolumn = 'list'\nas = 'member'"),
                );
                let last = self.steps(file, members, inner);
                let all = self
                    .node(file, &format!("op = 'collect'\nreads = '{last}'\ncolumns.all = 'n'"));
                self.ask(file, &format!("reads = '{all}'"), "{{ all }}")
            }
            Step::Loop(inner) | Step::Fold(inner) => {
                let mut part = "ports = ['rows']\n".to_owned();
                let name = format!("{}.toml", self.steps(&mut part, "rows".into(), inner));
                self.0.write(&name, part);
                let how = if matches!(step, Step::Loop(_)) {
                    "until = 'n == 0'\nmax = 2"
                } else {
                    "over = 'list'\nas = 'turn'"
                };
                self.node(file, &format!("use = '{name}'\n{reads}\n{how}"))
            }
            Step::AcrossVariants => {
                let all = self.node(
                    file,
                    &format!("op = 'collect'\nscope = 'item'\n{reads}\ncolumns.all = 'n'"),
                );
                self.ask(file, &beside(&all), "{{ all[0].all }}")
            }
            Step::AcrossItems => {
                let query =
                    format!("query = 'select variant, sum(n) as n from {table} group by variant'");
                let all = self.node(file, &format!("op = 'sql'\n{query}"));
                self.ask(file, &beside(&all), "{{ all }}")
            }
            Step::Once => {
                let keys = format!(
                    "reads = {{ all = '{table}' }}\nprompt = '{{{{ all | map(attribute=\"n\") | list }}}}'"
                );
                let all = self.node(file, &format!("op = 'model'\nscope = 'run'\n{keys}"));
                self.ask(file, &beside(&all), "{{ all[0].answer }}")
            }
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Its replies depend on the request alone, and one in sixteen is no answer. `pace` decides which come late.
fn model(pace: u64) -> Server {
    Server::start(move |request| {
        std::thread::sleep(Duration::from_millis(hash((pace, request.number)) % (1 + pace)));
        let dice = hash(&request.body);
        let reply = json!({"n": dice % 4, "list": vec!["x"; (dice / 4 % 3) as usize]});
        request.completion(&if dice / 12 % 16 == 0 { "none".to_owned() } else { reply.to_string() })
    })
}

fn svep(sandbox: &Sandbox, command: &str, server: &Server, threads: &str) -> Output {
    let variants = ["a", "b"].map(|name| server.variant(name)).join(" ");
    let mut command = sandbox.command(&format!(
        "{command} own.toml --tickets t.csv {variants} --set max_output_tokens=20"
    ));
    command.env("RAYON_NUM_THREADS", threads).output().unwrap().into()
}

/// The nodes' tables, the cells and the calls that were used, each in the order that it has.
fn tables(sandbox: &Sandbox, dir: &str) -> Vec<Vec<Value>> {
    let names = svep::journal::RunFolder::open(&sandbox.path(dir)).unwrap().manifest.tables;
    let own = names
        .iter()
        .filter(|name| name.starts_with('n') || ["cells", "tokens"].contains(&name.as_str()));
    let calls = sandbox.rows(dir, "calls").into_iter().filter(|call| call["used"] == true);
    let calls = calls.map(|call| json!([call["call_key"], call["reply"]]));
    own.map(|name| sandbox.rows(dir, name)).chain([calls.collect()]).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 8,
        ..Config::default()
    })]

    #[test]
    fn the_tables_are_the_same_however_the_run_went(steps in steps(), cut in 100..3000) {
        let sandbox = with_tickets(3);
        let mut file = "[inputs.tickets]\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'\n".to_owned();
        let mut author = Author(&sandbox, 0);
        let first = author.ask(&mut file, "", "");
        author.steps(&mut file, first, &steps);
        sandbox.write("own.toml", &file);

        let (steady, erratic) = (model(0), model(6));
        let plan = svep(&sandbox, "plan --format json", &steady, "1").exits(0).json();
        let plain = svep(&sandbox, "run --concurrency 1 --out plain", &steady, "1");
        prop_assert!(plain.code < 2, "{file}\n{}", plain.stderr);
        let cut_off = svep(&sandbox, &format!("run --concurrency 8 --max-tokens {cut} --out cut"), &erratic, "4");
        prop_assert!(cut_off.code != 2, "{}", cut_off.stderr);
        svep(&sandbox, "run --concurrency 8 --max-tokens 100000000 --out cut", &erratic, "3").exits(plain.code);

        prop_assert_eq!(tables(&sandbox, "plain"), tables(&sandbox, "cut"), "{}", file);
        prop_assert_eq!(erratic.requests().len(), steady.requests().len(), "nothing is paid for twice");
        for (planned, ran) in plan.as_array().unwrap().iter().zip_eq(sandbox.rows("plain", "tokens")) {
            let range = planned["calls_low"].as_u64()..=planned["calls_high"].as_u64();
            prop_assert!(range.contains(&ran["calls"].as_u64()), "{planned} and {ran} of\n{file}");
        }
    }
}
