//! `svep plan`.

use serde_json::{Value, json};

use super::{ASK, parrot, with_tickets};
use crate::support::server::Server;

#[test]
fn the_plan_of_ask_is_exact_and_leaves_out_what_is_paid() {
    let (sandbox, server) = (with_tickets(10), parrot());
    let arguments = format!("{ASK} {} --out out", server.variant("a"));
    let plan =
        || sandbox.svep(&format!("plan {arguments} --format json")).exits(0).json()[0].take();
    let whole = plan();
    assert!(server.requests().is_empty() && !sandbox.path("out").exists());
    assert_eq!(
        json!([whole["calls_low"], whole["calls_high"], whole["exact"], whole["cost_usd"]]),
        json!([10, 10, true, null])
    );

    sandbox.svep(&format!("run {arguments} --limit 4")).exits(0);
    let rest = plan();
    assert_eq!(json!([rest["calls"], rest["output_tokens"]]), json!([6, 6 * 7]));
    sandbox.svep(&format!("run {arguments}")).exits(0);
    assert_eq!(sandbox.column("out", "tokens", "counted_tokens"), [whole["prompt_tokens"].clone()]);
    assert_eq!(plan()["calls_high"], 0);
}

#[test]
#[cfg(feature = "estimate")]
fn variants_and_repeats_are_planned_together_as_each_is_alone() {
    let (sandbox, server) = (with_tickets(3), parrot());
    sandbox.write("terse.md", "Write specs for {{ ticket }}");
    let variants = [
        server.variant("a"),
        "--variant b=builtin:typical".to_owned(),
        server.variant("c"),
        format!("{} --set d.max_output_tokens=900", server.variant("d")),
        format!("{} --set e.spec_prompt=@terse.md", server.variant("e")),
    ];
    let figures = |flags: &str| -> Vec<u64> {
        let plan = sandbox.svep(&format!("plan estimate --tickets t.csv {flags} --format json"));
        let rows = plan.exits(0).json();
        let columns =
            ["calls", "calls_high", "prompt_tokens", "prompt_tokens_high", "output_tokens"];
        let of_row = |row: &Value| columns.map(|column| row[column].as_u64().unwrap());
        rows.as_array().unwrap().iter().flat_map(of_row).collect()
    };
    let twice: Vec<_> = variants.iter().flat_map(|alone| figures(alone)).map(|n| 2 * n).collect();
    assert_eq!(figures(&format!("{} --repeats 2", variants.join(" "))), twice);
}

#[test]
#[cfg(feature = "estimate")]
fn a_users_pipeline_may_branch_on_what_tells_variants_apart() {
    let (sandbox, server) = (with_tickets(2), parrot());
    sandbox.write(
        "own.toml",
        "
        [nodes.specify]
        use = 'svep:estimate/specify.toml'
        [nodes.whole]
        use = 'svep:estimate/assess.toml'
        reads = { rows = 'specify.jobs', sources = 'specify.sources' }
        [nodes.audit]
        op = 'model'
        reads = 'whole.answers'
        when = 'model is endingwith \"b\"'
        prompt = 'Check {{ answer }}'
        [tables]
        items = 'specify.items'
        audit = 'audit'",
    );
    let variants = ["a", "b"].map(|name| server.variant(name)).join(" ");
    let plan = sandbox.svep(&format!("plan own.toml --tickets t.csv {variants} --format json"));
    let rows = plan.exits(0).json();
    let audits = rows.as_array().unwrap().iter().filter(|row| row["phase"] == "audit");
    assert_eq!(Vec::from_iter(audits.map(|row| row["calls"] != 0)), [false, true]);
}

#[test]
fn a_variant_that_is_paid_for_stands_for_no_other() {
    let (sandbox, server) = (with_tickets(3), parrot());
    let arguments = format!("{ASK} {} --out out", server.variant("a"));
    sandbox.svep(&format!("run {arguments}")).exits(0);
    let more = format!("plan {arguments} {} --repeats 2 --format json", server.variant("b"));
    let plan = sandbox.svep(&more).exits(0).json();
    assert_eq!([&plan[0]["calls"], &plan[1]["calls"]], [3, 6]);
}

