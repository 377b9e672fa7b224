//! JSON that has half of a surrogate pair in a string, as when JavaScript or Python cuts a text
//! inside an emoji. The grammar allows it, but a Rust string can't hold it, so serde_json refuses.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Deserializer, Result};

/// Like [`serde_json::from_str`], but reads a lone surrogate as U+FFFD.
pub fn from_str<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).or_else(|error| read_mended(json, error))
}

/// Like [`serde_json::from_slice`], but reads a lone surrogate as U+FFFD.
pub fn from_slice<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).or_else(|error| match str::from_utf8(json) {
        Ok(json) => read_mended(json, error),
        Err(_) => Err(error),
    })
}

fn read_mended<'a, T: Deserialize<'a>>(json: &str, error: serde_json::Error) -> Result<T> {
    let Cow::Owned(json) = mended(json) else { return Err(error) };
    // From a reader, because `T` outlives the mended text.
    let mut reader = Deserializer::from_reader(json.as_bytes());
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// `json` with `\ufffd` for each escape of a lone surrogate. Every position in it stays the same.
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
            let read: String = from_slice(format!("\"{written}\"").as_bytes()).unwrap();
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
