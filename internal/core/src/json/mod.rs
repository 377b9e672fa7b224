//! Finds the JSON in a reply.
//!
//! A reply that is JSON is taken as it is. In any other, reasoning (`<think>…</think>`, or all
//! that comes before a lone `</think>`) is passed over, and the answer is the last fenced value,
//! else the last one with an object in it, else the last list that is not a citation such as
//! `see [2]`. Nothing is repaired: if that value is cut or malformed, neither an earlier one nor a
//! piece of it stands in.
//!
//! ```
//! let reply = "<think>maybe {\"n\": 1}</think> Here it is: {\"n\": 2}";
//! assert_eq!(forge_harness_core::json::find(reply)?.get(), "{\"n\": 2}");
//! # Ok::<(), serde_json::Error>(())
//! ```

mod answer;
mod exact;
mod surrogates;

#[doc(hidden)]
pub use answer::announces_answer;
#[doc(hidden)]
pub use exact::{Verbatim, long_integers};
use serde::Deserialize;
use serde_json::{Result, value::RawValue};
#[doc(hidden)]
pub use surrogates::{from_slice, from_str, mended};

/// The JSON in `text`, as it was written.
pub fn find(text: &str) -> Result<&RawValue> {
    parse(text)
}

/// The JSON in `text`, as a `T`. Half of a surrogate pair, such as `\ud83c`, is read as U+FFFD.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    from_str(text).or_else(|error| match is_json(text) {
        true => Err(error),
        false => from_str(answer::in_text(text)),
    })
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}
