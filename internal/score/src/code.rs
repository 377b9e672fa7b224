//! Checks that are written in Python or JavaScript, and run in long-lived workers.

use std::{fs, sync::Arc};

use forge_harness_agent::{
    __private::{Language, run_check},
    Input, ProviderError, Reply, Turn,
};
use forge_harness_core::{Digest, Message, compiled::CompileCache, json::Verbatim, package};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Score, ScoreError, ScoreErrorKind, Scorer, Scoring, Signature, excerpt::clipped};

/// The text of each file that holds checks.
static SOURCES: CompileCache<Result<Arc<str>, String>> = CompileCache::new();

/// A function in a file, or code that is written in place.
#[derive(Clone)]
pub struct CodeCheck {
    language: Language,
    file: Option<String>,
    /// The function's name in the file, or else the code.
    code: String,
    row: Verbatim,
    signature: Signature,
    promptfoo: Option<Promptfoo>,
    /// Whether it is under `not`, where a failure would be a pass.
    is_negated: bool,
}

/// Has the code run as an assertion of promptfoo's.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Promptfoo {
    /// The number from which it passes. Without one, any number above 0 does.
    threshold: Option<f64>,
    config: Value,
    /// Code in the check's language. Each turns `output` into what the next one gets.
    transforms: Vec<String>,
}

impl CodeCheck {
    /// `row` is what the code is given, and `content` the part of it that counts as an edit.
    pub fn new(
        language: Language,
        written: &str,
        (row, content): (Verbatim, Digest),
        promptfoo: Option<Promptfoo>,
        is_negated: bool,
    ) -> Result<Self, String> {
        let written = written.replace("\r\n", "\n");
        let (file, function) = language.split(written.trim());
        let (file, code, signature) = if names_file(language, file) {
            let source = source_of(file)?;
            let name = function.rsplit('.').next().unwrap_or_default();
            if name != "default" && (name.is_empty() || !source.contains(name)) {
                return Err(format!("{file} has no function `{name}`; write `{file}:FUNCTION`"));
            }
            let shown = if name == "default" { language.name() } else { name };
            let signature = Signature::new(shown.to_owned()).in_label(file).in_digest(&*source);
            (Some(file.into()), function.into(), signature.in_digest(function))
        } else if written.trim().is_empty() {
            return Err("the code is empty".into());
        } else {
            (None, written.clone(), Signature::new(language.name()).text(written.trim()))
        };
        let mut signature =
            promptfoo.iter().fold(signature, |all, it| all.in_digest(json!(it).to_string()));
        signature.digest = signature.digest.join(content);
        Ok(Self { language, file, code, row, signature, promptfoo, is_negated })
    }

    fn turn(&self, reply: &Reply) -> serde_json::Result<Turn> {
        #[derive(Serialize)]
        struct Job<'a> {
            code: &'a str,
            answer: &'a str,
            row: &'a Verbatim,
            transcript: Value,
            context: Option<Value>,
            transforms: &'a [String],
        }

        let Self { code, row, promptfoo, .. } = self;
        let context = promptfoo.as_ref().map(|it| it.context(row, reply));
        let transforms = promptfoo.as_ref().map_or(&[][..], |it| &it.transforms);
        let (answer, transcript) = (&reply.text, summary(reply));
        let job = Job { code, answer, row, transcript, context, transforms };
        let mut turn = Turn::new(Input::new(&job)?);
        let answer = [Message::assistant(&reply.text)];
        turn.history = [&reply.conversation[..], &reply.transcript.messages, &answer].concat();
        Ok(turn)
    }

    fn read(&self, ended: &str) -> Result<Score, ScoreError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum Ended {
            Returned(Value),
            /// An exception that an unexpected answer may well cause.
            Raised(String),
        }

        let other = |why| ScoreError::new(ScoreErrorKind::Other, why);
        match (serde_json::from_str(ended).map_err(|why| other(why.to_string()))?, &self.promptfoo) {
            (Ended::Raised(why), Some(_)) if !self.is_negated => Ok(Score::fail(why)),
            (Ended::Raised(why), _) => Err(other(why)),
            (Ended::Returned(value), promptfoo) => score_of(&value, promptfoo.as_ref()).ok_or_else(|| {
                let why = format!(
                    "it returned {}, and not a bool, a number, or an object with `pass` or `score`",
                    clipped(&value.to_string())
                );
                ScoreError::new(ScoreErrorKind::BadScore, why)
            }),
        }
    }
}

