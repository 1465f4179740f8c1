//! Whatever is malformed exits 2 with its place and cause, before any call and with nothing written.

use super::{ASK, parrot, with_tickets};

#[test]
fn all_of_a_pipelines_errors_come_together_each_with_its_line() {
    let (sandbox, server) = (with_tickets(1), parrot());
    sandbox.write("prompt.md", "Read this:\n{{ txet }}");
    let lines = [
        ("[inputs.tickets]", ""),
        ("[nodes.items]", ""),
        ("op = 'read_table'", ""),
        ("input = 'tickets'", ""),
        ("[nodes.a]", ""),
        ("op = 'modle'", "unknown operator `modle`\n  hint: did you mean `model`?"),
        ("[nodes.b]", ""),
        ("op = 'model'", ""),
        ("promt = 'x'", "unknown key `promt`\n  hint: did you mean `prompt`?"),
        ("reads = 'itemz'", "unknown table `itemz`\n  hint: did you mean `items`?"),
        ("[nodes.c]", ""),
        ("op = 'model'", ""),
        ("prompt = '@prompt.md'", ""),
        ("when = 'lable == 1'", "unknown variable `lable`\n  hint: did you mean `label`?"),
        ("[nodes.d]", ""),
        ("op = 'sql'", ""),
        ("query = 'select * from e'", ""),
        ("[nodes.e]", "the graph has a cycle: d -> e -> d"),
        ("op = 'sql'", ""),
        ("query = 'select * from d'", ""),
        ("[nodes.f]", ""),
        ("op = 'sql'", ""),
        ("query = 'select nothing from calls'", "unknown column `nothing`"),
        ("[nodes.g]", ""),
        ("op = 'model'", ""),
        ("prompt = '$tone'", "unknown parameter `tone`"),
        ("[nodes.h]", ""),
        ("op = 'model'", ""),
        ("prompt = '@../secret'", "`../secret` is hidden, or outside the pipeline's folder"),
        ("[nodes.i]", ""),
        ("op = 'model'", ""),
        ("prompt = 'x'", ""),
        ("url = 'http://127.0.0.1:9'", "unknown key `url`"),
        ("[nodes.j]", ""),
        ("op = 'count_tokens'", ""),
        ("column = 'text'", ""),
        ("reads = { rows = 'items', other = 'items' }", "unknown port `other`"),
        ("[nodes.k]", "none of the `columns` uses the port `other`"),
        ("op = 'derive'", ""),
        ("columns = { one = 1 }", ""),
        ("reads = { rows = 'items', other = 'items' }", ""),
    ];
    sandbox.write("own.toml", lines.map(|(line, _)| line).join("\n"));
    let mut output = sandbox
        .svep(&format!("run own.toml --tickets t.csv {} --out out", server.variant("a")))
        .exits(2);
    for (number, (_, error)) in (1..).zip(lines).filter(|(_, (_, error))| !error.is_empty()) {
        output = output.says(&format!("own.toml:{number}: {error}"));
    }
    output.says("prompt.md:2: unknown variable `txet`\n  hint: did you mean `text`?");
    assert!(server.requests().is_empty() && !sandbox.path("out").exists());
}

#[test]
fn a_column_that_a_node_does_not_read_is_traced_to_what_has_it() {
    let sandbox = with_tickets(1);
    let first = "[inputs.tickets]\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'\n\
                 [nodes.sum_up]\nop = 'model'\nprompt = 'x'\noutput = 'gist'\n";
    let write = |column| {
        format!("[nodes.write]\nop = 'model'\noutput = 'draft'\nprompt = '{{{{ {column} }}}}'\n")
    };
    let looping = "[nodes.reply]\nuse = 'round.toml'\nuntil = 'draft'\nmax = 2\n";
    let (of_rows, of_node) = (
        "the loop's rows have it, and `reads = \"rows\"` reads those",
        "the node `sum_up` gives it, so name that in the `reads` of",
    );
    for (last, column, inner_reads, hint) in [
        (format!("{looping}reads = 'sum_up'"), "gist", "", of_rows.to_owned()),
        (looping.to_owned(), "draft", "", of_rows.to_owned()),
        (looping.to_owned(), "gist", "reads = 'rows'", format!("{of_node} the loop")),
        (write("gist"), "gist", "", format!("{of_node} this node")),
    ] {
        sandbox.write("own.toml", format!("{first}{last}"));
        sandbox.write("round.toml", format!("ports = ['rows']\n{}{inner_reads}", write(column)));
        let output =
            sandbox.svep("run own.toml --tickets t.csv --variant a=builtin:echo --out out");
        output.exits(2).says(&format!("unknown variable `{column}`\n  hint: {hint}; "));
    }
}

