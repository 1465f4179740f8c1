use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn reader(labels: &[&str]) -> Reader {
    let labels: Vec<Value> = labels.iter().map(|label| (*label).into()).collect();
    Reader::new(Labels::new(labels.iter(), Notation::default()), Some("priority"))
}

/// Each line of `cases` is a reply, ` => `, and what is read from it. `-` is unread.
#[track_caller]
fn reads(labels: &[&str], kind: Kind, cases: &str) {
    let reader = reader(labels);
    let misread = |case: &str| {
        let (reply, expected) = case.rsplit_once(" => ").unwrap();
        let read = reader.read(&reply.replace('¶', "\n"), kind, &Method::Natural);
        let read = read.as_ref().map_or("-", Answer::shown);
        (read != expected).then(|| format!("{case}, but read {read}\n"))
    };
    let misread: String = cases.trim().lines().filter_map(|case| misread(case.trim())).collect();
    assert!(misread.is_empty(), "\n{misread}");
}

#[test]
fn labels() {
    reads(
        &["bug", "feature", "question", "café", "card_arrival", "valid", "invalid"],
        Kind::Label,
        r#"
        Bug. => bug
        **Bug** => bug
        "bug" => bug
        `feature` => feature
        [[QUESTION]] => question
        CAFÉ => café
        so it crashes</think>bug => bug
        <think>a feature? no.</think>¶It is a bug. => bug
        <think>a feature, I think => -
        This ticket reports a bug in the export. => bug
        This is not a bug, it's a feature request. => feature
        This is a feature rather than a bug. => feature
        This isn't a bug. => -
        It could be a bug or a feature. => -
        Probably a bug or something else. => -
        bug, feature => -
        bug¶feature¶question => -
        The user asks a question about a bug. => -
        Bug¶¶The export feature crashes. => bug
        Bug - the export feature crashes. => bug
        Bug. Wait, it may be a feature. => -
        The export feature crashes.¶¶bug => bug
        The export feature crashes, so this is a **bug**. => bug
        It reads like a question. But the app crashes. Therefore, it is a bug. => bug
        **Category:** Bug¶**Reason:** the feature crashes => bug
        Priority: question¶Category: bug => question
        Answer: bug. Final answer: feature => feature
        The answer is feature, because it is no bug. => feature
        The answer is bug or feature. => -
        <answer>question</answer> though it may be a bug => question
        ## Answer¶¶feature¶¶It is hardly a bug. => feature
        Answer: bug¶I hope this answer is helpful. => bug
        {"why": "not a feature request", "label": "bug"} => bug
        {"label": "bug"} or else {"label": "feature"} => -
        It is about card arrival. => card_arrival
        The argument is invalid. => invalid
        enhancement => enhancement
        Answer: bug. Final answer: enhancement. => enhancement
        Bug: 10%¶Feature: 5%¶Question: 85% => -
        Sorry, I can't determine whether this is a bug. => -
        It's hard to call this a bug; the customer wants something new. => -
        This ticket is a bug.¶¶A feature would add something. So, a question label would not fit. => bug
        The category is bug. While it has some of a feature in it, the app crashes. => bug
        Bug¶¶Explanation: the answer is not feature, as the app crashes. => bug
        I don't know. => -
        Sorry, I cannot help with that request. => -
        "#,
    );
}

#[test]
fn yes_and_no() {
    reads(
        &["yes", "no", "maybe"],
        Kind::Label,
        "
        True => yes
        **No.** => no
        Yes, there is no doubt of it. => yes
        No, although one may say yes at first. => no
        There is no way to tell. => -
        The statement is not true. => no
        I would say no. => no
        Maybe. => maybe
        Yes and no. => -
        ",
    );
}

#[test]
fn letters() {
    reads(
        &["(A)", "(B)", "(C)", "(D)"],
        Kind::Letter,
        r"
        B => (B)
        b) => (B)
        B. => (B)
        **(B)** => (B)
        B) A whale => (B)
        C. Vitamin D => (C)
        Option D => (D)
        The answer is B => (B)
        First A looked right.¶ANSWER: C => (C)
        ANSWER: $A$ => (A)
        The correct answer is (C) Vitamin D. => (C)
        The correct option is **B**, since A is too small. => (B)
        So $\boxed{\text{D}}$ => (D)
        I think it's B => (B)
        A whale is the largest, so I choose C. => (C)
        (A) is wrong. (B) fits best. => (B)
        The answer is A or B. => -
        The answer is not B. => -
        A) ant¶B) whale¶C) cat => -
        A whale is the largest. => -
        The answer is Z. => Z
        ",
    );
}

