use minijinja::value::Serde;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::graph::Place;

fn row() -> serde_json::Value {
    json!({
        "amount": "5.50", "limit": "100", "hours": 12, "answer": "It takes 3 days - or 14.",
        "flag": "False", "gap": null, "tags": ["a", "7"], "meta": {"score": 4},
        "reply": "```json\n{\"score\": 2}\n```", "previous.cost": 100,
    })
}

fn compile(source: &str) -> Result<Expression> {
    let row = row();
    let typed = |(name, value): (&String, &serde_json::Value)| {
        (name.clone(), ValueType::of_value(&Serde(value).into()))
    };
    let known: Vec<_> = row.as_object().unwrap().iter().map(typed).collect();
    let source = Placed { value: source.to_owned(), place: Place::named("--where") };
    Expression::compile(&source, &known, no_params)
}

fn value(source: &str) -> Result<serde_json::Value> {
    Ok(json!(compile(source)?.evaluate(|name| Serde(&row()[name]).into())?))
}

#[test]
fn values_are_what_a_person_would_work_out() {
    for (source, expected) in [
        ("amount > 100", json!(false)),
        ("amount < limit", json!(true)),
        ("amount == 5.5", json!(true)),
        ("'007' == '7'", json!(false)),
        ("1 < amount < 6", json!(true)),
        ("amount + limit", json!(105.5)),
        ("'$' + amount + limit", json!("$5.50100")),
        ("hours / 8", json!(1.5)),
        ("-hours // 5", json!(-3)),
        ("110 < 1.1 * previous.cost", json!(false)),
        ("'2024-02-01' > '2024-01-31'", json!(true)),
        ("flag == false and not flag", json!(true)),
        ("7 in tags and 'b' not in tags and 14 in answer", json!(true)),
        ("tags[-1] * meta.score + reply.score", json!(30)),
        ("(tags + ['c'])[1:]", json!(["7", "c"])),
        ("Answer | words", json!(6)),
        ("tokens('one two')", json!(2)),
        (r"answer | extract('(\d+) days') >= 3", json!(true)),
        (r"answer | extract_all('\d+') | max", json!(14)),
        ("['9', '10', '2.50'] | sort", json!(["2.50", "9", "10"])),
        ("['9', '10'] | sort(reverse=true) | first", json!("10")),
        ("['9', '10', 'a'] | sort", json!(["10", "9", "a"])),
        ("['9', '', '10'] | max", json!(10)),
        ("['9', '', '10'] | sum", json!(19)),
        ("([{'n': '10'}, {'n': '9'}] | sort(attribute='n'))[0].n", json!("9")),
        ("([{'n': '9'}, {}, {'n': '10'}] | max(attribute='n')).n", json!("10")),
        (r"answer | extract_all('\d+') | select('>', 5) | list", json!(["14"])),
        (r"answer is matches('(?i)\bit\b') and reply is not json", json!(true)),
        ("reply | fromjson == {'score': 2}", json!(true)),
        ("amount | round", json!(6.0)),
    ] {
        assert_eq!(value(source), Ok(expected), "{source}");
    }
}

#[test]
fn what_is_unknown_stays_unknown() {
    for source in ["gap > 1", "not (gap > 1)", "gap + 1", "gap | length", "meta.other", "0 / 0"] {
        assert_eq!(value(source), Ok(json!(null)), "{source}");
    }
    for source in ["not gap", "gap == none", "gap != 1", "gap > 1 or true", "gap | default(1) == 1"]
    {
        assert_eq!(value(source), Ok(json!(true)), "{source}");
    }
    assert_eq!(value("[gap == '', gap != '', gap == ' ']"), Ok(json!([true, false, false])));
    assert_eq!(value("gap > 1 and false"), Ok(json!(false)));
    assert_eq!(value("gap > 1 or false"), Ok(json!(null)));
}

#[test]
fn mistakes_are_refused_before_any_row() {
    for (source, message) in [
        ("amuont > 1", "unknown variable `amuont`"),
        ("previous.cots", "unknown variable `previous.cots`"),
        ("false and answer | lenght", "unknown filter `lenght`"),
        ("len(answer)", "unknown filter `len`"),
        ("answer is big", "unknown test `big`"),
        ("answer | matches", "`matches`: missing argument"),
        ("answer | matches('(')", "`(` is not a regular expression: unclosed group"),
        ("answer.lower()", "values have no methods"),
        ("hours == 'many'", "a number cannot be compared with the text \"many\""),
        ("tags > 1", "a list cannot be compared with the number 1"),
        ("tags * 2", "arithmetic needs numbers, and not a list"),
        ("hours >", "syntax error"),
    ] {
        let error = compile(source).unwrap_err().to_string();
        assert!(error.starts_with(&format!("--where: {message}")), "{source}: {error}");
    }
}

#[test]
fn a_value_that_makes_no_sense_is_named() {
    let error = value("answer >= 4").unwrap_err().to_string();
    let cause = "the text \"It takes 3 days - or 14.\" cannot be compared with the number 4";
    assert!(error.starts_with(&format!("--where: in `answer >= 4`: {cause}")), "{error}");
    for source in ["answer * 2", "answer.score", "answer | fromjson", "answer > limit", "hours % 0"]
    {
        assert!(compile(source).is_ok() && value(source).is_err(), "{source}");
    }
}

#[test]
fn types_are_known_beforehand() {
    use ValueType::{Any, Bool, Integer, List, Number, Text};
    for (source, expected) in [
        ("hours * 2", Integer),
        ("hours / 8", Number),
        ("amount + 1", Number),
        ("hours if flag", Integer),
        ("1 if flag else 0.5", Number),
        ("answer and hours > 1", Bool),
        ("answer ~ hours", Text),
        ("answer | split(',')", List),
        ("meta.score", Any),
    ] {
        assert_eq!(compile(source).unwrap().value_type(), expected, "{source}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn numbers_as_text_compare_as_the_numbers_do(a in -9999..9999, b in -9999..9999) {
        let [x, y] = [a, b].map(|cents| format!("{:.2}", f64::from(cents) / 100.0));
        for source in [format!("'{x}' < {y}"), format!("'{x}' < '{y}'"), format!("{y} > '{x}'")] {
            prop_assert_eq!(value(&source), Ok(json!(a < b)));
        }
    }
}