#[test]
fn a_run_that_branches_and_retries_falls_within_the_range() {
    let sandbox = with_tickets(6);
    let server =
        Server::start(|request| request.completion(&format!("long {}", "word ".repeat(40))));
    sandbox.write(
        "own.toml",
        "
        [inputs.tickets]
        [nodes.items]
        op = 'read_table'
        input = 'tickets'
        [nodes.draft]
        op = 'model'
        prompt = '{{ text }}'
        [nodes.shorten]
        op = 'model'
        reads = 'draft'
        when = '\"long\" in answer'
        answer_field = 'short'
        prompt = 'Shorten: {{ answer }}'",
    );
    let arguments =
        format!("own.toml --tickets t.csv {} --set max_output_tokens=50", server.variant("a"));
    let plan = sandbox.svep(&format!("plan {arguments} --format json")).exits(0).json();
    sandbox.svep(&format!("run {arguments} --out out")).exits(1);

    assert_eq!(
        json!([plan[1]["calls_low"], plan[1]["calls"], plan[1]["calls_high"], plan[1]["exact"]]),
        json!([0, 0, 12, false])
    );
    for (planned, ran) in plan.as_array().unwrap().iter().zip(sandbox.rows("out", "tokens")) {
        for (figure, column) in [
            ("calls", "calls"),
            ("prompt_tokens", "counted_tokens"),
            ("output_tokens", "output_tokens"),
        ] {
            let [low, high] =
                ["low", "high"].map(|end| planned[format!("{figure}_{end}")].as_u64());
            assert!(
                (low..=high).contains(&Value::as_u64(&ran[column])),
                "{figure} of {planned} and {ran}"
            );
        }
    }
}

#[test]
fn a_plan_prices_a_vendors_model_without_a_key_and_flags_a_prompt_that_cannot_fit() {
    let sandbox = with_tickets(3);
    let plan = sandbox.svep(&format!(
        "plan {ASK} --variant a=openai:gpt-4o-mini --set context_window=5 --format json"
    ));
    let plan = plan.exits(0).says("3 prompts of `a` in `ask` exceed").says("OPENAI_API_KEY").json();
    let [low, likely, high] = ["cost_usd_low", "cost_usd", "cost_usd_high"]
        .map(|column| plan[0][column].as_f64().unwrap());
    assert!(0.0 < low && low <= likely && likely < high);
}

#[test]
fn a_vendors_model_has_its_window_behind_a_gateway_too() {
    let (sandbox, server) = (with_tickets(0), parrot());
    sandbox.write("t.csv", format!("id,text\n1,{}\n", "word ".repeat(130_000)));
    let plan =
        sandbox.svep(&format!("plan {ASK} {} --format json", server.variant("gpt-4o"))).json();
    assert_eq!(json!([plan[0]["over_window"], plan[0]["cost_usd"]]), json!([1, null]));
}

#[test]
fn the_range_goes_through_every_round_and_the_longest_list() {
    let sandbox = with_tickets(2);
    sandbox.write(
        "round.toml",
        "ports = ['rows']\n[nodes.revise]\nop = 'model'\nreads = 'rows'\nprompt = '{{ id }}'",
    );
    sandbox.write(
        "own.toml",
        "
        [inputs.tickets]
        [nodes.items]
        op = 'read_table'
        input = 'tickets'
        [nodes.list]
        use = 'round.toml'
        until = 'answer != \"\"'
        max = 3
        [nodes.each]
        op = 'explode'
        reads = 'list'
        column = 'answer'
        max = 7
        [nodes.ask]
        op = 'model'
        reads = 'each'
        prompt = '{{ answer }}'",
    );
    let written = sandbox.read("own.toml");
    // The expression finds nothing in a made-up reply, and would in a real one.
    for list in ["'answer'", r#""answer | extract_all('[0-9]+')""#] {
        let explode = format!("column = {list}\nas = 'answer'");
        sandbox.write("own.toml", written.replace("column = 'answer'", &explode));
        let plan = format!("plan own.toml --tickets t.csv {} --format json", parrot().variant("a"));
        let plan = sandbox.svep(&plan).exits(0).json();
        let calls =
            |phase: usize| json!(["calls_low", "calls", "calls_high"].map(|end| &plan[phase][end]));
        assert_eq!([calls(0), calls(1)], [json!([2, 2, 6]), json!([0, 2, 14])]);
    }
}

#[test]
fn a_plan_says_where_it_cannot_know_how_many_rows_a_stage_has() {
    let sandbox = with_tickets(2);
    let plan = |reads: &str| {
        let pipeline = format!(
            "[inputs.tickets]\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'
            [nodes.topic]\nop = 'model'\nprompt = '{{{{ text }}}}'
            [nodes.topics]\nop = 'sql'\nquery = 'select distinct answer from topic'
            [nodes.fits]\nop = 'model'\nreads = {reads}\nprompt = '{{{{ text }}}}'"
        );
        sandbox.write("own.toml", pipeline);
        sandbox.svep("plan own.toml --tickets t.csv --variant a=builtin:example").exits(0)
    };
    plan("'topics'").says("`fits` runs once per row of a table");
    assert!(!plan("{ topics = 'topics' }").stderr.contains("once per row"));
}
