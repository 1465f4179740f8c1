//! From arguments to a sweep that is ready to run. Whatever is refused here has cost nothing.

use std::path::Path;

use itertools::Itertools;

use super::Arguments;
use super::select::start_order;
use super::settings::{NO_MODEL, Settings};
use crate::analysis::{Guards, referee};
use crate::graph::{Context, Graph, Inbox, Pipeline, PythonCheck, Sweep, compile};
use crate::journal::{Journal, RunFolder};
use crate::mcp::Servers;
use crate::model::{Config, EMBEDDER, Model, Models};
use crate::score::judge;
use crate::table::read::Columns;
use crate::{Error, Registry, Result, report};

/// Resolves the arguments, checks the graph and runs its setup nodes.
pub(super) fn prepare(
    arguments: &Arguments,
    found: Option<&RunFolder>,
    retry_failed: bool,
    registry: &Registry,
) -> Result<Sweep> {
    let journal = found.map_or_else(|| Ok(Journal::unwritten()), RunFolder::journal)?;
    let mut pipeline = Pipeline::load(&arguments.pipeline, registry)?;
    let Settings { mut config, inputs, variants, reading, mut problems } =
        Settings::resolve(arguments, &pipeline)?;
    config.custom = registry.all().collect();
    pipeline.problems.append(&mut problems);
    let mut scoring = arguments.scoring(reading)?;
    for (name, text) in &scoring.checks {
        let check = PythonCheck::load(text, &config)
            .map_err(|error| error.at(format_args!("--check {name}")))?;
        scoring.functions.extend(check.map(|check| (name.clone(), check)));
    }
    let mut run = Context {
        name: Default::default(),
        variants,
        repeats: arguments.repeats.map_or(1, Into::into),
        seed: arguments.seed,
        scoring,
        inputs,
        columns: Columns::parse(&arguments.column)?,
        journal,
        found: found.cloned(),
        inbox: arguments.inbox.as_deref().map(Inbox::read).transpose()?,
        registry: registry.clone(),
        mcp: None,
        has_logprobs: config.has_logprobs(),
        has_embedder: config.has_embedder(),
        findings: Default::default(),
    };
    judge::attach(&mut pipeline, &run.scoring, &run.variants, registry)?;
    let graph = compile(pipeline, &run)?;
    report::check(&graph, registry)?;
    check_flags_apply(arguments, &graph, &run)?;
    let order = start_order(graph.items.as_ref(), arguments)?;
    let models = resolve_models(arguments, &config, &graph, &run)?;
    run.mcp = arguments.mcp_config.as_deref().map(|path| open_servers(path, &run)).transpose()?;
    let mut sweep = Sweep::new(graph, run, models, order, retry_failed);
    sweep.referee = arguments.stop_early.then_some(referee);
    Ok(sweep)
}

/// A server is asked for its tools only once in a run, so that a replay starts none.
fn open_servers(path: &Path, run: &Context) -> Result<Servers> {
    let servers = Servers::open(path, &|name, list| run.pinned(name, list))?;
    servers.describe().for_each(|line| run.notice(line));
    Ok(servers)
}