impl Scorer for CodeCheck {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let (check, turn) = (self.clone(), self.turn(reply));
        Scoring::later(async move {
            let turn = turn.map_err(ScoreError::bad_argument)?;
            let ended = run_check(check.language, check.file.as_deref(), &turn).await;
            let ended = ended.map_err(|error| match error.as_std().is::<ProviderError>() {
                true => ScoreError::unavailable(error),
                false => {
                    let why = error.to_string().replacen("the agent reported: ", "", 1);
                    ScoreError::new(ScoreErrorKind::Other, why)
                }
            });
            check.read(&ended?.text)
        })
    }
}

impl Promptfoo {
    /// An imported row has its variables as `input`, or beside it.
    fn context(&self, row: &Verbatim, reply: &Reply) -> Value {
        let row: Value = serde_json::from_str(&row.0).unwrap_or_default();
        let vars = [&row["vars"], &row["input"]].into_iter().find(|it| it.is_object());
        let vars = vars.unwrap_or(&row);
        let asked = reply.conversation.last().map(Message::text);
        let prompt = reply.transcript.prompt.as_deref().or(asked);
        json!({"vars": vars, "test": {"vars": vars, "metadata": row["metadata"]}, "prompt": prompt, "config": self.config})
    }
}

fn names_file(language: Language, path: &str) -> bool {
    let endings: &[_] = match language {
        Language::Python => &[".py"],
        Language::JavaScript => &[".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"],
    };
    endings.iter().any(|ending| path.ends_with(ending))
        && !path.contains(['\n', '(', '=', '"', '\''])
}

/// A file's text, the same however git has ended its lines.
fn source_of(file: &str) -> Result<Arc<str>, String> {
    SOURCES.get(file, || {
        let bytes = fs::read(package::path(file.as_ref()));
        let bytes = bytes.map_err(|error| format!("can't read {file}: {error}"))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into())
    })
}

/// What the code's `transcript` has beside its `messages`.
fn summary(Reply { transcript, .. }: &Reply) -> Value {
    let output = |id: &str| {
        let is_result =
            |it: &&Message| matches!(it, Message::Tool { call_id, .. } if call_id == id);
        transcript.messages.iter().find(is_result).map(Message::text)
    };
    let calls = transcript.tool_calls().map(|call| {
        let text = call.arguments_text();
        let arguments = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(&*text));
        json!({"name": call.name, "arguments": arguments, "output": output(&call.id)})
    });
    json!({
        "tool_calls": Vec::from_iter(calls),
        "seconds": transcript.latency.as_secs_f64(),
        "usage": transcript.usage(),
        "cost": transcript.cost(),
    })
}

/// The score in what a check returned, if there is one.
fn score_of(value: &Value, promptfoo: Option<&Promptfoo>) -> Option<Score> {
    let (passed, number) = match value {
        Value::Object(fields) => {
            let passed =
                ["pass", "passed", "pass_", "success"].iter().find_map(|key| fields.get(*key));
            let number = fields.get("score").filter(|it| !it.is_null());
            let passed = passed.map_or(Some(None), |it| it.as_bool().map(Some))?;
            (passed, number.map_or(Some(None), |it| it.as_f64().map(Some))?)
        }
        value => (value.as_bool(), value.as_f64()),
    };
    let why = value["reason"].as_str().map_or_else(|| format!("returned {value}"), Into::into);
    let Some(number) = number else { return Some(Score::new(passed?, why)) };
    let score = match promptfoo {
        None => Score::graded(number, why),
        Some(Promptfoo { threshold, .. }) => Score {
            passed: threshold.map_or(number > 0.0, |least| number >= least),
            ..Score::graded(number.clamp(0.0, 1.0), why)
        },
    };
    Some(Score { passed: passed.unwrap_or(score.passed), ..score })
}
