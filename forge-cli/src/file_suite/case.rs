//! The one task of a suite that is a file: ask a row's input, and apply the checks.

use std::path::{Path, PathBuf};

use forge_harness::{
    __private::{TaskBody, UserCodeError},
    AskError, Trial,
    agent::Reply,
    score::{Checks, Judge},
};
use forge_harness_core::{json::Verbatim, json_tree};
use forge_harness_dataset::{DatasetError, Document, Row};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{definition::SuiteDefinition, template::with_variables};

#[derive(Deserialize)]
struct CaseRow {
    #[serde(
        alias = "question",
        alias = "prompt",
        alias = "query",
        alias = "problem",
        alias = "user_input"
    )]
    input: Question,
    checks: Checks,
    #[serde(default)]
    attachments: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(try_from = "Verbatim")]
enum Question {
    /// It may be a list of messages, which a trial takes for a history and a question.
    Text(String),
    Object(Box<RawValue>),
    Turns(Vec<String>),
}

impl TryFrom<Verbatim> for Question {
    type Error = String;

    fn try_from(Verbatim(json): Verbatim) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Message {
            #[serde(rename = "role")]
            _role: IgnoredAny,
        }

        let compact = || json_tree::compact(&json);
        let text = json_tree::string(&json).map_err(|error| error.to_string())?;
        match (text, json.as_bytes()) {
            (Some(text), _) if text.trim().is_empty() => Err("it is empty".into()),
            (_, b"null" | b"[]") => Err("it is empty".into()),
            (Some(text), _) => Ok(Self::Text(text.into())),
            (_, [b'{', ..]) => {
                RawValue::from_string(compact()).map(Self::Object).map_err(|it| it.to_string())
            }
            (_, [b'[', ..]) if serde_json::from_str::<Vec<Message>>(&json).is_err() => {
                let turn = |item: &RawValue| match item.get().as_bytes() {
                    [b'[' | b'{' | b'n', ..] => None,
                    _ => Some(
                        json_tree::string(item.get()).ok()?.map_or(item.get().into(), Into::into),
                    ),
                };
                let turns =
                    json_tree::items(&json).ok().and_then(|it| it.into_iter().map(turn).collect());
                turns.map(Self::Turns).ok_or(
                    "a list is a conversation: texts to say in turn, or messages with a `role`. Put a \
                     text that has `: ` in quotes"
                        .into(),
                )
            }
            _ => Ok(Self::Text(compact())),
        }
    }
}

pub struct SuiteTask {
    document: &'static Document,
    suite: &'static SuiteDefinition,
    judge: Option<Judge>,
}

impl SuiteTask {
    pub fn new(
        document: &'static Document,
        suite: &'static SuiteDefinition,
    ) -> Result<Self, DatasetError> {
        let mut judge = suite.judge.clone();
        if let Some(url) = judge.as_mut().and_then(|judge| judge.base_url.as_mut()) {
            *url = with_variables(url).map_err(|why| document.error("judge.base_url", why))?;
        }
        Ok(Self { document, suite, judge: judge.as_ref().map(Judge::described) })
    }

    pub fn body(&'static self) -> TaskBody {
        TaskBody::PerRow {
            load: Box::leak(Box::new(|root: &Path| self.load(root).map_err(UserCodeError::Other))),
            run: Box::leak(Box::new(for_any_row(move |trial, row| {
                Box::pin(async move {
                    let case = self.case(row).map_err(UserCodeError::Other)?;
                    let reply =
                        case.ask(&trial).await.map_err(|error| UserCodeError::of(&error))?;
                    trial.check(&reply, &case.checks);
                    Ok(())
                })
            }))),
        }
    }

    /// The rows, if each of them can be asked and scored.
    fn load(&self, root: &Path) -> Result<Vec<Row>, String> {
        let rows = self.document.rows::<CaseRow>("cases", root, self.suite.encoding.as_deref());
        let rows = rows.map_err(|error| error.to_string())?;
        for row in &rows {
            let case = self.case(row)?;
            let fault = case
                .checks
                .fault()
                .or_else(|| case.fault(root))
                .or_else(|| self.unused_answer(row));
            fault.map_or(Ok(()), |why| Err(format!("{}: {why}", row.place())))?;
        }
        Ok(rows)
    }

    /// A row with the suite's judge, and the suite's checks after its own.
    fn case(&self, row: &Row) -> Result<CaseRow, String> {
        let mut case: CaseRow = row.parse().map_err(|error| error.to_string())?;
        case.checks = self.judge.iter().fold(case.checks, Checks::judged_by);
        for (index, Verbatim(check)) in self.suite.checks.iter().enumerate() {
            case.checks.add_for_row(check).map_err(|why| {
                let case =
                    check.contains("{{").then(|| format!(" (in the case at {})", row.place()));
                self.document
                    .error(&format!("checks[{index}]"), why + &case.unwrap_or_default())
                    .to_string()
            })?;
        }
        Ok(case)
    }

    /// A case whose only check of its own is an `expected` that nothing reads would pass any answer.
    fn unused_answer(&self, row: &Row) -> Option<String> {
        #[derive(Deserialize)]
        struct Expected {
            expected: String,
        }

        let may_read = |Verbatim(check): &Verbatim| {
            ["{{", "\"python\"", "\"javascript\""].iter().any(|sign| check.contains(sign))
        };
        let is_unused = !self.suite.checks.iter().any(may_read)
            && row.parse().is_ok_and(|Expected { expected }| !expected.trim().is_empty())
            && row.parse().is_ok_and(|own: CaseRow| own.checks.is_empty());
        is_unused.then(|| format!("no check reads `expected`; {ADD_A_CHECK}"))
    }
}

const ADD_A_CHECK: &str =
    "add one to the case, or to the suite's `checks`, such as `contains: \"{{expected}}\"`";

impl CaseRow {
    fn fault(&self, root: &Path) -> Option<String> {
        if self.checks.is_empty() {
            return Some(format!("the case has no check; {ADD_A_CHECK}"));
        } else if matches!(self.input, Question::Turns(_)) && !self.attachments.is_empty() {
            return Some("`attachments` go with one question, and this is a conversation".into());
        }
        let missing = self.attachments.iter().find(|path| !root.join(path).is_file())?;
        Some(format!("there is no file {} to attach", missing.display()))
    }

    async fn ask(&self, trial: &Trial) -> Result<Reply, AskError> {
        let ask = match &self.input {
            Question::Turns(turns) => return Ok(trial.script(turns).await?.reply()),
            Question::Text(text) => trial.ask(text),
            Question::Object(json) => trial.ask(json),
        };
        self.attachments.iter().fold(ask, |ask, path| ask.attach(path)).await
    }
}

/// Lets the compiler see that a closure's future borrows its row.
fn for_any_row<F>(run: F) -> F
where
    F: for<'a> Fn(Trial, &'a Row) -> forge_harness::__private::UserCall<'a, ()>,
{
    run
}
