//! The simulation's tables.

use super::*;
use crate::support::Output;

#[test]
fn every_table_is_the_same_on_one_and_two_threads() {
    let sandbox = Sandbox::new();
    for threads in ["1", "2"] {
        let run = format!(
            "run validate {COSTS} {MANDATE} --set correlation=0.4 --set draws=700 --out {threads}"
        );
        let output = sandbox.command(&run).env("RAYON_NUM_THREADS", threads).output().unwrap();
        Output::from(output).exits(0);
    }
    for table in ["candidates", "candidate_lines", "histograms", "samples", "portfolio"] {
        assert_eq!(sandbox.rows("1", table), sandbox.rows("2", table), "{table}");
    }
}

#[test]
fn percentiles_are_those_of_all_the_samples_however_few_are_kept() {
    let sandbox = Sandbox::new();
    let run = |more| {
        sandbox.svep(&format!("run validate {COSTS} {MANDATE} --set draws=1001 {more}")).exits(0)
    };
    run("--out all");
    run("--out few --set keep_draws=3");
    run("--out reseeded --set keep_draws=0 --seed 5");

    let samples = sandbox.rows("all", "samples");
    let of_a1 = samples.iter().filter(|row| row["candidate_id"] == "a1");
    let mut savings: Vec<f64> = of_a1.map(|row| row["saving"].as_f64().unwrap()).collect();
    savings.sort_by(f64::total_cmp);
    let a1 = &sandbox.rows("all", "candidates")[0];
    for (column, rank) in [("p10", 100), ("p50", 500), ("p90", 900)] {
        assert!((a1[column].as_f64().unwrap() - savings[rank]).abs() < 0.01, "{column}");
    }

    let percentiles = |dir| pick(&sandbox, dir, "candidates", "p10 p50 p90 p90_se chance");
    assert_eq!(percentiles("all"), percentiles("few"));
    assert_ne!(percentiles("all"), percentiles("reseeded"));
    assert_eq!(sandbox.rows("all", "histograms"), sandbox.rows("few", "histograms"));
    assert_eq!((samples.len(), sandbox.rows("few", "samples").len()), (5 * 1001, 5 * 3));
    assert_eq!(pick(&sandbox, "few", "portfolio", "draws keep_draws"), json!([[1001, 3]]));
}

#[test]
fn the_wider_band_drives_the_variance() {
    let sandbox = Sandbox::new();
    sandbox.svep(&format!("run validate {COSTS} {MANDATE} --out run")).exits(0);
    let lines = sandbox.rows("run", "candidate_lines");
    let share = |id: &str, code: &str| {
        let line = lines.iter().find(|line| line["candidate_id"] == id && line["code"] == code);
        line.unwrap()["variance_share"].as_f64()
    };
    assert_eq!((share("a1", "21.1"), share("a2", "24.2")), (Some(1.0), None));
    // The lines' standard deviations are 1250 * 31.18 and 48000 * 3.350.
    assert!((share("a4", "24.2").unwrap() - 0.9445).abs() < 0.004);
}

#[test]
fn variants_meet_the_same_draws() {
    let sandbox = Sandbox::new();
    let variants = "--variant usual --variant half --set half.cap=0.15 --set draws=500";
    sandbox.svep(&format!("run validate {COSTS} {MANDATE} {variants} --out run")).exits(0);
    let samples = sandbox.rows("run", "samples");
    let savings = |variant: &'static str| {
        let own = samples.iter().filter(move |row| row["variant"] == variant);
        own.map(|row| row["saving"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let doubled: Vec<f64> = savings("half").iter().map(|saving| 2.0 * saving).collect();
    assert_eq!((doubled.len(), doubled), (5 * 500, savings("usual")));
}
