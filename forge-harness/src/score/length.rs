use std::ops::{Bound, RangeBounds, RangeInclusive};

use forge_harness_agent::Reply;

use super::{Category, Diagnosis, Score, Scorer, Scoring, Signature, normalize::nfc};

/// The reply has this many characters, apart from white space around it: `length(1..=280)`.
pub fn length(range: impl RangeBounds<usize>) -> Length {
    // In `i128`, a bound plus or minus 1 never overflows, and digests agree across platforms.
    let least = match range.start_bound() {
        Bound::Included(&least) => least as i128,
        Bound::Excluded(&under) => under as i128 + 1,
        Bound::Unbounded => 0,
    };
    let most = match range.end_bound() {
        Bound::Included(&most) => most as i128,
        Bound::Excluded(&over) => over as i128 - 1,
        Bound::Unbounded => i128::MAX,
    };
    Length { range: least..=most, unit: Unit::Characters }
}

/// The scorer of [`length`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Length {
    range: RangeInclusive<i128>,
    unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Characters,
    Words,
}

impl Length {
    /// Counts words, which white space separates.
    pub fn in_words(self) -> Self {
        Self { unit: Unit::Words, ..self }
    }
}

impl Scorer for Length {
    fn signature(&self) -> Signature {
        let range = match (self.range.start(), self.range.end()) {
            (least, &i128::MAX) => format!("{least}.."),
            (least, most) => format!("{least}..={most}"),
        };
        let signature = Signature::new("length").in_label(&range).in_digest(&range);
        match self.range.is_empty() {
            true => signature.invalid(format!("no length is in {range}")),
            false => signature.flag("in_words", self.unit == Unit::Words),
        }
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let (count, unit) = match self.unit {
            Unit::Characters => (nfc(reply.text.trim()).chars().count() as i128, "characters"),
            Unit::Words => (reply.text.split_whitespace().count() as i128, "words"),
        };
        let hint = if count < *self.range.start() { "say more" } else { "say less" };
        Score::new(self.range.contains(&count), format!("{count} {unit}"))
            .diagnosed(Diagnosis::new(Category::WrongLength, hint))
            .into()
    }
}
