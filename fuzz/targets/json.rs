//! The JSON that is found in a reply stands in it, and neither reasoning nor a fence changes it.

#![no_main]

use forge_harness_core::json;
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, value::RawValue};

fn found(text: &str) -> Option<&str> {
    json::find(text).ok().map(RawValue::get)
}

fuzz_target!(|text: &str| {
    let mended = json::mended(text);
    assert_eq!((mended.len(), &json::mended(&mended)), (text.len(), &mended));
    if let Ok(value) = serde_json::from_str::<Value>(text) {
        assert_eq!((&*mended, json::parse::<Value>(text).ok()), (text, Some(value)));
    }

    if let Some(answer) = found(text) {
        assert!(text.contains(answer));
        assert_eq!(found(answer), Some(answer));
        assert!(json::long_integers(answer).all(|long| long.parse::<f64>().unwrap().abs() > 9e18));
        if answer.starts_with(['{', '[']) {
            assert_eq!(found(&format!("Here:\n```json\n{answer}\n```\nDone.")), Some(answer));
        }
        // No piece of an object that was cut stands in for it.
        if let Some(cut) = answer.strip_suffix('}') {
            assert_eq!(found(&format!("Here: {cut}")), None);
        }
    }

    // Any text is harmless in a string, and as reasoning.
    let object = serde_json::json!({"text": text}).to_string();
    assert_eq!(found(&format!("It is {object}, see [1].")), Some(&*object));
    if !text.contains("</think>") {
        assert_eq!(found(&format!("<think>{text}</think> So: {object}")), Some(&*object));
        assert_eq!(found(&format!("<think>{text}")), None);
    }
});
