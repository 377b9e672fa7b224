//! Removes the differences between texts that don't count, and holds the options that say which do.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::{ScoreError, Signature};

/// Which differences between the expected value and the reply count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MatchOptions {
    pub ignore_case: bool,
    pub exact_typography: bool,
    pub tolerance: Option<f64>,
}

/// Defines the setters of the named options, in the `impl` of a scorer with a field `options`.
macro_rules! option_setters {
    (ignore_case) => {
        /// Treats upper and lower case as equal. In JSON that covers values, and not keys.
        pub fn ignore_case(mut self) -> Self {
            self.options.ignore_case = true;
            self
        }
    };
    (exact_typography) => {
        /// Tells typographic quotes, spaces and hyphens from plain ones.
        pub fn exact_typography(mut self) -> Self {
            self.options.exact_typography = true;
            self
        }
    };
    (tolerance) => {
        /// Allows a number to be off by this much.
        pub fn tolerance(mut self, tolerance: f64) -> Self {
            self.options.tolerance = Some(tolerance);
            self
        }
    };
    ($first:ident, $($rest:ident),+) => {
        option_setters!($first);
        option_setters!($($rest),+);
    };
}
pub(crate) use option_setters;

impl MatchOptions {
    /// The options for one expected text. A text with typographic marks and no letter or digit, as
    /// in `not(contains("’"))`, can only be about those marks, so its typography is exact.
    pub fn when_expecting(self, expected: &str) -> Self {
        let plain = plain_typography(expected);
        let is_marks = !plain.contains(char::is_alphanumeric) && plain != expected;
        Self { exact_typography: self.exact_typography || is_marks, ..self }
    }

    /// The text without the differences that don't count.
    pub fn normalize(self, text: &str) -> Cow<'_, str> {
        let fold = if self.ignore_case { fold_case } else { nfc };
        match (!self.exact_typography).then(|| plain_typography(text)) {
            Some(Cow::Owned(plain)) => fold(&plain).into_owned().into(),
            _ => fold(text),
        }
    }

    /// Adds the options that are set. Stored digests depend on their order.
    pub fn sign(self, signature: Signature) -> Signature {
        signature
            .amount("tolerance", self.tolerance)
            .flag("ignore_case", self.ignore_case)
            .flag("exact_typography", self.exact_typography)
    }
}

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
pub(crate) fn fold_case(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.to_uppercase().into();
    }
    // Lower and then upper case makes ß equal SS and ς equal σ, which neither step does alone.
    nfc(&nfc(text).to_lowercase().to_uppercase()).into_owned().into()
}

/// The plain character that `c` is or looks like, and its typographic forms.
pub(crate) fn lookalikes(c: char) -> Option<(char, &'static str)> {
    LOOKALIKES.into_iter().find(|(plain, typographic)| *plain == c || typographic.contains(c))
}

/// The text with plain quotes, spaces and hyphens, and nothing invisible.
pub(crate) fn plain_typography(text: &str) -> Cow<'_, str> {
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
pub(crate) fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        return text.into();
    }
    text.nfc().collect::<String>().into()
}

/// Refuses an empty expected text, which would match any reply or a blank one.
pub(crate) fn not_empty(expected: &str) -> Result<&str, ScoreError> {
    match expected {
        "" => Err(ScoreError::bad_argument("the expected text is empty")),
        _ => Ok(expected),
    }
}
