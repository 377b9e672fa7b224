use std::collections::HashMap;

use forge_harness_core::{Arguments, Message, ToolCall};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    CompiledSchema, Objection, Rule, Rules, RulesError, Situation, Subject, ToolDefinition,
    completed::{CompletedCalls, is_error},
    nudge::is_nudge,
    workflow::listed,
};

/// How many faults of one call's arguments an objection lists.
const VIOLATIONS: usize = 5;

/// [`Rules`] bound to an agent's tools. It says what is wrong with a message.
#[derive(Clone, Debug)]
pub struct Rulebook {
    rules: Rules,
    tools: Vec<ToolDefinition>,
    /// Every tool, with its schema unless the rules leave those out.
    schemas: HashMap<String, Option<CompiledSchema>>,
}

impl Rulebook {
    /// Binds `rules` to an agent's tools.
    ///
    /// # Errors
    ///
    /// When a rule names a tool or an argument that does not exist, can never be met, or needs a
    /// schema that can't be checked.
    pub fn new(
        rules: Rules,
        tools: impl IntoIterator<Item = impl Into<ToolDefinition>>,
    ) -> Result<Self, RulesError> {
        let tools: Vec<_> = tools.into_iter().map(Into::into).collect();
        rules.validate(&tools)?;
        let mut schemas = HashMap::with_capacity(tools.len());
        for ToolDefinition { name, parameters, .. } in &tools {
            let schema = rules.schemas.then(|| CompiledSchema::compile(parameters)).transpose();
            let schema =
                schema.map_err(|error| RulesError::Schema { tool: name.clone(), error })?;
            if schemas.insert(name.clone(), schema).is_some() {
                return Err(RulesError::DuplicateTool { tool: name.clone() });
            }
        }
        Ok(Self { rules, tools, schemas })
    }

    /// The rules.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The tools, as they were declared.
    pub fn tools(&self) -> &[ToolDefinition] {
        &self.tools
    }

    /// What is wrong with the model's `next` message, which is an answer if it calls no tool.
    ///
    /// Calls made together are each judged on what had succeeded before them all.
    pub fn check(&self, conversation: &[Message], next: &Message) -> Vec<Objection> {
        let completed = CompletedCalls::new(&self.rules, conversation);
        match next {
            Message::Assistant { text, tool_calls, .. } if tool_calls.is_empty() => {
                self.object_to_answer(&completed, text).into_iter().collect()
            }
            Message::Assistant { tool_calls, .. } => self.object_to_calls(&completed, tool_calls),
            _ => Vec::new(),
        }
    }

