//! The form of the spec and of the analysis, checked before anything is sized.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::documents::{
    ASSUMPTIONS, CONTRADICTIONS, DEPENDENCIES, DONE_WHEN, FAILURE, Heading, NOT_INCLUDED,
    OPEN_CHOICES, PROBLEM, SOLUTION, SPEC_HASH, SPLITTING, SplitPart, TOUCHED, VERIFICATION,
    document_hash, section_among, sections, split_rulings, title,
};
use super::protocol::Protocol;
use super::text::{cue, is_numbered, sentences};

/// The defects of a spec that was written from `request`, which may be empty if it is not at hand.
pub fn spec_defects(spec: &str, request: &str, protocol: Protocol) -> Vec<String> {
    let found = sections(spec).collect_vec();
    let section = |heading| section_among(found.iter().copied(), heading);
    let mut defects = missing("spec", &found, &[PROBLEM, SOLUTION, DONE_WHEN, NOT_INCLUDED]);
    if title(spec).is_none() {
        defects.push("the spec has no title".to_owned());
    }
    let points = section(DONE_WHEN).map(|text| text.lines().filter(|l| is_numbered(l)).count());
    if let Some(points) = points.filter(|points| !(2..=5).contains(points)) {
        defects.push(format!("\"Done when\" needs 2 to 5 numbered points, not {points}"));
    }
    for heading in [ASSUMPTIONS, OPEN_CHOICES].into_iter().filter(|h| section(h).is_some()) {
        defects
            .push(format!("\"{}\" belongs in the reviewer's block, not in the spec", heading[0]));
    }
    let estimates = protocol.estimates(spec, request).into_iter();
    defects.extend(
        estimates.map(|s| format!("the spec must hold no price or time estimate: \"{s}\"")),
    );
    defects
}

/// The defects of an analysis of `spec`.
pub fn impact_defects(impact: &str, spec: &str, protocol: Protocol) -> Vec<String> {
    let needed =
        [TOUCHED, VERIFICATION, SPLITTING, FAILURE, ASSUMPTIONS, DEPENDENCIES, CONTRADICTIONS];
    let mut defects = missing("analysis", &sections(impact).collect_vec(), &needed);
    // What a reviewer rules is quoted as it was said.
    let (impact, _) = split_rulings(impact);
    let expected = document_hash(spec);
    match impact.lines().find_map(|line| line.strip_prefix(SPEC_HASH)).map(str::trim) {
        Some(found) if found.parse() == Ok(expected) => {}
        Some(found) => defects.push(format!(
            "the analysis was made against another spec ({found}) than this one ({expected})"
        )),
        None => defects.push(format!("the analysis lacks the line \"{SPEC_HASH} {expected}\"")),
    }
    defects.extend(
        size_hints(impact, spec, protocol)
            .map(|s| format!("the analysis must not hint at size: \"{s}\"")),
    );
    defects
}

/// The defects of a division of `spec` into parts.
pub(crate) fn parts_defects(parts: &[SplitPart], spec: &str, protocol: Protocol) -> Vec<String> {
    let mut defects = Vec::new();
    if !(2..=8).contains(&parts.len()) {
        defects.push(format!("there must be 2 to 8 parts, not {}", parts.len()));
    }
    for part in parts {
        if part.title.trim().is_empty() || part.scope.trim().is_empty() {
            defects.push("every part needs a title and a scope".to_owned());
        }
        let text = part.to_string();
        defects.extend(
            size_hints(&text, spec, protocol)
                .map(|s| format!("a part must not hint at size: \"{s}\"")),
        );
    }
    defects
}

fn missing(name: &str, found: &[(&str, &str)], headings: &[Heading]) -> Vec<String> {
    let is_missing = |heading: &&Heading| {
        section_among(found.iter().copied(), heading).is_none_or(str::is_empty)
    };
    let defect = |heading: &Heading| format!("the {name} has nothing under \"{}\"", heading[0]);
    headings.iter().filter(is_missing).map(defect).collect()
}

