//! Asks a judge which of two conversations is better. It is asked in both orders, to cancel any
//! bias for a position.

use forge_harness_core::Message;
use forge_harness_store::report::Preference;
use serde::Deserialize;
use serde_json::json;

use super::{Detail, FinalAnswer, Judge, JudgeInput, JudgePrompt};
use crate::ScoreError;

const ROLE: &str = "You compare two AI agents on the same task. The material has what their \
    conversations share, then how the first and the second went on. Their order, their length and \
    a confident tone earn nothing. The better one is the one that best meets this rubric:";

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Better {
    First,
    Second,
    Tie,
}

#[derive(Deserialize)]
struct PairwiseAnswer {
    #[serde(default)]
    reason: String,
    better: Better,
}

impl Judge {
    /// The preference and its reason. The judge is not told which agent is which.
    #[doc(hidden)]
    pub async fn compare(
        &self,
        rubric: &str,
        baseline: &[Message],
        candidate: &[Message],
    ) -> Result<(Preference, String), ScoreError> {
        let [mut baseline, mut candidate] = [baseline, candidate].map(|messages| {
            let mut input = JudgeInput::default();
            input.messages(messages, Detail::Tools);
            input
        });
        if baseline == candidate {
            return Ok((Preference::Identical, String::new()));
        }
        let shared = baseline.shared_start(&mut candidate);
        let better = json!({"type": "string", "enum": ["first", "second", "tie"]});
        let fields = [
            ("reason", json!({"type": "string"}), "what decides it, in a sentence or two"),
            ("better", better, r#""first", "second" or "tie""#),
        ];
        let prompt = JudgePrompt::new(&self.instructions(&[ROLE, rubric]), &fields);
        let ask = async |first: &JudgeInput, second: &JudgeInput| {
            let mut input = shared.clone();
            input.group("first", first.clone());
            input.group("second", second.clone());
            prompt
                .ask(&self.model, &input, |answer: FinalAnswer| answer.json::<PairwiseAnswer>())
                .await
        };
        let (one, other) = (ask(&baseline, &candidate).await?, ask(&candidate, &baseline).await?);
        let preference = match (one.better, other.better) {
            (Better::First, Better::Second) => Preference::Baseline,
            (Better::Second, Better::First) => Preference::Candidate,
            (Better::Tie, Better::Tie) => Preference::Tie,
            _ => Preference::Flipped,
        };
        let why = format!("baseline first: {}\ncandidate first: {}", one.reason, other.reason);
        Ok((preference, why))
    }
}
