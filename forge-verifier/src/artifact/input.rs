//! The inputs of a verifier. They serialize to and from forge-guardrails' own JSON.

use forge_harness_agent::rules::ToolDefinition;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Family;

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
