use proptest::collection::vec;
use proptest::prelude::*;
use strum::VariantArray;

use super::*;
use crate::savings::testing::{amount, candidate, cost_line, school, with_file};
use crate::savings::{AffectedLine, Band, Distribution, NewCost};

fn on(ground: &Ground, candidate: &Candidate) -> Ruling {
    let rules = Rules { draws: 500, ..Rules::default() };
    Validator::new(rules, 0).unwrap().validate(candidate, ground, 0)
}

fn judge(candidate: &Candidate) -> Ruling {
    on(&Ground::Baseline(school().into()), candidate)
}

fn text(body: &str) -> Ground {
    with_file("a.md", body, |path| {
        Ground::Text(Bundle::read(path.parent().unwrap()).unwrap().into())
    })
}

fn banded(mut candidate: Candidate, code: &str, low: f64, high: f64) -> Candidate {
    candidate.assumptions.insert(code.into(), Band { low, high, distribution: Default::default() });
    candidate
}

fn with_figures(code: &str, quantity: f64, unit_price: f64, claim: f64) -> Candidate {
    let line = AffectedLine {
        code: code.into(),
        quantity: Some(quantity),
        unit_price: Some(unit_price),
        ..Default::default()
    };
    Candidate { lines: vec![line], ..candidate(&[], claim) }
}

#[track_caller]
fn assert_rejected(ruling: Ruling, gate: ClaimGate, words: &str) {
    assert_eq!((ruling.outcome, ruling.gate), (Validity::Rejected, Some(gate)), "{ruling:?}");
    assert!(ruling.reason.as_ref().unwrap().contains(words), "{:?}", ruling.reason);
}

#[test]
fn shape_rejects_what_makes_no_sense() {
    let one = || candidate(&["21.1"], 1.0);
    let mut lognormal = banded(one(), "21.1", 0.0, 900.0);
    lognormal.assumptions.get_mut("21.1").unwrap().distribution = Distribution::Lognormal;
    for (candidate, words) in [
        (candidate(&[], 1.0), "no cost line"),
        (candidate(&["21.1", "21.1"], 1.0), "`21.1` is repeated"),
        (candidate(&["21.1"], 0.0), "positive"),
        (candidate(&["21.1"], -5.0), "positive"),
        (candidate(&["21.1"], f64::NAN), "finite"),
        (candidate(&["unknown"], f64::INFINITY), "finite"),
        (with_figures("21.1", 1e300, 850.0, 1.0), "too large"),
        (banded(one(), "21.1", 900.0, 950.0), "does not hold its unit price, 850"),
        (banded(with_figures("21.1", 1250.0, 870.0, 1.0), "21.1", 860.0, 950.0), "price, 850"),
        (banded(one(), "21.1", 950.0, 800.0), "backwards"),
        (banded(one(), "21.1", -1.0, 900.0), "below zero"),
        (banded(one(), "21.1", 1.0, 1e17), "too large"),
        (banded(one(), "24.2", 40.0, 45.0), "not an affected line"),
        (lognormal, "lognormal"),
    ] {
        assert_rejected(judge(&candidate), ClaimGate::Shape, words);
    }
}

#[test]
fn baseline_wants_priced_lines_with_the_same_figures() {
    for (candidate, words) in [
        (candidate(&["21.10"], 1.0), "such as `21.1`, `24.2`, `36.1`"),
        (candidate(&["77.1"], 1.0), "no price"),
        (with_figures("21.1", 1312.51, 850.0, 1.0), "use 1250"),
        (with_figures("21.1", 1250.0, 807.49, 1.0), "use 850"),
    ] {
        assert_rejected(judge(&candidate), ClaimGate::Baseline, words);
    }
    let at_the_edge = judge(&with_figures("21.1", 1312.5, 892.5, 1.0));
    assert_eq!(
        (at_the_edge.outcome, at_the_edge.limit),
        (Validity::Validated, Some(amount(318_750.0)))
    );
}

#[test]
fn a_repeated_code_must_be_told_apart() {
    let lines = [10.0, 20.0, 30.0].map(|price| cost_line("1", 1.0, Some(price)));
    let ground = Ground::Baseline(Baseline::new(lines.into()).into());
    assert_rejected(on(&ground, &candidate(&["1"], 1.0)), ClaimGate::Baseline, "`1#1` to `1#3`");
    assert_eq!(on(&ground, &candidate(&["1#1", "1#3"], 1.0)).limit, Some(amount(12.0)));
}

#[test]
fn a_claim_equal_to_its_limit_passes() {
    // In floats, 0.3 * (3 * 0.7) is 0.6299999999999999.
    let ground = Ground::Baseline(Baseline::new(vec![cost_line("1", 3.0, Some(0.7))]).into());
    assert_eq!(on(&ground, &candidate(&["1"], 0.63)).outcome, Validity::Validated);
    assert_rejected(on(&ground, &candidate(&["1"], 0.630_000_1)), ClaimGate::P90, "at most 0.63");
}

