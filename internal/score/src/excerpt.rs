//! Shortens texts and lists for labels and reasons.

use std::borrow::Cow;

use forge_harness_core::cut;

/// How many characters of a text a label or a reason shows.
pub(crate) const SHOWN: usize = 60;

/// The start of a text, short enough for one line.
pub(crate) fn clipped(text: &str) -> Cow<'_, str> {
    if text.len() <= SHOWN {
        return text.into();
    }
    match cut(text, SHOWN) {
        (head, 0) => head,
        (head, _) => format!("{head}…").into(),
    }
}

/// The start of a text in quotes, with line breaks and control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", clipped(text))
}

/// The first few items, and how many more there are.
pub(crate) fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const FEW: usize = 5;
    let count = items.len();
    let few = items.take(FEW).collect::<Vec<_>>().join(", ");
    if count > FEW { format!("{few} and {} more", count - FEW) } else { few }
}
