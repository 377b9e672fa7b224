use serde::{Deserialize, Serialize};

use super::{SchemaError, ToolDefinition};

/// What an agent's tool calls must keep to.
///
/// [`Rules::new`] objects to a malformed call, an unknown tool and arguments that break the tool's
/// JSON Schema. The methods add a workflow, which TOML or JSON can describe too:
///
/// ```toml
/// required = ["find_order"]
/// terminal = ["close_ticket"]
/// prerequisites = [{ tool = "refund", needs = "find_order", same = ["order_id"] }]
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Rules {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) required: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) terminal: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) prerequisites: Vec<Prerequisite>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) error_prefixes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) early_answers: bool,
    pub(super) schemas: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Prerequisite {
    pub tool: String,
    pub needs: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub same: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub or_returned_by: Vec<String>,
}

impl Default for Rules {
    fn default() -> Self {
        Self::new()
    }
}

impl Rules {
    /// The rules that hold for every agent, and no workflow.
    pub const fn new() -> Self {
        Self {
            required: Vec::new(),
            terminal: Vec::new(),
            prerequisites: Vec::new(),
            error_prefixes: Vec::new(),
            early_answers: false,
            schemas: true,
        }
    }

    /// This tool must have succeeded before the agent answers or calls a terminal tool.
    pub fn require(mut self, tool: impl Into<String>) -> Self {
        self.required.push(tool.into());
        self
    }

    /// This tool ends the work, so it comes after the required steps, and in a message of its own.
    pub fn terminal(mut self, tool: impl Into<String>) -> Self {
        self.terminal.push(tool.into());
        self
    }

    /// `tool` may be called only once `needs` has succeeded.
    pub fn prerequisite(self, tool: impl Into<String>, needs: impl Into<String>) -> Self {
        self.prerequisite_with_same(tool, needs, [""; 0])
    }

    /// `tool` may be called only once `needs` has succeeded with the same values of `arguments`.
    pub fn prerequisite_with_same(
        mut self,
        tool: impl Into<String>,
        needs: impl Into<String>,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let same = arguments.into_iter().map(Into::into).collect();
        let (tool, needs) = (tool.into(), needs.into());
        self.prerequisites.push(Prerequisite { tool, needs, same, or_returned_by: Vec::new() });
        self
    }

    /// The last prerequisite is also met by the values in this tool's output, a JSON object. So an
    /// agent need not look up what it has just created.
    ///
    /// # Panics
    ///
    /// If there is no prerequisite yet.
    #[track_caller]
    pub fn or_returned_by(mut self, tool: impl Into<String>) -> Self {
        let last = self.prerequisites.last_mut().expect("`or_returned_by` follows a prerequisite");
        last.or_returned_by.push(tool.into());
        self
    }

    /// A tool's output that starts like this is an error. OpenAI's format has no other way to tell.
    pub fn error_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.error_prefixes.push(prefix.into());
        self
    }

    /// Lets the agent answer, such as with a question, before the required steps. Those steps are
    /// then required only before a terminal tool.
    pub fn allow_early_answers(self) -> Self {
        Self { early_answers: true, ..self }
    }

    /// Leaves arguments unchecked against their schemas, so the `json-schema` feature is not needed.
    pub fn without_schemas(self) -> Self {
        Self { schemas: false, ..self }
    }

    /// Drops what is said about tools other than these, for a proxy whose clients differ in tools.
    pub(crate) fn narrowed_to(mut self, tools: &[ToolDefinition]) -> Self {
        let offered = |name: &String| tools.iter().any(|tool| tool.name == *name);
        self.required.retain(offered);
        self.terminal.retain(offered);
        self.prerequisites.retain(|rule| offered(&rule.tool));
        self.prerequisites.iter_mut().for_each(|rule| rule.or_returned_by.retain(offered));
        self
    }

    /// The tools whose rules [`narrowed_to`](Self::narrowed_to) leaves out if they are not offered.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = &String> {
        let held = self.prerequisites.iter().map(|rule| &rule.tool);
        self.required.iter().chain(&self.terminal).chain(held)
    }

    /// Checks the rules against the tools. A misspelt rule would never object, and one that can't
    /// be met always would.
    pub(super) fn validate(&self, tools: &[ToolDefinition]) -> Result<(), RulesError> {
        let find = |name: &String| {
            tools.iter().find(|tool| tool.name == *name).ok_or_else(|| RulesError::UnknownTool {
                tool: name.clone(),
                offered: listed(tools.iter().map(|tool| &tool.name)),
            })
        };
        let sources = self.prerequisites.iter().flat_map(|rule| &rule.or_returned_by);
        for name in self.required.iter().chain(&self.terminal).chain(sources) {
            find(name)?;
        }
        for rule in &self.prerequisites {
            for tool in [find(&rule.tool)?, find(&rule.needs)?] {
                if let Some(argument) = rule.same.iter().find(|argument| tool.lacks(argument)) {
                    let (tool, argument) = (tool.name.clone(), argument.clone());
                    return Err(RulesError::UnknownArgument { tool, argument });
                }
            }
        }
        if self.error_prefixes.iter().any(String::is_empty) {
            return Err(RulesError::EmptyErrorPrefix);
        }
        let mut waiting = self.prerequisites.iter().map(|rule| &rule.tool).chain(&self.terminal);
        match waiting.find(|tool| self.waits_for_itself(tool)) {
            Some(tool) => Err(RulesError::Circular { tool: tool.clone() }),
            None => Ok(()),
        }
    }

    fn waits_for_itself(&self, start: &String) -> bool {
        let mut reached = vec![start];
        let mut next = 0;
        while let Some(&tool) = reached.get(next) {
            let rules = self.prerequisites.iter().filter(|rule| rule.tool == *tool);
            let rules = rules.filter(|rule| rule.or_returned_by.is_empty());
            // A required terminal tool is the last step; it does not wait for itself.
            let steps = self.required.iter().filter(|step| !self.terminal.contains(step));
            let steps = steps.filter(|_| self.terminal.contains(tool));
            for needed in rules.map(|rule| &rule.needs).chain(steps) {
                if needed == start {
                    return true;
                }
                if !reached.contains(&needed) {
                    reached.push(needed);
                }
            }
            next += 1;
        }
        false
    }
}

/// Names in backticks, with commas between them.
pub(super) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// Rules or a guard can't be used as they are written. This is never the model's fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it")]
pub enum RulesError {
    #[error("the rules name the tool `{tool}`, but the tools are: {offered}")]
    UnknownTool { tool: String, offered: String },
    #[error("a prerequisite compares the argument `{argument}`, which `{tool}` does not have")]
    UnknownArgument { tool: String, argument: String },
    #[error("two tools are named `{tool}`")]
    DuplicateTool { tool: String },
    #[error("`{tool}` can never be called: the rules make it wait for itself")]
    Circular { tool: String },
    #[error("an empty error prefix would make every tool's output an error")]
    EmptyErrorPrefix,
    #[error("can't check the arguments of `{tool}`: {error}")]
    Schema { tool: String, error: SchemaError },
    #[error("the verifier `{verifier}` is refused in this mode: {why}")]
    Unauthorized { verifier: String, why: String },
}
