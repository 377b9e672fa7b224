//! Removes the differences between texts that a reader would not notice.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::ScoreError;

/// Each plain character, and the typographic ones that a reader takes for it.
const LOOKALIKES: [(char, &str); 4] = [
    ('\'', "‘’‚‛ʼ´′＇"),
    ('"', "“”„‟″＂"),
    ('-', "\u{2010}\u{2011}"),
    (
        ' ',
        "\u{a0}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\
         \u{205f}\u{3000}",
    ),
];
/// The soft hyphen and the zero-width spaces.
const INVISIBLE: [char; 4] = ['\u{ad}', '\u{200b}', '\u{2060}', '\u{feff}'];

/// The text in NFC and in upper case.
pub(super) fn fold_case(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.to_uppercase().into();
    }
    // Lower and then upper case makes ß equal SS and ς equal σ, which neither step does alone.
    nfc(&nfc(text).to_lowercase().to_uppercase()).into_owned().into()
}

/// The plain character that `c` is or looks like, and its typographic forms.
pub(super) fn lookalikes(c: char) -> Option<(char, &'static str)> {
    LOOKALIKES.into_iter().find(|(plain, typographic)| *plain == c || typographic.contains(c))
}

/// The text with plain quotes, spaces and hyphens, and nothing invisible.
pub(super) fn plain_typography(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |c: char| match c {
        '\u{a0}' | 'ʼ' | '´' | '＇' | '＂' | '\u{2000}'..='\u{3000}' => {
            lookalikes(c).map_or(c, |(plain, _)| plain)
        }
        c => c,
    };
    text.chars().filter(|c| !INVISIBLE.contains(c)).map(plain).collect()
}

/// The text in Unicode NFC, so that each accented letter has one spelling.
pub(super) fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        return text.into();
    }
    text.nfc().collect::<String>().into()
}

/// Refuses an empty expected text, which would match any reply or a blank one.
pub(super) fn not_empty(expected: &str) -> Result<&str, ScoreError> {
    match expected {
        "" => Err(ScoreError::bad_argument("the expected text is empty")),
        _ => Ok(expected),
    }
}