#[test]
fn a_pipeline_that_cannot_work_is_refused() {
    let sandbox = with_tickets(1);
    let items = "[inputs.tickets]\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'\n";
    let ask = "[nodes.ask]\nop = 'model'\nprompt = 'x'\n";
    for (pipeline, error) in [
        ("[nodes.a\n".to_owned(), "own.toml:1:"),
        ("[node.a]\n".to_owned(), "own.toml:1: unknown key `node`"),
        ("[inputs.tickets]\n".to_owned(), "has no nodes"),
        (format!("[inputs.tickets]\n{ask}"), "needs a table `items`"),
        (format!("{items}[nodes.me]\nuse = 'own.toml'"), "cannot use itself"),
        (format!("{items}{ask}[tables]\ncalls = 'ask'"), "already has a table `calls`"),
        (format!("{items}{ask}[tables]\n'../x' = 'ask'"), "not a valid name"),
        (format!("{items}{ask}[tables]\na = 'b'\nb = 'a'"), "defined by itself"),
        (format!("{items}{ask}reads = 'tokens'"), "made after all cells"),
        (format!("{items}{ask}output = 'variant'"), "part of the cell's key"),
        (
            format!(
                "{items}{ask}[nodes.b]\nop = 'model'\nprompt = 'x'\nshared = true\nreads = 'ask'"
            ),
            "runs per variant",
        ),
        (
            format!(
                "{items}{ask}[nodes.b]\nop = 'sql'\nquery = \"select * from read_csv('t.csv')\""
            ),
            "own.toml:10:",
        ),
    ] {
        sandbox
            .write("own.toml", pipeline)
            .svep("run own.toml --tickets t.csv --variant a=builtin:echo")
            .exits(2)
            .says(error);
    }
    assert!(!sandbox.path("runs").exists());
}

#[test]
fn a_parameter_of_a_node_that_runs_once_cannot_differ_by_variant() {
    let sandbox = with_tickets(1);
    let pipeline = "[inputs.tickets]\n[params.p]\ndefault = 'x'\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'
        [nodes.ask]\nop = 'model'\nprompt = '$p'\nshared = true";
    let run = "run own.toml --tickets t.csv --variant a=builtin:echo --variant b=builtin:echo --set b.p=y";
    sandbox.write("own.toml", pipeline).svep(run).exits(2).says("`p` differs between variants");
}

#[test]
fn a_flag_is_honoured_or_refused_by_name() {
    let (sandbox, server) = (with_tickets(2), parrot());
    sandbox.write("twice.csv", "id,text\n1,a\n1,b\n");
    let run = format!("run {ASK} {}", server.variant("a"));
    for (arguments, error) in [
        ("run askk".to_owned(), "did you mean `ask`?"),
        ("run ask".to_owned(), "needs the input `tickets`"),
        ("run ask --tickets t.csv".to_owned(), "needs the parameter `prompt`"),
        (format!("run {ASK}"), "names none"),
        (format!("run {ASK} --variant a=builtin:nearest"), "unknown stand-in `nearest`"),
        (format!("run {ASK} --variant a"), "--variant"),
        (run.replace("t.csv", "missing.csv"), "missing.csv"),
        (run.replace("t.csv", "twice.csv"), "twice.csv"),
        (
            format!("{run} --set promt=x"),
            "--set promt: unknown parameter `promt`\n  hint: did you mean `prompt`?",
        ),
        (format!("{run} --set c.prompt=x"), "unknown variant `c`"),
        (format!("{run} --set attempts=many"), "--set attempts: expected a number"),
        (format!("{run} --set schema={{"), "--set schema: invalid JSON"),
        (format!("{run} --set system=@none.md"), "none.md"),
        (format!("{run} --set prompt="), "the prompt is empty"),
        (format!("{run} --set 'prompt={{{{ row[\"Nope\"] }}}}'"), "no row has what it looks up"),
        (
            format!(
                "{run} --set 'prompt={{% if id == \"T2\" %}}{{{{ text | uper }}}}{{% endif %}}'"
            ),
            "unknown filter",
        ),
        (format!("{run} --truth t.csv"), "is also an input"),
        (format!("{run} --bundle docs"), "--bundle: unknown input"),
        (format!("{run} --column quantity=text"), "unknown role `quantity`"),
        (format!("{run} --where 'label == 7'"), "none of the items"),
        (format!("{run} --truth lable"), "`label`"),
        (format!("{run} --fail-if 'tokens_per_itme > 1'"), "`tokens_per_item`"),
        (format!("{run} --variant b=builtin:echo --primary agrement --margin 0.1"), "`agreement`"),
        (format!("{run} --shard 2/2"), "--shard"),
        (format!("{run} --repeats 0"), "--repeats"),
        (format!("{run} --max-cost 1"), "--max-cost"),
        #[cfg(feature = "savings")]
        (
            "run bundle --bundle fixtures/tender --limit 1".to_owned(),
            "--limit: `bundle` has no items",
        ),
    ] {
        sandbox.svep(&arguments).exits(2).says(error);
    }
    assert!(server.requests().is_empty() && !sandbox.path("runs").exists());
}

#[test]
fn a_misspelt_provider_is_refused_without_what_follows_it() {
    let run = format!("run {ASK} --variant a=opnai:m@http://me:hunter2@127.0.0.1/v1");
    let refusal = with_tickets(1).svep(&run).exits(2).says("did you mean `openai`");
    assert!(!refusal.stderr.contains("hunter2"));
}