/// The sentences that say how large the job is, with or without a number.
fn size_hints<'a>(
    text: &'a str,
    source: &'a str,
    protocol: Protocol,
) -> impl Iterator<Item = &'a str> {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        cue(concat!(
            r"\b((tiny|small|minor|trivial|quick|easy|simple|medium(-sized)?|large|big|major|huge|",
            r"low|high)[ -](change|job|task|fix|effort|undertaking|piece of work)|story points?|",
            r"(liten|litet|enkel|enkelt|snabb|stor|stort) ",
            r"(ändring|jobb|insats|uppgift|arbete|fix))\b",
        ))
    });
    // A job or a task can be a thing in the system, and so is the work only if something is said to be one.
    static THING: LazyLock<Regex> = LazyLock::new(|| cue("(job|task)$"));
    static CALLING: LazyLock<Regex> =
        LazyLock::new(|| cue(r"(^|\b(is|be|like|looks|seems|as) |['’]s |[:,] )(an? )?(\w+y )?$"));
    let is_hint = move |sentence: &&str| {
        SIZE.find_iter(sentence).any(|hint| {
            let is_thing = protocol == Protocol::Current
                && THING.is_match(hint.as_str())
                && !CALLING.is_match(&sentence[..hint.start()]);
            !is_thing && !source.to_lowercase().contains(&hint.as_str().to_lowercase())
        })
    };
    sentences(if SIZE.is_match(text) { text } else { "" })
        .filter(is_hint)
        .chain(protocol.estimates(text, source))
}

#[cfg(test)]
mod tests {
    use super::super::documents::{Impact, Spec};
    use super::*;

    fn spec_defects(spec: &str, request: &str) -> Vec<String> {
        super::spec_defects(spec, request, Protocol::Current)
    }

    fn impact_defects(impact: &str, spec: &str) -> Vec<String> {
        super::impact_defects(impact, spec, Protocol::Current)
    }

    fn spec(solution: &str, points: usize) -> String {
        let spec = Spec {
            title: "Filter".into(),
            problem: "Orders are hard to find.\n## Assumptions".into(),
            solution: solution.into(),
            done_when: vec!["1. It filters.".into(); points],
            assumptions: vec!["A secret".into()],
            ..Spec::default()
        };
        spec.markdown()
    }

    fn impact(verification: &str, spec: &str) -> String {
        let impact = Impact {
            verification: verification.into(),
            splitting: "It cannot be.".into(),
            consequence_of_failure: "Orders are hidden.".into(),
            ..Impact::default()
        };
        impact.markdown(spec, None)
    }

    #[test]
    fn a_spec_has_its_sections_two_to_five_points_and_no_reviewer_block() {
        let defects = |spec: &str| spec_defects(spec, "").join("\n");
        assert_eq!([2, 5].map(|points| defects(&spec("Add it.", points))), ["", ""]);
        assert!([1, 6].iter().all(|n| defects(&spec("Add it.", *n)).contains("2 to 5")));
        assert!(defects(&spec(" ", 2)).contains("nothing under \"Solution\""));
        assert!(defects(&spec("Add it.", 2).replace("# Filter", "")).contains("no title"));
        assert!(defects(&(spec("Add it.", 2) + "## Open choices\nx")).contains("reviewer's block"));
        assert!(!spec("Add it.", 2).contains("A secret"));
    }

    #[test]
    fn a_spec_in_swedish_is_read() {
        let spec = "# Filter\r\n**Problem**\r\nx\r\n## Lösning\r\ny\r\n## Klart när\r\n1. a\r\n2. b\r\n## Ingår inte\r\nz";
        assert_eq!(spec_defects(spec, ""), [""; 0]);
    }

    #[test]
    fn a_run_of_the_first_protocol_refuses_what_it_refused_before() {
        let refusals = |text| {
            [Protocol::First, Protocol::Current]
                .map(|protocol| super::spec_defects(&spec(text, 2), "", protocol).len())
        };
        assert_eq!(refusals("The retry takes 2 hours to give up."), [1, 0]);
        assert_eq!(refusals("About half a sprint."), [0, 1]);
    }

    #[test]
    fn an_analysis_has_its_sections_and_no_hint_of_size() {
        let spec = spec("Add it.", 2);
        let defects = |verification| impact_defects(&impact(verification, &spec), &spec).join("\n");
        assert_eq!(defects("Open the list. Schedule a large task."), "");
        assert!(defects("").contains("nothing under \"Verification\""));
        for text in [
            "It is a small change.",
            "It is a fairly big job.",
            "En liten ändring.",
            "About 3 days of work.",
        ] {
            assert!(defects(text).contains("hint at size"), "{text}");
        }
    }

    #[test]
    fn the_specs_own_words_are_no_hint_of_size() {
        let spec = spec("Simple job definitions are listed.", 2);
        assert_eq!(impact_defects(&impact("The sample is a simple job.", &spec), &spec), [""; 0]);
    }

    #[test]
    fn an_analysis_of_another_spec_is_refused() {
        let (ours, theirs) = (spec("Add it.", 2), spec("Add it.", 3));
        assert!(impact_defects(&impact("Look.", &theirs), &ours)[0].contains("another spec"));
        assert_eq!(impact_defects(&impact("Look.", &ours), &ours.replace('\n', "\r\n")), [""; 0]);
    }
}
