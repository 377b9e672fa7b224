//! The form in which texts are compared.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::{ScoreError, Signature};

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
/// The soft hyphen and the spaces without width.
const INVISIBLE: [char; 4] = ['\u{ad}', '\u{200b}', '\u{2060}', '\u{feff}'];

/// Whether `a` and `A` differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Casing {
    #[default]
    Exact,
    Ignored,
}

impl Casing {
    /// The text in NFC, and in one case if case is ignored.
    pub fn normal(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => nfc(text),
            Self::Ignored if text.is_ascii() => text.to_uppercase().into(),
            // Down and then up unites ß with SS and ς with σ, which neither step does alone.
            Self::Ignored => nfc(&nfc(text).to_lowercase().to_uppercase()).into_owned().into(),
        }
    }
}

/// Whether `’` and `'` differ, and likewise other quotes, spaces and hyphens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Typography {
    #[default]
    Ignored,
    Exact,
}

impl Typography {
    /// An expected text without a letter or digit, as in `not(contains("’"))`, can only be about
    /// the marks themselves, so it is taken exactly.
    pub fn when_expecting(self, expected: &str) -> Self {
        let plain = plain(expected);
        let has_words = plain.contains(char::is_alphanumeric);
        if has_words || plain == expected { self } else { Self::Exact }
    }
}

/// The differences between two texts that count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Spelling {
    pub casing: Casing,
    pub typography: Typography,
}

impl Spelling {
    pub fn when_expecting(self, expected: &str) -> Self {
        Self { typography: self.typography.when_expecting(expected), ..self }
    }

    /// The text without the differences that don't count.
    pub fn normal(self, text: &str) -> Cow<'_, str> {
        match (self.typography == Typography::Ignored).then(|| plain(text)) {
            Some(Cow::Owned(plain)) => self.casing.normal(&plain).into_owned().into(),
            _ => self.casing.normal(text),
        }
    }

    pub fn sign(self, signature: Signature) -> Signature {
        signature
            .flag("ignore_case", self.casing == Casing::Ignored)
            .flag("exact_typography", self.typography == Typography::Exact)
    }
}

/// The plain character that `c` is or looks like, and its typographic forms.
pub(super) fn lookalikes(c: char) -> Option<(char, &'static str)> {
    LOOKALIKES.into_iter().find(|(plain, typographic)| *plain == c || typographic.contains(c))
}

/// The text with plain quotes, spaces and hyphens, and nothing invisible.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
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

/// The text with each accented letter spelled in one way.
pub(super) fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        return text.into();
    }
    text.nfc().collect::<String>().into()
}

/// Refuses an expected text that any reply, or a blank one, would match.
pub(super) fn not_empty(expected: &str) -> Result<&str, ScoreError> {
    match expected {
        "" => Err(ScoreError::bad_argument("the expected text is empty")),
        _ => Ok(expected),
    }
}
