use itertools::Itertools;

use super::*;
use crate::Tokens;

fn cut(bundle: &Bundle, question: &str, limits: Limits) -> Cut {
    Cut::make(bundle, question, limits, &Scope::default()).unwrap()
}

#[test]
fn scores_are_bm25() {
    let files = [("1.md", "rock rock sand"), ("2.md", "sand"), ("3.md", "clay silt")];
    let bundle = Bundle::read(folder(&files).path()).unwrap();
    let index = bundle.concepts();
    let hits = index.rank("the rocks");
    // With the file's name, the lengths are 4, 2 and 3.
    let expected = (1.0_f64 + 2.5 / 1.5).ln() * 2.0 * 2.2 / (2.0 + 1.2 * (0.25 + 0.75 * 4.0 / 3.0));
    assert!(hits.len() == 1 && (hits[0].score - expected).abs() < 1e-12, "{hits:?}");
    assert_eq!(index.rank("sand").iter().map(|hit| hit.document.id).collect_vec(), ["2", "1"]);
}

#[test]
fn every_concept_is_delivered_or_withheld_under_a_rule() {
    let bundle = school();
    let tally = |limits| cut(&bundle, "less blasting of rock", limits).tally();
    let limits = Limits { floor: 0.0, ..Limits::default() };
    assert_eq!(tally(limits), "2 delivered, 3 withheld (1 verdict, 2 no_match)");
    assert!(tally(Limits { floor: 0.9, ..limits }).ends_with("2 no_match, 1 below_floor)"));
    let budget = bundle.concepts().get("ground/rock/blasting").unwrap().framed_tokens();
    assert!(tally(Limits { budget, ..limits }).ends_with("2 no_match, 1 over_budget)"));
    let scoped = Cut::make(&bundle, "rock", limits, &scope(&bundle, "ground")).unwrap();
    assert_eq!(scoped.tally(), "1 delivered, 4 withheld (1 verdict, 2 out_of_scope, 1 no_match)");
}

#[test]
fn a_prompt_gets_normal_text_and_only_counts_of_the_rest() {
    let bundle = school();
    let admitted =
        cut(&bundle, "café", Limits::default()).admit(&bundle, &Scope::default()).unwrap();
    let text = admitted.text(Rest::Unreachable);
    assert!(
        text.contains("Café pumps") && text.contains("3 no_match") && text.contains("no proof")
    );
    assert!(!text.contains("blasting") && !text.contains("read_file"));
    assert!(admitted.text(Rest::Reachable).contains("read_file"));
}

#[test]
fn the_gate_refuses_whatever_is_not_true_to_the_bundle() {
    let bundle = school();
    let good = cut(&bundle, "blasting", Limits::default());
    let refusal = |tamper: fn(&mut Cut)| {
        let mut cut = good.clone();
        tamper(&mut cut);
        cut.admit(&bundle, &Scope::default()).unwrap_err().to_string()
    };
    assert!(refusal(|cut| cut.question.clear()).contains("no question"));
    assert!(refusal(|cut| cut.delivered.push(cut.delivered[0].clone())).contains("twice"));
    assert!(refusal(|cut| cut.bundle_id = "road".into()).contains("`school` is mounted"));
    assert!(refusal(|cut| cut.r#ref = Hash::of("older")).contains("stale"));
    assert!(refusal(|cut| cut.delivered[0].text.push('!')).contains("another text"));
    assert!(refusal(|cut| cut.delivered[0].sha256.push('0')).contains("SHA-256"));
    assert!(refusal(|cut| drop(cut.withheld.remove(0))).contains("does not add up"));
    assert!(refusal(|cut| cut.withheld[0].concept_id.push('x')).contains("does not add up"));
    let verdict =
        |cut: &mut Cut| cut.delivered[0].concept_id = cut.withheld.pop().unwrap().concept_id;
    assert!(refusal(verdict).contains("`verdicts/v1`, which is no concept that agents may see"));
    let outside = good.admit(&bundle, &scope(&bundle, "ground-water")).unwrap_err();
    assert!(outside.to_string().contains("outside the folders"));
}

#[test]
fn an_empty_cut_is_refused_with_its_counts_question_and_ref() {
    let bundle = school();
    let refusal = |question, budget| {
        let cut = cut(&bundle, question, Limits { budget: Tokens(budget), ..Limits::default() });
        cut.admit(&bundle, &Scope::default()).unwrap_err().to_string()
    };
    let off_topic = refusal("What is the weather on Mars?", 1000);
    for part in ["on Mars?", &bundle.mount().r#ref.to_string(), "0 delivered, 5 withheld"] {
        assert!(off_topic.contains(part), "{off_topic}");
    }
    assert!(refusal("blasting", 3).contains("raise the cut's token budget"));
}