    /// What is wrong with the calls in `messages` and with the final `answer`. Each objection comes
    /// with the index of its message; the answer's is `messages.len()`.
    pub fn audit(
        &self,
        history: &[Message],
        messages: &[Message],
        answer: &str,
    ) -> Vec<(usize, Objection)> {
        let mut completed = CompletedCalls::new(&self.rules, history);
        let mut found = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            if let Message::Assistant { tool_calls, .. } = message {
                let objections = self.object_to_calls(&completed, tool_calls);
                found.extend(objections.into_iter().map(|objection| (index, objection)));
            }
            completed.follow(message);
        }
        found.extend(self.object_to_answer(&completed, answer).map(|last| (messages.len(), last)));
        found
    }

    /// What a verifier needs to judge `subject`, which follows `conversation`.
    pub fn situation<'a>(
        &'a self,
        conversation: &'a [Message],
        subject: Subject<'a>,
    ) -> Situation<'a> {
        let rules = &self.rules;
        let completed = CompletedCalls::new(rules, conversation);
        let is_request = |m: &&Message| matches!(m, Message::User { .. }) && !is_nudge(m);
        let errors = conversation.iter().filter(|m| is_error(rules, m) || is_nudge(m));
        Situation {
            subject,
            conversation,
            request: conversation.iter().rfind(is_request).map_or("", Message::text),
            tools: &self.tools,
            required_steps: &rules.required,
            completed_steps: completed.steps(true).collect(),
            pending_steps: completed.steps(false).collect(),
            terminal_tools: &rules.terminal,
            errors: errors.map(Message::text).collect(),
        }
    }

    fn object_to_answer(&self, completed: &CompletedCalls<'_>, text: &str) -> Option<Objection> {
        let is_tool = |name: &str| self.schemas.contains_key(name);
        let (rule, why) = if !self.tools.is_empty() && is_written_call(text, is_tool) {
            (Rule::MalformedCall, "a tool call was written as text instead of being made".into())
        } else if !self.rules.early_answers && completed.steps(false).next().is_some() {
            let steps = listed(completed.steps(false));
            (Rule::RequiredStep, format!("{steps} must succeed before the answer"))
        } else {
            return None;
        };
        Some(Objection::new(rule, None, why))
    }

    fn object_to_calls(
        &self,
        completed: &CompletedCalls<'_>,
        calls: &[ToolCall],
    ) -> Vec<Objection> {
        let mut objections = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            // A malformed call is not checked against the workflow.
            let faults = match self.form(call) {
                Some(fault) => vec![fault],
                None => self.workflow(completed, call, calls.len()),
            };
            let call = Some(index);
            objections
                .extend(faults.into_iter().map(|(rule, why)| Objection::new(rule, call, why)));
        }
        objections
    }

    fn form(&self, ToolCall { name, arguments, .. }: &ToolCall) -> Option<(Rule, String)> {
        let arguments = match arguments {
            Arguments::Json(arguments) if arguments.is_object() => arguments,
            _ => {
                let name = name.escape_debug();
                let why = format!("the arguments of `{name}` are not a JSON object");
                return Some((Rule::MalformedCall, why));
            }
        };
        let Some(schema) = self.schemas.get(name) else {
            let tools = listed(self.tools.iter().map(|tool| &tool.name));
            let name = name.escape_debug();
            let why = format!("there is no tool `{name}`; the tools are: {tools}");
            return Some((Rule::UnknownTool, why));
        };
        let violations = schema.as_ref()?.violations(arguments, VIOLATIONS);
        violations.first()?;
        let violations: Vec<_> = violations.iter().map(ToString::to_string).collect();
        let why = format!("the arguments of `{name}` break its schema: {}", violations.join("; "));
        Some((Rule::InvalidArguments, why))
    }

    fn workflow(
        &self,
        completed: &CompletedCalls<'_>,
        call: &ToolCall,
        batch: usize,
    ) -> Vec<(Rule, String)> {
        let (name, terminal) = (&call.name, &self.rules.terminal);
        let mut faults = Vec::new();
        if terminal.contains(name) {
            if batch > 1 {
                let why = format!("`{name}` ends the work, so it must be called alone");
                faults.push((Rule::TerminalInBatch, why));
            }
            let is_terminal = |step: &str| terminal.iter().any(|tool| tool == step);
            let steps: Vec<_> = completed.steps(false).filter(|step| !is_terminal(step)).collect();
            if !steps.is_empty() {
                let why = format!("{} must succeed before `{name}` ends the work", listed(steps));
                faults.push((Rule::EarlyTerminal, why));
            }
        }
        for (rule, values) in completed.unmet(call) {
            let same = rule.same.iter().zip(values).map(|(key, value)| format!("{key} = {value}"));
            let same = same.collect::<Vec<_>>().join(", ");
            let with = if same.is_empty() { "" } else { " with " };
            let why =
                format!("`{}` must succeed{with}{same} before `{name}` is called", rule.needs);
            faults.push((Rule::Prerequisite, why));
        }
        faults
    }
}

/// What chat templates put before a call.
const MARKERS: [&str; 4] = ["<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>"];

#[derive(Deserialize)]
struct WrittenCall {
    #[serde(alias = "tool")]
    name: String,
    #[serde(alias = "args", alias = "parameters")]
    #[expect(dead_code, reason = "a name alone is no call")]
    arguments: IgnoredAny,
}

/// Whether the answer starts with a tool call written as text, as small models often write one. An
/// answer that only talks about a call does not.
fn is_written_call(answer: &str, is_tool: impl Fn(&str) -> bool) -> bool {
    let answer = answer.trim();
    if MARKERS.iter().any(|marker| answer.starts_with(marker)) {
        return true;
    }
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(answer, |code| code.trim_start_matches("json").trim_start());
    json.starts_with('{')
        && serde_json::from_str::<WrittenCall>(json).is_ok_and(|call| is_tool(&call.name))
}