/// Refuses the flags that this pipeline would ignore.
fn check_flags_apply(arguments: &Arguments, graph: &Graph, run: &Context) -> Result<()> {
    const NO_COMPARISON: &str = "compares no variants";
    let name = &graph.pipeline.name;
    let calls_models = graph.declarations(0).any(|(_, declared)| !declared.steps.is_empty());
    let same_file = |path: &&std::path::PathBuf| {
        arguments.truth.as_ref().is_some_and(|truth| {
            path.canonicalize()
                .ok()
                .zip(Path::new(truth).canonicalize().ok())
                .is_some_and(|(a, b)| a == b)
        })
    };
    if let Some(path) = run.inputs.values().flatten().find(same_file) {
        let error = Error::new(format!(
            "{} is also an input, whose columns prompts can see",
            path.display()
        ));
        return Err(error.at("--truth").hint("name the column, and it is hidden from them"));
    }
    let compares = graph.summary_before_run("summary").is_some();
    let has_items = graph.items.is_some();
    let flags = [
        ("--variant", !arguments.variant.is_empty(), graph.has_cells(), "calls no model"),
        ("--repeats", arguments.repeats.is_some(), graph.has_cells(), "calls no model"),
        ("--batch", arguments.batch, calls_models, "calls no model"),
        ("--reuse", !arguments.reuse.is_empty(), calls_models, "calls no model"),
        ("--mcp-config", arguments.mcp_config.is_some(), calls_models, "calls no model"),
        ("--where", arguments.r#where.is_some(), has_items, "has no items"),
        ("--limit", arguments.limit.is_some(), has_items, "has no items"),
        ("--shard", arguments.shard.is_some(), has_items, "has no items"),
        ("--truth", arguments.truth.is_some(), compares, NO_COMPARISON),
        ("--set read and --set pattern", !run.scoring.reading.is_empty(), compares, NO_COMPARISON),
        ("--check", !arguments.check.is_empty(), compares, NO_COMPARISON),
        ("--labels", arguments.labels.is_some(), compares, NO_COMPARISON),
        ("--by", !arguments.by.is_empty(), compares, NO_COMPARISON),
        ("--baseline", arguments.baseline.is_some(), compares, NO_COMPARISON),
        ("--vary", !arguments.vary.is_empty(), graph.has_cells(), "has no variants"),
        ("--primary", arguments.primary.is_some(), compares, NO_COMPARISON),
        ("--fail-if", !arguments.fail_if.is_empty(), compares, NO_COMPARISON),
    ];
    let in_pieces =
        [("--shard", arguments.shard.is_some()), ("--stop-early", arguments.stop_early)];
    if let Some((flag, _)) = in_pieces.iter().find(|(_, given)| *given && graph.joins_items()) {
        let error = Error::new(format!("`{name}` has a node that needs all the items at once"));
        return Err(error.at(flag).hint("run it in one piece"));
    }
    let ignored = flags.into_iter().filter(|&(_, given, applies, _)| given && !applies);
    let ignored = ignored.map(|(flag, .., why)| {
        let hint = match why {
            NO_COMPARISON if has_items => {
                "give it a `compare` node with `publish = true`, or leave the flag out"
            }
            _ => "leave the flag out",
        };
        Error::new(format!("`{name}` {why}")).at(flag).hint(hint)
    });
    let roles = run.findings.roles();
    let unread = run.columns.roles().filter(|role| !roles.contains(role));
    Error::all(
        ignored.chain(unread.map(|role| Error::unknown("role", role, &roles).at("--column"))),
    )
}

fn resolve_models(
    arguments: &Arguments,
    config: &Config,
    graph: &Graph,
    run: &Context,
) -> Result<Models> {
    let declarations = || (0..run.variants.len()).flat_map(|variant| graph.declarations(variant));
    let apart = graph.own_declarations().map(|(_, declared)| declared);
    let steps = declarations().map(|(_, declared)| declared).chain(apart).flat_map(|it| &it.steps);
    let embedder = declarations().any(|(_, declared)| declared.embeds).then_some(EMBEDDER);
    let slots: Vec<_> =
        steps.flat_map(|step| [&*step.phase, &*step.role]).chain(embedder).unique().collect();
    let mut models =
        Models::resolve(config, &arguments.limits(), &slots, run.journal.index().tally().clone())?;
    models.keep_first_fingerprints(|fingerprint, files| {
        let as_first_seen = || run.pinned(&format!("files of {fingerprint}"), || Ok(files));
        Ok(run.journal.index().has_answer_from(fingerprint) && as_first_seen()? == files)
    })?;

    let mut problems = Vec::new();
    for (name, _) in graph.own_declarations() {
        let is_compared = run.variants.iter().any(|variant| variant.name == *name);
        if is_compared || models.of_variant(name).next().is_none() {
            let error = Error::new(format!(
                "a node has `variant = \"{name}\"`, and the run has no model apart under that name"
            ));
            problems.push(
                error.hint(
                    "only the judge's model stands apart from the variants that are compared",
                ),
            );
        }
    }
    for (index, variant) in run.variants.iter().enumerate() {
        for (_, declared) in graph.declarations(index) {
            let used = declared.steps.iter().map(|step| models.model(&variant.name, step));
            let needed = used.clone().flat_map(Model::columns).filter(|it| it.is_required);
            let lacking = needed.filter(|it| {
                !declared.columns.contains(&it.name)
                    && !declared.columns.contains(&it.name.to_lowercase())
            });
            problems.extend(lacking.map(|it| {
                let known =
                    declared.columns.iter().map(String::as_str).chain(["prompt", "messages"]);
                Error::unknown("column", &it.name, known)
                    .at(format_args!("variant `{}`", variant.name))
            }));
            let unknown =
                used.flat_map(Model::builtins).filter(|name| !declared.stand_ins.contains(name));
            problems.extend(unknown.map(|name| {
                match name {
                    NO_MODEL => Error::new(format!(
                        "`{}` calls a model, and the variant `{}` names none",
                        graph.pipeline.name, variant.name
                    ))
                    .hint(format!(
                        "give --variant NAME=PROVIDER:MODEL[@URL]; NAME=builtin:{} needs no key",
                        declared.stand_ins.first().unwrap_or(&"MODEL")
                    )),
                    _ => Error::unknown("stand-in", name, &declared.stand_ins)
                        .at(format_args!("variant `{}`", variant.name)),
                }
            }));
            for (step, what, tokens) in &declared.certain_prompts {
                let model = models.model(&variant.name, step);
                if let Some(window) = model.context_window().filter(|window| tokens > window) {
                    let error = Error::new(format!(
                        "{what} is {tokens} tokens, and the window of `{}` holds {window}",
                        model.name()
                    ));
                    problems.push(
                        error
                            .at(format_args!("variant `{}`", variant.name))
                            .hint("send less, or use a model with a larger window"),
                    );
                }
            }
        }
    }
    Error::all(problems).map(|()| models)
}

/// The `--fail-if` conditions, checked against the metrics that the sweep will have.
pub(super) fn guards(arguments: &Arguments, sweep: &Sweep) -> Result<Guards> {
    let summary = sweep.graph.summary_before_run("summary").ok_or_else(Error::already_reported);
    Guards::new(&arguments.fail_if, arguments.against.as_deref(), || Ok(summary?.clone().into()))
}
