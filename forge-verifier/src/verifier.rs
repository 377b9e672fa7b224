//! The verifier that a guard or the scorer `verified` is given.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use forge_harness_agent::{
    self as agent,
    rules::{Action, Finding, Mode, Situation, Thresholds, Verifier, Verifying},
};
use futures_util::{StreamExt, stream};

use crate::{
    Error, Family, Prediction, Proof, Result, Source, VerifierInput,
    engine::ModelCache,
    family::TELEMETRY_LABEL,
    files::in_package,
    verifier_model::{VerifierModel, VerifierOutput},
};

/// How many inputs `calibrate` judges at once: enough to keep every worker busy.
const IN_FLIGHT: usize = 64;

static MODELS: ModelCache<VerifierModel> = ModelCache::new(VerifierModel::open);

/// A tool-call or final-response verifier in the forge-guardrails format.
///
/// This value only holds settings, and is cheap to make. The model is loaded on first use, once a
/// process.
///
/// ```
/// use forge_harness_agent::rules::{Guard, Mode, Rules};
/// use forge_harness_verifier::{Family, OnnxVerifier};
///
/// let verifier = OnnxVerifier::pinned(Family::ToolCall).threshold("tool_not_needed", 0.95, 1.01);
/// let guard = Guard::new(Rules::new()).verifier(verifier, Mode::Advisory);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OnnxVerifier {
    name: String,
    family: Family,
    source: Source,
    thresholds: BTreeMap<String, Thresholds>,
    proof: Option<Result<Proof>>,
}

/// A verifier's result for one input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Judgement {
    /// The likeliest label with its thresholds, from which a [`Mode`] takes its action.
    pub finding: Finding,
    /// The probability of every label.
    pub prediction: Prediction,
    /// How many tokens did not fit. They all came after the judged call or answer.
    pub tokens_cut: usize,
}

impl OnnxVerifier {
    /// The verifier at `source`, which has to be of this family.
    pub fn new(family: Family, source: Source) -> Self {
        Self { name: family.to_string(), family, source, thresholds: BTreeMap::new(), proof: None }
    }

    /// The default verifier of a family. It acts on no label until you set a threshold.
    pub fn pinned(family: Family) -> Self {
        Self::new(family, Source::verifier(family))
    }

    /// What it judges.
    pub fn family(&self) -> Family {
        self.family
    }

    /// Names the verifier in reviews. The default is its family's name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the lowest confidence at which a label nudges, and at which it blocks. 1.01 means
    /// never.
    pub fn threshold(mut self, label: impl Into<String>, advisory: f32, enforce: f32) -> Self {
        self.thresholds.insert(label.into(), Thresholds { advisory, enforce });
        self
    }

    /// Allows [`Mode::Enforce`], if this result of [`calibrate`](Self::calibrate) is good enough.
    pub fn proof(self, proof: Proof) -> Self {
        Self { proof: Some(Ok(proof)), ..self }
    }

    /// Like [`proof`](Self::proof), from a file that [`Proof::save`] wrote.
    pub fn proof_file(self, path: impl AsRef<Path>) -> Self {
        Self { proof: Some(Proof::read(&in_package(path.as_ref()))), ..self }
    }

    /// Loads the model now. Otherwise a guard's first turn blocks its thread while that is done.
    pub async fn load(&self) -> Result<()> {
        self.model().await.map(drop)
    }

    /// Identifies the model and its thresholds on any machine. For a model in a folder, this blocks
    /// until it is loaded.
    pub fn fingerprint(&self) -> Result<String> {
        if self.source.is_on_hub() {
            return Ok(format!("{} {}", self.source.fingerprint()?, listed(&self.thresholds)));
        }
        let model = MODELS.get_blocking(&self.source)?;
        Ok(format!("{} {}", model.identity, listed(&self.thresholds_for(&model)?)))
    }

    /// Judges an input. If the call or answer would be cut, that is [`Error::TooLong`].
    pub async fn judge(&self, input: &VerifierInput) -> Result<Judgement> {
        let (model, thresholds) = self.model().await?;
        let VerifierOutput { prediction, tokens_cut } =
            model.predict(model.serialize(input)?).await?;
        let finding = Finding {
            label: prediction.label().into(),
            confidence: prediction.confidence() as f32,
            objects: thresholds.get(prediction.label()).copied(),
        };
        Ok(Judgement { finding, prediction, tokens_cut })
    }