#[test]
fn without_bands_the_simulation_is_degenerate() {
    let ruling = judge(&candidate(&["24.2"], 900_000.0));
    let forecast = &ruling.assessment.as_ref().unwrap().forecast;
    assert_eq!(forecast.percentiles.map(|p| p.value), [amount(612_000.0); 3]);
    assert_eq!((forecast.degenerate, forecast.chance), (true, 0.0));
    assert_rejected(ruling, ClaimGate::P90, "above 612000");
}

#[test]
fn a_wide_band_buys_no_room_and_a_low_one_takes_some() {
    let wide = judge(&banded(candidate(&["21.1"], 320_000.0), "21.1", 800.0, 5000.0));
    assert_rejected(wide, ClaimGate::Nominal, "at most 318750");
    let low = judge(&banded(candidate(&["21.1"], 318_000.0), "21.1", 400.0, 850.0));
    assert_rejected(low, ClaimGate::P90, "90th percentile");
}

#[test]
fn a_method_is_capped_however_it_is_named() {
    let plain = || candidate(&["36.1"], 150_000.0);
    for candidate in [
        Candidate { method: Some("Energy_Efficiency".into()), ..plain() },
        Candidate { measure: " ENERGY efficiency".into(), method: Some("other".into()), ..plain() },
        Candidate { inherited_methods: vec!["energy-efficiency".into()], ..plain() },
    ] {
        assert_eq!(judge(&candidate).limit, Some(amount(112_500.0)));
        assert_rejected(judge(&candidate), ClaimGate::MethodCap, "15% of lines that cost 750000");
    }
    assert_eq!(judge(&plain()).outcome, Validity::Validated);
}

#[test]
fn without_a_baseline_nothing_is_validated() {
    let ground = text("Process 1.10.4 covers the rigging.");
    assert_eq!(on(&ground, &candidate(&["1.10.4"], 1.0)).outcome, Validity::Unanchored);
    assert_eq!(
        on(&ground, &with_figures("1.10.4", 10.0, 10.0, 30.0)).outcome,
        Validity::Unanchored
    );
    assert_rejected(
        on(&ground, &with_figures("1.10.4", 10.0, 10.0, 31.0)),
        ClaimGate::P90,
        "at most 30",
    );
    assert_rejected(on(&ground, &candidate(&["1.10"], 1.0)), ClaimGate::Grounding, "`1.10`");
}

#[test]
fn rules_out_of_range_are_all_named() {
    let rules = Rules { cap: amount(30.0), draws: 0, correlation: -0.2, ..Rules::default() };
    let error = Validator::new(rules, 0).unwrap_err().to_string();
    assert!(
        ["`cap` is 30", "`draws` is 0", "`correlation` is -0.2"]
            .iter()
            .all(|part| error.contains(part))
    );
}

#[test]
fn a_method_cap_that_is_set_leaves_the_others_in_force() {
    let energy_cap = |method_caps| {
        let rules = serde_json::json!({
            "cap": 0.3, "tolerance": 0.05, "draws": 1e3, "correlation": 0, "method_caps": method_caps
        });
        let rules: Rules = serde_json::from_value(rules).unwrap();
        rules.method_cap("energy_efficiency").map(|(_, cap)| cap.to_f64())
    };
    assert_eq!(energy_cap(serde_json::json!({"reuse": 0.1})), Some(0.15));
    assert_eq!(energy_cap(serde_json::json!({"Energy efficiency": 1})), Some(1.0));
}

