//! A month of `price`. Every day the repository changes, and the model would answer otherwise.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::*;

const RUN: &str =
    "run price --tickets tickets.csv --repo shop --variant a=scripted:script.jsonl --out run";
/// All that a customer was told, and who agreed to it.
const TERMS: &str = "revision iteration spec approved_by approved_at class score customer_text";

#[derive(Clone, Copy)]
enum Event {
    Add(&'static str),
    Edit(&'static str),
    Remove(&'static str),
    /// A ticket, and what a person answers about it.
    Say(&'static str, &'static str),
}
use Event::*;

const MONTH: [&[Event]; 30] = [
    &[Add("T1"), Add("T2"), Add("FAULT")],
    &[Say("T1", "approve")],
    &[Say("T2", "reject Name the statuses."), Add("TWO")],
    &[Say("FAULT", "approve"), Say("T2", "approve")],
    &[Edit("T1")],
    &[Say("TWO", "approve --subject spec-1")],
    &[],
    &[Say("FAULT", "correction The cause is a stale cache.")],
    &[Say("TWO", "reject Only CSV. --subject spec-2"), Add("T3")],
    &[Say("T1", "respec Take the edit in.")],
    &[Edit("T3"), Edit("TWO")],
    &[Say("T1", "approve"), Say("T3", "approve")],
    &[Say("TWO", "approve")],
    &[],
    &[Say("T2", "correction The list is paged.")],
    &[Remove("T2"), Add("DISPUTE")],
    &[Say("DISPUTE", "approve")],
    &[Edit("FAULT")],
    &[Say("DISPUTE", "weighting Lower.")],
    &[Say("TWO", "respec Add a date range. --subject spec-1")],
    &[],
    &[Say("TWO", "approve"), Add("T4")],
    &[Say("T4", "correction There is no such list.")],
    &[Say("T4", "approve"), Edit("T1")],
    &[Say("DISPUTE", "correction It has an index.")],
    &[Say("T3", "respec Start over.")],
    &[Say("T3", "drop Cancelled."), Say("DISPUTE", "factual It is cached.")],
    &[Say("TWO", "correction Exports are queued. --subject spec-2")],
    &[Remove("T1")],
    &[],
];

struct Agency {
    story: Story,
    tickets: BTreeMap<&'static str, String>,
    /// Every version that was ever approved, by its job and revision.
    seen: BTreeMap<String, String>,
}

impl Agency {
    /// Agents read the repository, and all that they write tells the day.
    fn dawn(&self, day: usize) {
        let read = json!([{"name": "read", "arguments": {"path": "repo/orders.py"}}]);
        let reading = |role| (json!({"role": role, "turn": 1, "tool_calls": read}), Value::Null);
        let title = format!("Filter of the {day}th");
        let mut rules = vec![
            reading("specifier"),
            reading("spec_escalated"),
            reading("assessor"),
            (
                json!({"phase": "spec", "item": "TWO", "contains": "specs of their own"}),
                specs(&[&title]),
            ),
            (json!({"phase": "spec", "item": "TWO"}), specs(&[&title, "Export"])),
            (json!({"phase": "spec"}), specs(&[&title])),
        ];
        let mut answer = |item: &str, mut keys: Value, mut reply: Value| {
            (keys["item"], reply["request_id"]) = (item.into(), item.into());
            rules.push((keys, reply));
        };
        answer("FAULT", json!({"role": "classifier", "contains": "stale cache"}), class("small"));
        answer("FAULT", json!({"role": "classifier"}), class("diagnosis"));
        answer("DISPUTE", json!({"role": "scorer", "round": 1, "run": 1}), score(4.0));
        answer("DISPUTE", json!({"role": "scorer", "round": 1, "run": 2}), score(9.0));
        for item in ["T1", "T2", "T3", "T4", "TWO", "FAULT", "DISPUTE"] {
            answer(item, json!({"role": "classifier"}), class("small"));
            answer(item, json!({"role": "scorer"}), score(1.0 + (day % 7) as f64 / 4.0));
        }
        let sandbox = &self.story.sandbox;
        sandbox.write("script.jsonl", Story::script(rules));
        sandbox.write("shop/orders.py", format!("{}def orders(): pass\n", "\n".repeat(day)));
        sandbox.write(&format!("shop/day_{day}.py"), "pass\n");
    }

    /// The terms of each approved job.
    fn terms(&self) -> BTreeMap<String, String> {
        let approved =
            self.story.rows("prices").into_iter().filter(|row| !row["approved_at"].is_null());
        approved.map(|row| (line(&row, "item_id job"), line(&row, TERMS))).collect()
    }

    /// Runs a command, which may change only the job that a person speaks of.
    fn run(&mut self, command: &str, spoken_of: Option<&str>) -> Output {
        let before = if self.seen.is_empty() { BTreeMap::new() } else { self.terms() };
        let output = self.story.sandbox.svep(command);
        assert!([0, 3].contains(&output.code), "{command}\n{}", output.stderr);
        let now = self.terms();
        for (job, terms) in
            before.iter().filter(|(job, _)| spoken_of.is_none_or(|it| !job.starts_with(it)))
        {
            assert_eq!(now.get(job), Some(terms), "{job}, after {command}");
        }

        for row in self.story.rows("prices").iter().filter(|row| !row["approved_at"].is_null()) {
            self.seen.insert(line(row, "item_id job revision"), line(row, TERMS));
        }
        let versions =
            self.story.rows("versions").into_iter().filter(|row| !row["approved_at"].is_null());
        let shown = versions.map(|row| (line(&row, "item_id job revision"), line(&row, TERMS)));
        assert_eq!(shown.collect::<BTreeMap<_, _>>(), self.seen, "after {command}");
        output
    }
}

#[test]
fn no_approved_price_changes_or_vanishes_without_a_persons_word() {
    let mut agency =
        Agency { story: Story::new([]), tickets: BTreeMap::new(), seen: BTreeMap::new() };
    for (day, events) in (1..).zip(MONTH) {
        agency.dawn(day);
        for event in events {
            match *event {
                Add(id) => drop(agency.tickets.insert(id, "We need a status filter.".into())),
                Edit(id) => *agency.tickets.get_mut(id).unwrap() += " It must refund payments too.",
                Remove(id) => drop(agency.tickets.remove(id)),
                Say(..) => {}
            }
        }
        let rows = agency.tickets.iter().map(|(id, text)| format!("{id},Filter,{text}\n")).join("");
        agency.story.sandbox.write("tickets.csv", format!("id,title,text\n{rows}"));
        let mut output = agency.run(&format!("{RUN} {}", ["", "--yes"][day % 2]), None);
        if !events.iter().any(|event| matches!(event, Add(_))) {
            output = output.says(" 0 calls sent");
        }
        for event in events {
            match *event {
                Edit(id) => output = output.says(&format!("ticket {id} has been edited")),
                Say(id, answer) => {
                    let job = answer.split_once("--subject spec-").map_or("", |(_, job)| job);
                    let job =
                        if answer == "approve" { "nothing".into() } else { format!("{id} {job}") };
                    agency.run(&format!("answer run {id} {answer} --by reviewer"), Some(&job));
                }
                Add(_) | Remove(_) => {}
            }
        }
    }

    let columns = "item_id job revision state score superseded_with";
    assert_eq!(
        agency.story.lines("versions", columns).into_iter().sorted().collect_vec(),
        [
            "DISPUTE - 1 priced 2.25 correction",
            "DISPUTE - 2 priced 2.5 -",
            "FAULT - 1 assessed - correction",
            "FAULT - 2 priced 1.25 -",
            "T1 - 1 priced 1.5 respec",
            "T1 - 2 priced 2.25 -",
            "T2 - 1 priced 2 correction",
            "T2 - 1 spec_draft - reject",
            "T2 - 2 priced 1.25 -",
            "T3 - 1 priced 2.25 respec",
            "T3 - 2 dropped - -",
            "T4 - 1 priced 1.75 -",
            "T4 - 1 spec_draft - correction",
            "TWO 1 1 priced 2.5 respec",
            "TWO 1 2 priced 1.25 -",
            "TWO 2 1 priced 2.5 correction",
            "TWO 2 1 spec_draft - reject",
            "TWO 2 2 priced 1 -",
        ]
    );
    assert!(agency.story.lines("calls", "used").iter().all(|used| used == "true"));
    let first_reading = agency.story.sandbox.svep("show run T1 2").exits(0);
    first_reading.says("def orders");
}
