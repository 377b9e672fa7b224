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

use std::borrow::Cow;

#[doc(hidden)]
pub use answer::announces_answer;
#[doc(hidden)]
pub use exact::{Verbatim, long_integers};
use serde::Deserialize;
use serde_json::{Deserializer, Result, value::RawValue};

/// The newtype name by which a field of a row asks the dataset for the rest of that row. It is given
/// a sequence: the other fields as the text of a JSON object, those of them that the row's type does
/// not list as another such text, and its own value if the row has one.
#[doc(hidden)]
pub const WITH_ROW: &str = "$forge_harness::WithRow";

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

/// Like [`serde_json::from_str`], but reads a lone surrogate as U+FFFD. JavaScript and Python write
/// one when they cut a text inside an emoji, and a Rust string can't hold it.
#[doc(hidden)]
pub fn from_str<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    let error = match serde_json::from_str(json) {
        Err(error) => error,
        read => return read,
    };
    let Cow::Owned(json) = mended(json) else { return Err(error) };
    // From a reader, because `T` outlives the mended text.
    let mut reader = Deserializer::from_reader(json.as_bytes());
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// `json` with `\ufffd` for each escape of a lone surrogate. Every position in it stays the same.
#[doc(hidden)]
pub fn mended(json: &str) -> Cow<'_, str> {
    const ESCAPE: usize = r"\ud83c".len();
    let unit = |at: usize| {
        let hex = json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?;
        u16::from_str_radix(hex, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return mended;
    }
    let mut next = 0;
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = match (unit(at), unit(at + ESCAPE)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at + 2 * ESCAPE,
            (Some(0xd800..0xe000), _) => {
                mended.to_mut().replace_range(at..at + ESCAPE, r"\ufffd");
                at + ESCAPE
            }
            _ => at + r"\\".len(),
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_code_units_are_read_as_a_lossy_decoder_reads_them() {
        let mut rng = fastrand::Rng::with_seed(11);
        let pieces: [(&str, &[u16]); 7] = [
            (r"\ud83c", &[0xd83c]),
            (r"\uDF89", &[0xdf89]),
            (r"\u0041", &[0x41]),
            (r"\\", &[0x5c]),
            (r"\n", &[0x0a]),
            ("ud83c", &[0x75, 0x64, 0x38, 0x33, 0x63]),
            ("é", &[0xe9]),
        ];
        for _ in 0..2000 {
            let (written, units): (String, Vec<_>) =
                (0..rng.usize(..7)).map(|_| pieces[rng.usize(..pieces.len())]).unzip();
            let read: String = from_str(&format!("\"{written}\"")).unwrap();
            assert_eq!(read, String::from_utf16_lossy(&units.concat()), "{written}");
        }
    }

    #[test]
    fn other_mistakes_are_still_errors() {
        for json in [r#""\ud83c" x"#, r#"["\ud83c",]"#, r#""\ud83"#, r#""\ud8é""#] {
            assert!(from_str::<serde_json::Value>(json).is_err(), "{json}");
        }
    }
}
