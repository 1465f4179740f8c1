//! Finding the JSON in a reply.

#![no_main]

use serde_json::Value;
use svep::graph::{extract_json, json_values};

libfuzzer_sys::fuzz_target!(|reply: &str| {
    let values = json_values(reply);
    if let Ok(found) = extract_json(reply) {
        assert!(reply.contains(&[found.json, found.rest].concat()));
        assert_eq!(serde_json::from_str::<Value>(found.json).ok().as_ref(), Some(&found.value));
        assert!(values.contains(&found.value));
    }
});