fn sound_candidates() -> impl Strategy<Value = Candidate> {
    let band = (0.1..=1.0, 1.0..3.0, proptest::sample::select(Distribution::VARIANTS));
    let lines = proptest::sample::subsequence(
        vec![("21.1", 850.0), ("24.2", 42.5), ("36.1", 187_500.0)],
        1..=3,
    );
    (lines, vec(proptest::option::of(band), 3), any::<bool>(), 1.0..1.5e6).prop_map(
        |(lines, bands, capped, claim)| {
            let mut candidate =
                candidate(&lines.iter().map(|line| line.0).collect::<Vec<_>>(), claim);
            candidate.method = capped.then(|| "energy_efficiency".into());
            for ((code, price), band) in lines.into_iter().zip(bands) {
                candidate.assumptions.extend(band.map(|(low, high, distribution)| {
                    (code.into(), Band { low: low * price, high: high * price, distribution })
                }));
            }
            candidate
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn a_lower_claim_is_never_judged_worse(high in sound_candidates(), share in 0.01..1.0) {
        let low = Candidate { claimed_saving: high.claimed_saving * share, ..high.clone() };
        let (low, high) = (judge(&low), judge(&high));
        prop_assert!(low.outcome >= high.outcome);
        prop_assert!(low.gate.is_none() || low.gate >= high.gate);
        let (low, high) = (low.assessment.unwrap().forecast, high.assessment.unwrap().forecast);
        prop_assert_eq!(low.percentiles, high.percentiles);
        prop_assert!(low.chance >= high.chance);
    }

    #[test]
    fn the_advised_claim_is_the_highest_that_passes(candidate in sound_candidates()) {
        let advised = judge(&candidate).assessment.unwrap().max_claim.to_f64();
        let outcome = |claimed_saving| judge(&Candidate { claimed_saving, ..candidate.clone() }).outcome;
        prop_assert_eq!((outcome(advised), outcome(advised + 0.01)), (Validity::Validated, Validity::Rejected));
    }

    #[test]
    fn no_figures_are_validated_without_a_baseline(numbers in any::<[f64; 5]>(), sound in 1.0..1e9) {
        let ground = text("1");
        let [quantity, price, claim, low, high] = numbers;
        for candidate in [
            banded(with_figures("1", quantity, price, claim), "1", low, high),
            banded(with_figures("1", quantity, sound, 1.0), "1", low.abs(), sound),
        ] {
            prop_assert_ne!(on(&ground, &candidate).outcome, Validity::Validated);
        }
    }
}

/// A candidate that gives these lines' quantities after the measure.
fn computed(lines: &[(&str, f64)], claim: f64) -> Candidate {
    let line = |&(code, after): &(&str, f64)| AffectedLine {
        quantity_after: Some(after),
        ..AffectedLine::named(code)
    };
    Candidate { lines: lines.iter().map(line).collect(), ..candidate(&[], claim) }
}

#[test]
fn a_claim_is_held_to_its_own_figures_less_its_new_costs() {
    let ramp = |claim| Candidate {
        new_costs: vec![NewCost { description: "Ramp".into(), amount: 30_000.0 }],
        ..computed(&[("21.1", 1000.0)], claim)
    };
    assert_eq!(judge(&ramp(182_500.0)).outcome, Validity::Validated);
    assert_rejected(judge(&ramp(182_500.01)), ClaimGate::Arithmetic, "claim at most 182500");
    // A line that grows counts against the saving.
    assert_rejected(
        judge(&computed(&[("21.1", 1000.0), ("36.1", 6.0)], 1.0)),
        ClaimGate::Arithmetic,
        "above -162500",
    );
    assert_rejected(judge(&computed(&[("21.1", -1.0)], 1.0)), ClaimGate::Shape, "below zero");
    let mut rebate = ramp(1.0);
    rebate.new_costs[0].amount = -5.0;
    assert_rejected(judge(&rebate), ClaimGate::Shape, "not negative");
}

#[test]
fn a_line_makes_no_room_for_a_claim_on_another() {
    let limit = |other| judge(&computed(&[("21.1", 750.0), ("24.2", other)], 425_000.0)).limit;
    assert_eq!(limit(48_000.0), Some(amount(318_750.0)));
    assert_eq!(limit(47_999.0), Some(amount(318_792.5)));
    let padded = judge(&computed(&[("36.1", 2.0), ("24.2", 45_500.0)], 481_250.0));
    assert_rejected(padded, ClaimGate::Nominal, "claim at most 331250");
}

#[test]
fn a_figure_that_is_rounded_both_before_and_after_saves_nothing() {
    let mut rounded = with_figures("21.1", 1200.0, 850.0, 1.0);
    rounded.lines[0].quantity_after = Some(1200.0);
    assert_rejected(judge(&rounded), ClaimGate::Arithmetic, "nothing can be claimed");
}

#[test]
fn the_computed_saving_is_what_is_simulated() {
    let mut candidate = banded(computed(&[("21.1", 1000.0)], 1.0), "21.1", 700.0, 1000.0);
    candidate.assumptions.get_mut("21.1").unwrap().distribution = Distribution::Uniform;
    candidate.new_costs.push(NewCost { description: String::new(), amount: 200_000.0 });
    let percentiles = judge(&candidate).assessment.unwrap().forecast.percentiles;
    for (percentile, price) in percentiles.iter().zip([730.0, 850.0, 970.0]) {
        let miss = percentile.value.to_f64() - (250.0 * price - 200_000.0);
        assert!(miss.abs() < 4.0 * percentile.standard_error, "{percentile:?} at {price}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn an_unchanged_line_changes_no_ruling(after in 0..2000_u32, claim in 1..600_000_u32) {
        let ruling = |lines| {
            let Ruling { outcome, gate, limit, .. } = judge(&computed(lines, claim.into()));
            (outcome, gate, limit)
        };
        let lines = [("21.1", after.into()), ("24.2", 48_000.0)];
        prop_assert_eq!(ruling(&lines), ruling(&lines[..1]));
    }
}
