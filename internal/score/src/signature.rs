use std::{borrow::Cow, fmt::Write};

use forge_harness_core::Digest;
use serde::Serialize;

use super::{
    ScoreError,
    excerpt::{SHOWN, clipped},
};

/// A scorer's name and arguments, from which its checks get their name, label and digest.
///
/// Add everything that decides the score, so that a snapshot notices when it is edited.
#[derive(Clone, Debug)]
#[must_use]
pub struct Signature {
    pub(crate) name: Cow<'static, str>,
    /// Which of the scorer's checks this is, where it makes several.
    pub(crate) part: Option<String>,
    /// The arguments as the label shows them.
    pub(crate) arguments: String,
    pub(crate) digest: Digest,
    pub(crate) weight: f64,
    pub(crate) critical: bool,
    pub(crate) error: Option<ScoreError>,
    /// Whether it is no mistake for the scorer to make no check.
    pub(crate) may_be_empty: bool,
}

impl Signature {
    /// A scorer of this name, with no arguments yet.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        let name = name.into();
        let digest = Digest::of(name.as_bytes());
        let (part, arguments, critical, error, may_be_empty) = Default::default();
        Self { name, part, arguments, digest, weight: 1.0, critical, error, may_be_empty }
    }

    /// Adds an argument. The order of the keys in a map does not matter.
    pub fn argument(self, value: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_value(value) {
            Ok(mut value) => {
                value.sort_all_objects();
                let json = value.to_string();
                self.in_label(&clipped(&json)).in_digest(&json)
            }
            Err(error) => self.invalid(format!("an argument is not serializable: {error}")),
        }
    }

    /// Adds an argument that is text.
    pub fn text(self, text: &str) -> Self {
        let mut signature = self.in_label("").in_digest(text);
        let _ = write!(signature.arguments, "{:?}", clipped(text));
        signature
    }

    /// Adds a boolean option. One that is off leaves the digest alone, so adding an option to a
    /// scorer keeps older snapshots valid.
    pub fn flag(self, name: &str, on: bool) -> Self {
        if on { self.in_label(name).in_digest("flag").in_digest(name) } else { self }
    }

    /// Marks one of a scorer's several checks, which is then named `scorer.part`.
    pub fn part(self, part: impl Into<String>) -> Self {
        Self { part: Some(part.into()), ..self }
    }

    /// Adds a numeric option, if it is set. A negative or non-finite one makes the check an error.
    pub(crate) fn amount(self, name: &str, amount: Option<f64>) -> Self {
        match amount {
            None => self,
            Some(amount) if amount.is_finite() && amount >= 0.0 => self
                .in_label(&format!("{name} {amount}"))
                .in_digest(name)
                .in_digest(amount.to_le_bytes()),
            Some(amount) => self.invalid(format!("{name} {amount} is not a number from 0 up")),
        }
    }

    /// Adds to the digest, and not to the label.
    pub(crate) fn in_digest(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.digest = self.digest.and(bytes);
        self
    }

    /// Adds to the label, and not to the digest.
    pub(crate) fn in_label(mut self, argument: &str) -> Self {
        if self.arguments.is_empty() {
            self.arguments = String::with_capacity(SHOWN + 8);
        } else {
            self.arguments.push_str(", ");
        }
        self.arguments.push_str(argument);
        self
    }

    /// Makes every check of this scorer an error.
    pub(crate) fn invalid(mut self, message: String) -> Self {
        self.error.get_or_insert_with(|| ScoreError::bad_argument(message));
        self
    }

    pub(crate) fn full_name(&self) -> Cow<'_, str> {
        match &self.part {
            Some(part) => format!("{}.{part}", self.name).into(),
            None => Cow::Borrowed(&self.name),
        }
    }

    pub(crate) fn full_digest(&self) -> Digest {
        let mut digest = self.digest;
        if self.weight != 1.0 {
            digest = digest.and("weight").and(self.weight.to_le_bytes());
        }
        if self.critical { digest.and("critical") } else { digest }
    }

    pub(crate) fn label(&self) -> String {
        match self.arguments.as_str() {
            "" => self.full_name().into_owned(),
            arguments => [&*self.full_name(), "(", arguments, ")"].concat(),
        }
    }
}
