//! The inputs of a verifier. They serialize to and from forge-guardrails' own JSON, and are filled
//! from a guard's situation as its runtime does.

use std::collections::VecDeque;

use forge_harness_agent::rules::{Situation, Subject, ToolDefinition};
use forge_harness_core::{Arguments, Message, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Family;

const RECENT_ERRORS: usize = 8;

/// Where a terminal call carries its answer, in order of preference.
const ANSWER_ARGUMENTS: [&str; 5] = ["message", "answer", "content", "report", "summary"];

/// The start of the result that a guard returns for a call that it withheld.
const NOT_RUN: &str = "This call was not run";

/// An input of either family.
#[derive(Clone, Debug, PartialEq)]
pub enum VerifierInput {
    /// For a tool-call verifier.
    ToolCall(ToolCallInput),
    /// For a final-response verifier.
    FinalResponse(FinalResponseInput),
}

impl VerifierInput {
    /// The family that judges it.
    pub fn family(&self) -> Family {
        match self {
            Self::ToolCall(_) => Family::ToolCall,
            Self::FinalResponse(_) => Family::FinalResponse,
        }
    }

    /// The input for a verifier of this family, or `None` if that family does not judge the
    /// situation's subject. Both families judge the call of a terminal tool.
    pub fn of(family: Family, situation: &Situation<'_>) -> Option<Self> {
        let (user_request, workflow_state) = (situation.request.into(), state(situation));
        let (answer, terminal) = match (family, situation.subject) {
            (Family::ToolCall, Subject::Call(call)) => {
                let (name, arguments) = (call.name.clone(), arguments(call));
                return Some(Self::ToolCall(ToolCallInput {
                    user_request,
                    workflow_state,
                    available_tools: situation.tools.to_vec(),
                    candidate_call: CandidateCall { name, arguments },
                    metadata: None,
                }));
            }
            (Family::FinalResponse, Subject::Answer(answer)) => (answer.into(), None),
            (Family::FinalResponse, Subject::Call(call))
                if situation.terminal_tools.contains(&call.name) =>
            {
                (answer_in(arguments(call)), Some(&call.name))
            }
            _ => return None,
        };
        let tool_results = results(situation.conversation);
        let called = tool_results.iter().map(|result| &result.tool_name).chain(terminal);
        Some(Self::FinalResponse(FinalResponseInput {
            user_request,
            workflow_state,
            required_facts: Vec::new(),
            tool_trace: called.cloned().collect(),
            tool_results,
            candidate_final_response: answer,
            metadata: None,
        }))
    }
}

impl From<ToolCallInput> for VerifierInput {
    fn from(input: ToolCallInput) -> Self {
        Self::ToolCall(input)
    }
}

impl From<FinalResponseInput> for VerifierInput {
    fn from(input: FinalResponseInput) -> Self {
        Self::FinalResponse(input)
    }
}

/// A tool call, and what led to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCallInput {
    /// The user's latest message.
    pub user_request: String,
    /// The agent's progress through the required steps.
    #[serde(default)]
    pub workflow_state: WorkflowState,
    /// The tools, as they were declared.
    pub available_tools: Vec<ToolDefinition>,
    /// The call to judge.
    pub candidate_call: CandidateCall,
    /// Hints about the task.
    pub metadata: Option<Metadata>,
}

/// A call that has not run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CandidateCall {
    /// The tool's name.
    pub name: String,
    /// Its arguments, as a JSON object.
    pub arguments: Value,
}

/// An answer, and what led to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FinalResponseInput {
    /// The user's latest message.
    pub user_request: String,
    /// The agent's progress through the required steps.
    #[serde(default)]
    pub workflow_state: WorkflowState,
    /// What the answer has to state.
    #[serde(default)]
    pub required_facts: Vec<String>,
    /// The tools that were called, in order.
    pub tool_trace: Vec<String>,
    /// Those tools' results.
    pub tool_results: Vec<ToolResult>,
    /// The answer to judge.
    pub candidate_final_response: String,
    /// Hints about the task.
    pub metadata: Option<Metadata>,
}

/// A tool's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The tool's name.
    pub tool_name: String,
    /// Its output.
    pub content: String,
}

/// An agent's progress through the steps that its rules require.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkflowState {
    /// The tools that have to succeed.
    pub required_steps: Vec<String>,
    /// The required tools that have succeeded.
    pub completed_steps: Vec<String>,
    /// The required tools that have not succeeded yet.
    pub pending_steps: Vec<String>,
    /// The tools that end the work.
    pub terminal_tools: Vec<String>,
    /// The latest nudges and tool errors, oldest first.
    pub recent_errors: Vec<String>,
}

/// Optional hints about a task. A guard supplies none of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    /// The kind of task.
    pub scenario_family: Option<String>,
    /// Whether values have to be converted on the way.
    pub requires_transform: Option<bool>,
    /// Whether the answer has to combine results.
    pub requires_synthesis: Option<bool>,
    /// Whether it has to state every result.
    pub requires_all_tool_facts: Option<bool>,
    /// Whether it has to admit what could not be found.
    pub must_acknowledge_missing_data: Option<bool>,
}

fn state(situation: &Situation<'_>) -> WorkflowState {
    let owned = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
    let errors = &situation.errors;
    WorkflowState {
        required_steps: situation.required_steps.to_vec(),
        completed_steps: owned(&situation.completed_steps),
        pending_steps: owned(&situation.pending_steps),
        terminal_tools: situation.terminal_tools.to_vec(),
        recent_errors: owned(&errors[errors.len().saturating_sub(RECENT_ERRORS)..]),
    }
}

fn arguments(call: &ToolCall) -> Value {
    match &call.arguments {
        Arguments::Json(arguments) => arguments.clone(),
        Arguments::Malformed(text) => text.as_str().into(),
    }
}

fn answer_in(mut arguments: Value) -> String {
    arguments.sort_all_objects();
    let answer = ANSWER_ARGUMENTS.iter().find_map(|name| arguments.get(name)).unwrap_or(&arguments);
    answer.as_str().map_or_else(|| answer.to_string(), str::to_owned)
}

/// The results of the calls that ran. Servers reuse call ids, so a result belongs to the first
/// unanswered call with its id.
fn results(conversation: &[Message]) -> Vec<ToolResult> {
    let (mut open, mut results) = (VecDeque::new(), Vec::new());
    for message in conversation {
        match message {
            Message::Assistant { tool_calls, .. } => open = tool_calls.iter().collect(),
            Message::Tool { call_id, text, failed } => {
                let call = open.iter().position(|call| call.id == *call_id);
                if let Some(call) = call.and_then(|at| open.remove(at))
                    && !(*failed && text.starts_with(NOT_RUN))
                {
                    results
                        .push(ToolResult { tool_name: call.name.clone(), content: text.clone() });
                }
            }
            _ => {}
        }
    }
    results
}