    /// Counts how many of these inputs, all known to be valid, the verifier would nudge or block in
    /// [`Mode::Enforce`]. Inputs that serialize to the same text count once, and one that can't be
    /// judged is an error.
    pub async fn calibrate(
        &self,
        valid: impl IntoIterator<Item = impl Into<VerifierInput>>,
    ) -> Result<Proof> {
        let (model, thresholds) = self.model().await?;
        let mut distinct = BTreeMap::new();
        for (number, input) in (1..).zip(valid.into_iter().map(Into::into)) {
            distinct.entry(model.serialize(&input)?.text).or_insert((number, input));
        }
        let valid_inputs = distinct.len();
        let judged = distinct.into_values().map(|(number, input): (usize, _)| async move {
            let judged = self.judge(&input).await;
            judged.map_err(|error| Error::Setting(format!("valid input {number}: {error}")))
        });
        let mut judged = stream::iter(judged).buffered(IN_FLIGHT);
        let mut false_objections = 0;
        while let Some(judgement) = judged.next().await {
            let action = Mode::Enforce.action(&judgement?.finding);
            false_objections += usize::from(action >= Action::Advise);
        }
        Ok(Proof::new(model.identity.clone(), thresholds, valid_inputs, false_objections))
    }

    async fn model(&self) -> Result<(Arc<VerifierModel>, BTreeMap<String, Thresholds>)> {
        let model = MODELS.get(&self.source).await?;
        self.thresholds_for(&model).map(|thresholds| (model, thresholds))
    }

    /// The model's thresholds with the user's overrides. Fails if those or the family don't fit.
    fn thresholds_for(&self, model: &VerifierModel) -> Result<BTreeMap<String, Thresholds>> {
        let refuse = |why: String| Err(Error::Setting(format!("{}: {why}", self.source)));
        let family = model.files.manifest.serializer.family();
        if family != self.family {
            return refuse(format!("it is a {family} verifier, not a {} one", self.family));
        }
        let mut all = model.files.thresholds.clone();
        for (label, &set) in &self.thresholds {
            if label == TELEMETRY_LABEL || !all.contains_key(label) {
                let open: Vec<_> = all.keys().filter(|label| *label != TELEMETRY_LABEL).collect();
                return refuse(format!("`{label}` takes no threshold; these do: {open:?}"));
            }
            if ![set.advisory, set.enforce].iter().all(|at| (0.0..=1.01).contains(at)) {
                return refuse(format!("the thresholds of `{label}` are not from 0 to 1.01"));
            }
            all.insert(label.clone(), set);
        }
        Ok(all)
    }
}

fn listed(thresholds: &BTreeMap<String, Thresholds>) -> String {
    let entry = |(label, at): (_, &Thresholds)| format!("{label} {} {};", at.advisory, at.enforce);
    thresholds.iter().map(entry).collect()
}

impl Verifier for OnnxVerifier {
    fn name(&self) -> &str {
        &self.name
    }

    fn verify<'a>(&'a self, situation: &'a Situation<'a>) -> Verifying<'a> {
        Box::pin(async move {
            let Some(input) = VerifierInput::of(self.family, situation) else { return Ok(None) };
            Ok(Some(self.judge(&input).await?.finding))
        })
    }

    /// The model has to load even in shadow mode, or a run would seem to have measured it.
    fn authorize(&self, mode: Mode) -> agent::Result<()> {
        let model = MODELS.get_blocking(&self.source)?;
        let thresholds = self.thresholds_for(&model)?;
        match (mode, &self.proof) {
            (Mode::Shadow, _) => Ok(()),
            _ if model.files.manifest.is_shadow_only => {
                Err("its manifest allows the quantized file only in shadow; use the full one"
                    .into())
            }
            (Mode::Advisory, _) => Ok(()),
            (Mode::Enforce, Some(proof)) => {
                Ok(proof.clone()?.check(&model.identity, &thresholds)?)
            }
            (Mode::Enforce, None) => Err("to enforce it needs a proof that it rarely objects to \
                valid input: run `calibrate`, and hand the result to `proof` or `proof_file`"
                .into()),
        }
    }
}
