//! Random faults, kills, edits and resumes, live and in batches, held against the server's own bill.
//!
//! `SVEP_HISTORIES=300 cargo test --test it histories -- --nocapture` runs more of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::till::{Delivery, Fate, Mishap, Order, Till, answer, refusal};
use super::{ask, with_rows};
use crate::support::{Output, Sandbox};

const STEPS: usize = 8;

fn fate(seed: u64, order: &Order) -> Fate {
    let mut dice = StdRng::seed_from_u64(seed << 32 | order.number as u64);
    let output = if dice.random() { order.limit() } else { dice.random_range(1..order.limit()) };
    let delivery = match dice.random_range(0..100) {
        0..3 => return refusal(429, "rate_limit_exceeded", "Try again in 5ms"),
        3..6 => return refusal(500, "", "oops"),
        6..8 => return refusal(503, "", "busy"),
        8..12 => Delivery::Dropped,
        12..16 => Delivery::GatewayTimeout,
        16..20 => Delivery::Unmetered,
        20..24 => Delivery::Spoiled(";", r"; \ud83d"),
        24..26 => Delivery::Spoiled("answer", "\""),
        26 => Delivery::After(Duration::from_secs(3)),
        _ => Delivery::After(Duration::from_millis(dice.random_range(0..30))),
    };
    Fate::Billed(output, delivery)
}

/// What the user can change between two passes. Each value is another request for every item.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Version {
    is_polite: bool,
    is_hot: bool,
}

impl Version {
    fn of(order: &Order) -> Self {
        Self {
            is_polite: order.prompt().starts_with("please"),
            is_hot: order.body["temperature"] == 1.0,
        }
    }
}

#[derive(Debug, Default)]
struct Figures {
    passes: usize,
    kills: usize,
    refusals: usize,
    capped: usize,
    batches: usize,
    orders: usize,
    /// The greatest part of its cap that a bill came to.
    closest: f64,
}

struct History {
    dice: StdRng,
    sandbox: Sandbox,
    till: Till,
    cap: f64,
    /// The cap that the run has on record.
    typed: Option<f64>,
    version: Version,
    agreed: HashSet<Version>,
    variant: &'static str,
    /// The commands so far, for the message of a failure.
    log: Vec<String>,
    figures: Figures,
}

impl History {
    fn command(&mut self, is_batch: bool, agrees: bool) -> String {
        let mut command =
            ask(&self.till).replace("--variant a=", &format!("--variant {}=", self.variant));
        command += " --set max_output_tokens=500 --set timeout=2";
        if self.version.is_polite {
            command = command.replace("prompt=item", "prompt=please item");
        }
        let repeats_cap = self.typed != Some(self.cap) || self.dice.random();
        let flags = [
            (self.version.is_hot, "--set temperature=1".to_owned()),
            (is_batch, "--batch".to_owned()),
            (agrees, "--yes".to_owned()),
            (self.dice.random_ratio(1, 3), "--concurrency 64".to_owned()),
            (repeats_cap, format!("--max-cost {}", self.cap)),
        ];
        self.agreed.extend(agrees.then_some(self.version));
        format!("{command} {}", flags.iter().filter(|flag| flag.0).map(|flag| &flag.1).join(" "))
    }

