//! The options that several scorers share.

use std::borrow::Cow;

use super::{
    Signature,
    normalize::{fold_case, nfc, plain_typography},
};

/// Which differences between the expected value and the reply count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct MatchOptions {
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
pub(super) use option_setters;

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
