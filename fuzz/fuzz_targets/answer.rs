//! The answer reader. The input's first line holds the labels, between commas, and the rest is the reply.

#![no_main]

use serde_json::Value;
use svep::score::read::{Kind, Labels, Method, Notation, Reader};

const KINDS: [Kind; 6] =
    [Kind::Number, Kind::Letter, Kind::Label, Kind::Object, Kind::Text, Kind::Prose];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (labels, reply) = input.split_once('\n').unwrap_or_default();
    let truth = |label: &str| serde_json::from_str(label).unwrap_or_else(|_| Value::from(label));
    let truths: Vec<Value> = labels.split(',').map(truth).collect();
    let labels = Labels::new(truths.iter(), Notation::default());
    for truth in &truths {
        let (answer, _) = labels.truth(truth);
        assert!(answer.is(&answer), "the label {truth} is not itself");
    }
    let reader = Reader::new(labels, None);
    for kind in KINDS {
        let read = |reply: &str| reader.read(reply, kind, &Method::Natural);
        assert_eq!(read(reply), read(&format!(" {reply}\n")), "white space changes a {kind:?}");
    }
});
