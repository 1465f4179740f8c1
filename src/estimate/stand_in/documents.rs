//! A spec, an analysis and a job's parts, by extraction.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, RegexSet};

use super::subject;
use crate::estimate::rules::documents::{Impact, Spec, Specs, SplitPart, SplitParts};
use crate::estimate::rules::text::{
    clip, cue, cues, is_numbered, sentences, single_spaced, without_marker,
};
use crate::estimate::rules::{Protocol, Risk, risks};

const TITLE_CHARS: usize = 120;
const PROBLEM_CHARS: usize = 480;

/// One spec, or one for each numbered line of a request that says it holds several.
pub fn specs(title: &str, text: &str, request: &str) -> Specs {
    let listed = text.lines().map(str::trim).filter(|line| is_numbered(line)).collect_vec();
    let several =
        (2..=6).contains(&listed.len()) && risks("", request).contains(&Risk::SeveralRequests);
    let specs = match several {
        true => listed.into_iter().map(|line| spec("", without_marker(line), request)).collect(),
        false => vec![spec(title, text, request)],
    };
    Specs { specs }
}

fn spec(title: &str, text: &str, request: &str) -> Spec {
    let passes = |text: &str| {
        [Protocol::First, Protocol::Current].iter().all(|it| it.estimates(text, request).is_empty())
    };
    let extract = |text: &str, chars| {
        let line = single_spaced(clip(text, chars));
        let kept = sentences(&line).filter(|s| passes(s)).collect_vec().join(" ");
        let usable = kept.contains(char::is_alphanumeric) && passes(&kept);
        usable.then_some(kept)
    };
    let title = extract(title, TITLE_CHARS)
        .or_else(|| extract(sentences(text).next()?, TITLE_CHARS))
        .unwrap_or_else(|| "Untitled request".to_owned());
    Spec {
        problem: extract(text, PROBLEM_CHARS).unwrap_or_else(|| title.clone()),
        solution: format!("What the request asks for is carried out: {title}"),
        done_when: owned([
            "The requested behaviour can be shown.",
            "What worked before still works.",
        ]),
        not_included: owned(["Anything that the request does not mention."]),
        assumptions: owned([
            "No language model was called: this spec is extracted from the ticket by rule.",
        ]),
        open_choices: Vec::new(),
        title,
    }
}

/// Lists what the job's own words say that it touches.
pub fn impact(spec: &str, part: Option<&str>) -> Impact {
    const TOUCHED: [&str; 5] = [
        r"\b[a-z0-9_/-]+\.(rs|py|java|cpp|hpp|js|ts|xml|json|ya?ml|sh|sql|css|html)\b",
        r"\b(databases?|tables?|fields?|records?|cache|storage|databas|fält)\b",
        r"\b(api|webhooks?|erp|crm|feeds?|integration|kafka|hdfs|docker)\b",
        r"\b(checkout|log.?in|sign.?up|search|export|import|deployment|returns?|kassan?)\b",
        r"\b(pages?|forms?|buttons?|menu|endpoints?|admin|e-?mails?|sidan?|formulär(et)?)\b",
    ];
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| cues(TOUCHED));
    static EACH: LazyLock<[Regex; 5]> = LazyLock::new(|| TOUCHED.map(cue));
    let subject = subject(spec, part).map(|text| (text, ANY.matches(text)));
    let [files, data, integrations, flows, interfaces] = std::array::from_fn(|kind| {
        let telling = subject.iter().filter(|(_, kinds)| kinds.matched(kind));
        let found = telling.flat_map(|(text, _)| EACH[kind].find_iter(text));
        found.map(|word| word.as_str().to_lowercase()).sorted().dedup().take(4).collect_vec()
    });
    Impact {
        files,
        data,
        integrations,
        flows,
        interfaces,
        verification: "Each point under Done when is tried.".to_owned(),
        splitting: "Along the sentences of the problem.".to_owned(),
        consequence_of_failure: "The problem in the spec remains.".to_owned(),
        assumptions: owned(["No language model was called: this lists words of the spec by rule."]),
        dependencies: Vec::new(),
        contradictions: Vec::new(),
    }
}

/// A part for each sentence of the problem after the one that opens it.
pub fn parts(spec: &str) -> SplitParts {
    let [_, problem] = subject(spec, None);
    let mut scopes = sentences(problem).skip(1).take(5).collect_vec();
    if scopes.len() < 2 {
        scopes = vec![
            "Build the new solution beside the present one.",
            "Move over to the new solution.",
        ];
    }
    let part = |(scope, number): (&str, u32)| SplitPart {
        title: format!("Stage {number}"),
        scope: scope.to_owned(),
    };
    SplitParts { parts: scopes.into_iter().zip(1..).map(part).collect() }
}

fn owned<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(str::to_owned).into()
}
