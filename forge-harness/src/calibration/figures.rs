//! The counts of a calibration, the figures that follow from them, and how both are stored.

use std::collections::{BTreeMap, BTreeSet};

use forge_harness_core::{Digest, Format, bound::upper_bound};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{GOOD, Predicted};

/// Samples by label. They are `u32`s, so that no sum of stored counts overflows a `u64`.
type LabelCounts = BTreeMap<String, u32>;

/// How well a scorer agrees with known labels. `Display` gives the whole report.
///
/// A sample on which the scorer broke counts as a wrong prediction in every figure, and on a good
/// answer as a false objection. A figure with nothing to divide by is 0, so that it can't pass an
/// assertion by accident.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    subject: Option<String>,
    digest: Digest,
    /// How many samples of each label got each prediction.
    confusion: BTreeMap<String, LabelCounts>,
    /// On how many samples of each label the scorer broke.
    errors: LabelCounts,
    mistakes: Vec<Mistake>,
}

/// A sample that the scorer got wrong or broke on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mistake {
    /// The row's file and line.
    pub place: String,
    /// Its label.
    pub label: String,
    /// The label that the scorer gave it, or `None` if the scorer broke.
    pub predicted: Option<String>,
    /// The scorer's reason, or its error.
    pub why: String,
}

/// How often good answers were objected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FalseObjections {
    /// The good answers that did not pass.
    pub count: u64,
    /// All good answers.
    pub of: u64,
}

impl FalseObjections {
    /// The observed rate. It is 1 if there was no good answer, so that it can't pass an assertion
    /// by accident.
    pub fn rate(self) -> f64 {
        if self.of == 0 { 1.0 } else { share(self.count, self.of) }
    }

    /// What the true rate is at most, with 95% confidence: the exact one-sided binomial bound.
    pub fn upper_bound(self) -> f64 {
        upper_bound(self.count, self.of, 0.95)
    }
}

impl Calibration {
    pub(super) fn count(&mut self, place: String, prediction: Predicted) {
        let Predicted { label, predicted, why, digest } = prediction;
        self.digest = self.digest.join(digest);
        *match predicted.clone() {
            Some(predicted) => self.confusion.entry(label.clone()).or_default().entry(predicted),
            None => self.errors.entry(label.clone()),
        }
        .or_default() += 1;
        if predicted.as_ref() != Some(&label) {
            self.mistakes.push(Mistake { place, label, predicted, why });
        }
    }

    /// Records what was measured, such as a model file's checksum, so that a stored calibration is
    /// not taken for that of another model.
    #[must_use]
    pub fn of(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// What [`of`](Self::of) was given.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// Covers the name, arguments and options of every check that was made.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Every label that a row has or the scorer gave: `good` first, then by name.
    pub fn labels(&self) -> Vec<&str> {
        let predicted = self.confusion.values().flat_map(BTreeMap::keys);
        let all = self.confusion.keys().chain(self.errors.keys()).chain(predicted);
        let sorted: BTreeSet<_> = all.map(|label| (label != GOOD, label.as_str())).collect();
        sorted.into_iter().map(|(_, label)| label).collect()
    }

    /// A cell of the confusion matrix: the samples of one label that got one prediction.
    pub fn confusion(&self, label: &str, predicted: &str) -> u64 {
        total(self.confusion.get(label).and_then(|row| row.get(predicted)))
    }

    /// How many samples there are, errors included.
    pub fn samples(&self) -> u64 {
        total(self.confusion.values().flat_map(BTreeMap::values)) + self.errors()
    }

    /// On how many of them the scorer broke.
    pub fn errors(&self) -> u64 {
        total(self.errors.values())
    }

    /// The samples that the scorer got wrong or broke on, in the order of the file.
    pub fn mistakes(&self) -> &[Mistake] {
        &self.mistakes
    }

    /// The share of samples that it got right.
    pub fn accuracy(&self) -> f64 {
        share(self.labels().into_iter().map(|it| self.confusion(it, it)).sum(), self.samples())
    }

    /// The mean, over labels, of the share of its predictions that were right.
    pub fn precision(&self) -> f64 {
        self.mean(|it| share(self.confusion(it, it), self.predicted(it)))
    }

    /// The mean, over labels, of the share of its samples that were found.
    pub fn recall(&self) -> f64 {
        self.mean(|it| share(self.confusion(it, it), self.labelled(it)))
    }

    /// The mean, over labels, of each one's F1.
    pub fn f1(&self) -> f64 {
        self.mean(|it| share(2 * self.confusion(it, it), self.predicted(it) + self.labelled(it)))
    }

    /// Cohen's kappa: 1 for full agreement, 0 for that of chance.
    pub fn kappa(&self) -> f64 {
        let all = self.samples();
        let by_chance = |it| share(self.labelled(it), all) * share(self.predicted(it), all);
        let chance: f64 = self.labels().into_iter().map(by_chance).sum();
        if chance < 1.0 { (self.accuracy() - chance) / (1.0 - chance) } else { 0.0 }
    }

    /// How often it objected to a good answer.
    pub fn false_objections(&self) -> FalseObjections {
        let of = self.labelled(GOOD);
        FalseObjections { count: of - self.confusion(GOOD, GOOD), of }
    }

    pub(super) fn errors_on(&self, label: &str) -> u64 {
        total(self.errors.get(label))
    }

    fn labelled(&self, label: &str) -> u64 {
        total(self.confusion.get(label).into_iter().flat_map(LabelCounts::values))
            + self.errors_on(label)
    }

    fn predicted(&self, label: &str) -> u64 {
        total(self.confusion.values().filter_map(|row| row.get(label)))
    }

    fn mean(&self, figure: impl Fn(&str) -> f64) -> f64 {
        let labels = self.labels();
        let count = labels.len().max(1) as f64;
        labels.into_iter().map(figure).sum::<f64>() / count
    }
}

fn total<'a>(counts: impl IntoIterator<Item = &'a u32>) -> u64 {
    counts.into_iter().copied().map(u64::from).sum()
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

#[derive(Serialize, Deserialize)]
struct StoredCalibration {
    format: Format<1>,
    subject: Option<String>,
    /// Only for people who read the file. Loading works them out again from the counts.
    #[serde(skip_deserializing)]
    figures: StoredFigures,
    digest: Digest,
    confusion: BTreeMap<String, LabelCounts>,
    errors: LabelCounts,
    #[serde(default)]
    mistakes: Vec<Mistake>,
}

#[derive(Default, Serialize)]
struct StoredFigures {
    accuracy: f64,
    precision: f64,
    recall: f64,
    f1: f64,
    kappa: f64,
    false_objections: u64,
    good_samples: u64,
    false_objections_upper_bound: f64,
}

impl Serialize for Calibration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let objections = self.false_objections();
        let figures = StoredFigures {
            accuracy: self.accuracy(),
            precision: self.precision(),
            recall: self.recall(),
            f1: self.f1(),
            kappa: self.kappa(),
            false_objections: objections.count,
            good_samples: objections.of,
            false_objections_upper_bound: objections.upper_bound(),
        };
        let Self { subject, digest, confusion, errors, mistakes } = self.clone();
        StoredCalibration { format: Format, subject, figures, digest, confusion, errors, mistakes }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Calibration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredCalibration { subject, digest, confusion, errors, mistakes, .. } =
            StoredCalibration::deserialize(deserializer)?;
        Ok(Self { subject, digest, confusion, errors, mistakes })
    }
}
