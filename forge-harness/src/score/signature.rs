use std::{borrow::Cow, fmt::Write};

use forge_harness_core::{Digest, cut};
use serde::Serialize;

use super::ScoreError;

/// How many characters of a text a label or a reason shows.
const SHOWN: usize = 60;

/// What a scorer is and what it was given: the source of a check's name, label and digest.
///
/// Add everything that decides the score, so that a snapshot notices when it is edited.
#[derive(Clone, Debug)]
#[must_use]
pub struct Signature {
    pub(super) name: Cow<'static, str>,
    /// Which of the scorer's checks this is, where it makes several.
    pub(super) part: Option<String>,
    /// The arguments as the label shows them.
    pub(super) arguments: String,
    pub(super) digest: Digest,
    pub(super) weight: f64,
    pub(super) critical: bool,
    pub(super) error: Option<ScoreError>,
}

impl Signature {
    /// A scorer of this name, with no arguments yet.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        let name = name.into();
        let digest = Digest::of(name.as_bytes());
        let arguments = String::new();
        Self { name, part: None, arguments, digest, weight: 1.0, critical: false, error: None }
    }

    /// Adds an argument. The order of the keys in a map does not matter.
    pub fn argument(self, value: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_value(value) {
            Ok(mut value) => {
                value.sort_all_objects();
                let json = value.to_string();
                self.shown(&clipped(&json)).hidden(&json)
            }
            Err(error) => self.broken(format!("an argument is not serializable: {error}")),
        }
    }

    /// Adds an argument that is text.
    pub fn text(self, text: &str) -> Self {
        let mut signature = self.shown("").hidden(text);
        let _ = write!(signature.arguments, "{:?}", clipped(text));
        signature
    }

    /// Adds an option if it is on, so that a new option leaves older snapshots valid.
    pub fn flag(self, name: &str, on: bool) -> Self {
        if on { self.shown(name).hidden("flag").hidden(name) } else { self }
    }

    /// Marks one of a scorer's several checks, which is then named `scorer.part`.
    pub fn part(self, part: impl Into<String>) -> Self {
        Self { part: Some(part.into()), ..self }
    }

    /// Adds an option if it is set, which has to be a number from 0 up.
    pub(super) fn amount(self, name: &str, amount: Option<f64>) -> Self {
        match amount {
            None => self,
            Some(amount) if amount.is_finite() && amount >= 0.0 => {
                self.shown(&format!("{name} {amount}")).hidden(name).hidden(amount.to_le_bytes())
            }
            Some(amount) => self.broken(format!("{name} {amount} is not a number from 0 up")),
        }
    }

    /// Adds to the digest alone.
    pub(super) fn hidden(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.digest = self.digest.and(bytes);
        self
    }

    /// Adds to the label alone.
    pub(super) fn shown(mut self, argument: &str) -> Self {
        if self.arguments.is_empty() {
            self.arguments = String::with_capacity(SHOWN + 8);
        } else {
            self.arguments.push_str(", ");
        }
        self.arguments.push_str(argument);
        self
    }

    /// Makes every check of this scorer an error.
    pub(super) fn broken(mut self, message: String) -> Self {
        self.error.get_or_insert_with(|| ScoreError::bad_argument(message));
        self
    }

    pub(super) fn full_name(&self) -> Cow<'_, str> {
        match &self.part {
            Some(part) => format!("{}.{part}", self.name).into(),
            None => Cow::Borrowed(&self.name),
        }
    }

    pub(super) fn full_digest(&self) -> Digest {
        let mut digest = self.digest;
        if self.weight != 1.0 {
            digest = digest.and("weight").and(self.weight.to_le_bytes());
        }
        if self.critical { digest.and("critical") } else { digest }
    }

    pub(super) fn label(&self) -> String {
        let name = self.full_name();
        let mut label = String::with_capacity(name.len() + self.arguments.len() + 2);
        label.push_str(&name);
        if !self.arguments.is_empty() {
            label.push('(');
            label.push_str(&self.arguments);
            label.push(')');
        }
        label
    }
}

/// The start of a text, short enough for one line.
pub(super) fn clipped(text: &str) -> Cow<'_, str> {
    if text.len() <= SHOWN {
        return text.into();
    }
    match cut(text, SHOWN) {
        (head, 0) => head,
        (head, _) => format!("{head}…").into(),
    }
}

/// The start of a text in quotes, with line breaks and control characters escaped.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", clipped(text))
}

/// The first few items, and how many more there are.
pub(super) fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const FEW: usize = 5;
    let count = items.len();
    let few = items.take(FEW).collect::<Vec<_>>().join(", ");
    if count > FEW { format!("{few} and {} more", count - FEW) } else { few }
}
