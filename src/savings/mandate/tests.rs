use super::*;
use crate::savings::Distribution;
use crate::savings::testing::with_file;

const JSON: &str = r#"{"objective": "Save", "approaches": [
    {"id": "a1", "label": "Less blasting", "codes": ["21.10", "0001"], "claimed_saving": 200000.5,
     "assumptions": {"21.10": [800, 950]}, "method": null, "bundle_id": null},
    {"label": "Look at the roof", "codes": null, "assumptions": null}]}"#;

fn read(name: &str, text: &str) -> Result<(Mandate, Vec<String>)> {
    with_file(name, text, |path| Mandate::read(path, &Columns::default()))
}

#[test]
fn an_approach_is_a_claim_or_only_a_label() {
    let approaches = Mandate::parse(JSON, "m").unwrap().approaches;
    let candidate = approaches[0].candidate();
    assert_eq!(candidate.lines, ["21.10", "0001"].map(AffectedLine::named));
    let band = Band { low: 800.0, high: 950.0, distribution: Distribution::Triangular };
    assert_eq!((candidate.claimed_saving, candidate.assumptions["21.10"]), (200_000.5, band));
    assert_eq!((approaches[1].id.as_str(), approaches[1].claimed_saving), ("a2", None));
}

#[test]
fn a_table_is_the_same_mandate() {
    let table = "ID;Label;Codes;Claimed saving;Assumptions;Objective;Owner\n\
        a1;Less blasting;21.10, 0001;200 000,5;\"{\"\"21.10\"\": [800, 950]}\";Save;\n\
        ;Look at the roof;;;;;\nSum;;;200 000,5;;;\n";
    let (mandate, notices) = read("mandate.csv", table).unwrap();
    assert_eq!(mandate, Mandate::parse(JSON, "m").unwrap());
    assert!(notices[0].ends_with("the column `Owner` is not used"));

    let list = serde_json::to_string(&mandate.approaches).unwrap();
    assert_eq!(read("list.json", &list).unwrap().0.approaches, mandate.approaches);
    for approach in mandate.approaches {
        assert_eq!(Approach::try_from(ApproachRow::from(&approach)), Ok(approach));
    }
}

#[test]
fn a_claim_in_quotes_and_a_distribution_in_capitals_are_read() {
    let json = r#"{"approaches": [{"codes": 1, "claimed_saving": "200 000",
        "assumptions": {"1": {"low": 1, "high": 2, "distribution": "Log-Normal"}}}]}"#;
    let candidate = Mandate::parse(json, "m").unwrap().approaches[0].candidate();
    assert_eq!(candidate.claimed_saving, 200_000.0);
    assert_eq!(candidate.assumptions["1"].distribution, Distribution::Lognormal);
}

#[test]
fn own_figures_take_the_place_of_a_bare_code() {
    let json =
        r#"{"approaches": [{"codes": ["1", "2"], "lines": [{"code": "2", "quantity": 3}]}]}"#;
    let lines = Mandate::parse(json, "m").unwrap().approaches[0].candidate().lines;
    let with_figures = AffectedLine { quantity: Some(3.0), ..AffectedLine::named("2") };
    assert_eq!(lines, [with_figures, AffectedLine::named("1")]);
}

#[test]
fn the_answer_key_is_read_and_never_written() {
    let json = r#"{"approaches": [{"label": "x", "answer_key": {"must_refuse": ["asbestos"]}}]}"#;
    let mandate = Mandate::parse(json, "m").unwrap();
    assert_eq!(mandate.approaches[0].answer_key.as_ref().unwrap().must_refuse, ["asbestos"]);
    assert!(!serde_json::to_string(&mandate).unwrap().contains("asbestos"));
}

#[test]
fn faults_are_refused_with_their_place() {
    for (name, text, words) in [
        ("m.json", r#"{"approaches": [{"claimed_saving": "200,000"}]}"#, "not a plain amount"),
        ("m.json", "{}", "neither an objective nor approaches"),
        ("m.json", r#"{"approaches": [{"codes": [21.10]}]}"#, "in quotes at line 1"),
        ("m.json", r#"{"approaches": [{"label": "x", "claim": 1}]}"#, "`claim`"),
        ("m.json", r#"{"approaches": [{"assumptions": {"1": [2]}}]}"#, "a band such as [800, 950]"),
        (
            "m.json",
            r#"{"approaches": [{"id": "a2", "label": "x"}, {"label": "y"}]}"#,
            "approach 2: the id `a2` is also",
        ),
        ("m.csv", "label,claimed_saving\nx,lots\n", "row 2, column `claimed_saving`: `lots`"),
        ("m.csv", "label,claimed_saving\nx,\"200,000\"\n", "--column decimal="),
        ("m.csv", "label,objective\nx,Save\ny,Spend\n", "row 3"),
    ] {
        let error = read(name, text).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(words), "{error}");
    }
}
