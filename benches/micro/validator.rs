//! The validator, which is nearly all Monte Carlo.

use std::sync::Arc;

use divan::{Bencher, black_box, counter::ItemsCount};
use serde_json::json;
use svep::savings::{Amount, Approach, Baseline, CostLine, Ground, Rules, Validator};

const LINES: usize = 8;

#[divan::bench(args = ["triangular", "pert", "uniform", "normal", "lognormal"])]
fn candidate_of_eight_lines(bencher: Bencher, distribution: &str) {
    let codes: Vec<String> = (1..=LINES).map(|line| format!("21.{line}")).collect();
    let line = |code: &String| CostLine {
        code: Some(code.clone()),
        quantity: Amount::new(100.0),
        unit_price: Amount::new(850.0),
        total: Amount::new(85_000.0),
        ..CostLine::default()
    };
    let ground = Ground::Baseline(Arc::new(Baseline::new(codes.iter().map(line).collect())));
    let band = json!({"low": 800, "high": 950, "distribution": distribution});
    let bands: serde_json::Map<_, _> =
        codes.iter().map(|code| (code.clone(), band.clone())).collect();
    let approach =
        json!({"label": "Less", "codes": codes, "claimed_saving": 1000, "assumptions": bands});
    let candidate = serde_json::from_value::<Approach>(approach).unwrap().candidate();
    let validator = Validator::new(Rules::default(), 1).unwrap();
    bencher
        .counter(ItemsCount::new(LINES * validator.rules().draws))
        .bench(|| validator.validate(black_box(&candidate), &ground, 0));
}