    fn journal(&self) -> String {
        let files = std::fs::read_dir(self.sandbox.path("out/journal")).into_iter().flatten();
        let bytes =
            files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect_vec();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Runs one pass, killed after so many requests if it lasts that long, and checks the books.
    fn pass(&mut self, command: String, lifetime: Option<usize>) -> Output {
        let (before, requests) = (self.till.orders(), self.till.server.requests().len());
        let mut child = self.sandbox.command(&command).spawn().unwrap();
        while let (Some(lifetime), None) = (lifetime, child.try_wait().unwrap()) {
            std::thread::sleep(Duration::from_millis(2));
            if self.till.server.requests().len() >= requests + lifetime {
                child.kill().unwrap();
            }
        }
        let run = Output::from(child.wait_with_output().unwrap());
        self.log.push(format!("{command} -> {}", run.code));
        let story = format!("{}\n{}", self.log.join("\n"), run.stderr);
        let bill = self.till.bill();
        assert!(bill <= self.cap, "${bill} is over the cap\n{story}");
        if !matches!(run.code, -1 | 2) {
            let (known, greatest) = run.spend();
            assert!(
                known <= bill + 1e-9 && bill <= greatest + 1e-9,
                "not {known} <= {bill} <= {greatest}\n{story}"
            );
            assert!(greatest <= self.cap + 1e-9, "${greatest} is over the cap\n{story}");
            self.typed = Some(self.cap);
        }

        let (journal, orders) = (self.journal(), self.till.books().orders.clone());
        let is_received = |order: &&Order| order.is_billed && journal.contains(&order.answer());
        for order in &orders[before..] {
            let version = Version::of(order);
            for earlier in
                orders[..order.number].iter().filter(|it| it.item == order.item).filter(is_received)
            {
                assert!(Version::of(earlier) != version, "{order:?} repeats {earlier:?}\n{story}");
                assert!(
                    self.agreed.contains(&version),
                    "{order:?} replaces {earlier:?} unasked\n{story}"
                );
            }
        }
        self.figures.passes += 1;
        self.figures.kills += usize::from(run.code == -1);
        self.figures.refusals += usize::from(run.code == 2);
        self.figures.capped += usize::from(run.stderr.contains("is reached"));
        self.figures.closest = self.figures.closest.max(bill / self.cap);
        run
    }

    fn step(&mut self) {
        match self.dice.random_range(0..10) {
            0 => self.version.is_polite ^= true,
            1 => self.version.is_hot ^= true,
            2 => self.variant = ["a", "b"][self.dice.random_range(0..2)],
            3 | 4 => self.cap *= 1.5,
            _ => {}
        }
        if self.dice.random_ratio(2, 3) {
            self.till.end_batches();
        }
        let (is_batch, agrees) = (self.dice.random_ratio(1, 3), self.dice.random_ratio(1, 3));
        let command = self.command(is_batch, agrees);
        let lifetime = self.dice.random_range(1..if is_batch { 4 } else { 20 });
        let lifetime = self.dice.random::<bool>().then_some(lifetime);
        self.pass(command, lifetime);
    }
}

fn live_through(seed: u64) -> Figures {
    let (mut dice, is_calm) = (StdRng::seed_from_u64(seed), Arc::new(AtomicBool::new(false)));
    let (calm, items) = (is_calm.clone(), dice.random_range(20..80));
    let till =
        Till::start(move |order| if calm.load(SeqCst) { answer(5) } else { fate(seed, order) });
    let mut mishaps = StdRng::seed_from_u64(!seed);
    till.books().mishap = Some(Box::new(move |_| {
        let all = [Mishap::CutShort, Mishap::CutShort, Mishap::Refused(500), Mishap::Refused(400)];
        all.get(mishaps.random_range(0..20)).copied()
    }));
    let mut history = History {
        cap: dice.random_range(0.05..0.4),
        dice,
        sandbox: with_rows(items),
        till,
        typed: None,
        version: Version::default(),
        agreed: HashSet::new(),
        variant: "a",
        log: vec![format!("seed {seed}")],
        figures: Figures::default(),
    };
    (0..STEPS).for_each(|_| history.step());

    // Whatever has happened, the run can be finished, and no batch is left uncollected.
    is_calm.store(true, SeqCst);
    history.till.books().mishap = None;
    history.till.end_batches();
    history.cap = 10.0;
    let command = history.command(false, true);
    let run = history.pass(command, None).exits(0);
    assert!(run.cells("done") == items as u64 && !run.stderr.contains("in batches"), "seed {seed}");
    Figures {
        batches: history.till.batch_sizes().len(),
        orders: history.till.orders(),
        ..history.figures
    }
}

#[test]
fn the_bill_is_under_the_cap_and_within_what_svep_says_and_nothing_is_paid_twice_unasked() {
    let count = std::env::var("SVEP_HISTORIES").map_or(6, |count| count.parse().unwrap());
    // They mostly wait, and so get more threads than there are cores.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    let all: Vec<_> = pool.install(|| (0..count).into_par_iter().map(live_through).collect());
    let sum = |figure: fn(&Figures) -> usize| all.iter().map(figure).sum();
    let total = Figures {
        passes: sum(|it| it.passes),
        kills: sum(|it| it.kills),
        refusals: sum(|it| it.refusals),
        capped: sum(|it| it.capped),
        batches: sum(|it| it.batches),
        orders: sum(|it| it.orders),
        closest: all.iter().map(|it| it.closest).fold(0.0, f64::max),
    };
    println!("{count} histories: {total:?}");
    assert!(total.kills > 0 && total.capped > 0 && total.batches > 0, "{total:?}");
}