#[test]
fn numbers() {
    reads(
        &["18"],
        Kind::Number,
        r"
        **42** => 42
        $70,000 => 70000
        1 250 kr => 1250
        18.00 dollars => 18
        -3.5 => -3.5
        −$4 => -4
        50% => 50
        12 m^2 => 12
        1/4 => 0.25
        Answer: 2 1/2 hours => 2.5
        1.5 million => 1500000
        twenty-one => 21
        There are three apples in one basket. => 3
        Das sind 3,5 Liter. => 3.5
        Ein Stück kostet 2,50 €. Zusammen sind es 1.250 €. => 1250
        Die Antwort ist 1.234,5 => 1234.5
        9 * 2 = <<9*2=18>>18 per day¶A: 18 => 18
        She has 9.¶#### 18 => 18
        #### Step 1¶She has 9 eggs. She makes $18. => 18
        \[ \boxed{\frac{1}{2}} \] => 0.5
        \boxed{1{,}200} => 1200
        The answer is 3 + 4 = 7. => 7
        The answer is 18 dollars for 9 eggs. => 18
        **Final Answer:**¶¶She makes **$18** from 9 eggs. => 18
        Answer: Let's see. She sells 9 eggs. That makes 18 dollars. => 18
        The answer is 5. Wait, I erred. The answer is 6. => 6
        The answer is 6. Let me check that the answer is correct. => 6
        She sells 9 eggs. So she makes $18 every day. Let me know if that helps! => 18
        She has 18 eggs left after 3 days. => 18
        After 3 days, she has 18 eggs. => 18
        She makes $18 (9 eggs at $2). => 18
        It is 42, because 6 times 7 gives that. => 42
        42¶¶Six rows hold 7 each. => 42
        10-7 = 3 => 3
        Score: 4¶Reason: it has 2 typos => 4
        It is 5 or 6. => -
        The answer is between 5 and 6. => -
        The answer is 5-6 days. => -
        She has 9 eggs. The answer is unknown. => -
        He then pays 5 * 1 => -
        many => -
        You have a flute, four stoves and two lamps. => -
        ",
    );
}

#[test]
fn a_reply_that_breaks_off_concludes_nothing() {
    let sums = "First we add 3 and 4, which gives 7. ".repeat(8);
    reads(&["7"], Kind::Number, &format!("{sums}Then we take => -\n{sums}The total is 7 => 7"));
}

#[test]
fn a_grade_may_name_the_top_of_its_scale() {
    let notation = Notation { top_grade: Some(5.into()), ..Notation::default() };
    let reader = Reader::new(Labels::new([json!(4)].iter(), notation), None);
    for reply in ["4/5", "Rating: 4/5", "I give it 4 out of 5."] {
        assert_eq!(reader.read(reply, Kind::Number, &Method::Natural).unwrap().key(), "4");
    }
}

#[test]
fn texts() {
    reads(
        &["Paris", "] ] >", "ant bee cat dog"],
        Kind::Text,
        "
        paris. => Paris
        The capital of France is Paris. => Paris
        Paris is the capital of France. => Paris
        The capital of France is Lyon. => Lyon
        It is Lyon or Paris. => -
        Some say Lyon. Others name Paris, and a few name Nice. => -
        So the answer is ] ] >. => ] ] >
        ] ] => ] ]
        ant bee cat dog eel => ant bee cat dog eel
        ",
    );
    reads(&["The cat sat on the mat."], Kind::Prose, "A cat was sitting on the mat. => -");
}

#[test]
fn objects_are_compared_by_value() {
    let truth = json!({"city": "Oslo", "days": 3, "paid": true, "note": null});
    let labels = Labels::new([&truth].into_iter(), Notation::default());
    let (truth, kind) = labels.truth(&truth);
    let reader = Reader::new(labels, None);
    let read = |reply| reader.read(reply, kind, &Method::Natural);
    let reply = "Here:\n```json\n{\"why\": \"x\", \"paid\": \"yes\", \"days\": 3.0, \"city\": \"OSLO\"}\n```";
    assert!(read(reply).unwrap().is(&truth));
    assert!(!read(r#"{"city": "Oslo", "days": 4, "paid": true}"#).unwrap().is(&truth));
    assert_eq!(read(r#"{"days": 3} or {"days": 4}"#), None);
}

#[test]
fn a_pattern_or_an_exact_match_replaces_the_reading() {
    let reader = reader(&["bug", "feature"]);
    let read = |reply, method: &Method| reader.read(reply, Kind::Label, method);
    let pattern = Method::Pattern(Regex::new(r"kind=(\w+)").unwrap());
    assert_eq!(read("kind=bug, then kind=Feature", &pattern).unwrap().shown(), "feature");
    assert_eq!(read("bug", &pattern), None);
    assert_eq!(read(" BUG\n", &Method::Exact).unwrap().key(), "bug");
    assert_ne!(read("Bug.", &Method::Exact).unwrap().key(), "bug");
}

const PIECES: &str = r"(The answer is |Answer:|####|\\boxed\{|\}|\*\*|\(|\)|not |or |ant|bee|cow|[ABC]|[0-9]{1,3}|[-+.,=/$é“ \n]|million|\x22label\x22:|\{){0,14}";

proptest! {
    #![proptest_config(crate::seeded(1024))]

    #[test]
    fn any_reply_can_be_read_as_any_kind(reply in PIECES) {
        let reader = reader(&["ant", "bee", "A", "3"]);
        for kind in [Kind::Number, Kind::Letter, Kind::Label, Kind::Object, Kind::Text, Kind::Prose] {
            let read = reader.read(&reply, kind, &Method::Natural);
            prop_assert!(read.is_none_or(|answer| !answer.shown().is_empty()));
        }
    }

    /// Swapping two labels in a reply swaps them in what is read, so neither is favoured.
    #[test]
    fn no_label_is_favoured(reply in PIECES) {
        let swap = |text: &str| text.replace("ant", "\0").replace("bee", "ant").replace('\0', "bee");
        let reader = reader(&["ant", "ant", "ant", "bee", "cow"]);
        let read = |reply: &str| reader.read(reply, Kind::Label, &Method::Natural).map(|it| it.key().to_owned());
        prop_assert_eq!(read(&swap(&reply)), read(&reply).as_deref().map(swap));
    }
}
