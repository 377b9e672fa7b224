//! Fills a verifier's input from a guard's situation, as the forge-guardrails runtime does.

use std::collections::VecDeque;

use forge_harness_agent::rules::{Situation, Subject};
use forge_harness_core::{Arguments, Message, ToolCall};
use serde_json::Value;

use super::{
    CandidateCall, FinalResponseInput, ToolCallInput, ToolResult, VerifierInput, WorkflowState,
};
use crate::Family;

const RECENT_ERRORS: usize = 8;

/// Where a terminal call carries its answer, in order of preference.
const ANSWER_ARGUMENTS: [&str; 5] = ["message", "answer", "content", "report", "summary"];

/// The start of the result that a guard returns for a call that it withheld.
const NOT_RUN: &str = "This call was not run";

impl VerifierInput {
    /// The input for a verifier of this family, or `None` if that family does not judge the
    /// situation's subject. Both families judge the call of a terminal tool.
    pub fn of(family: Family, situation: &Situation<'_>) -> Option<Self> {
        let (user_request, workflow_state) = (situation.request.into(), state(situation));
        let (answer, terminal) = match (family, situation.subject) {
            (Family::ToolCall, Subject::Call(call)) => {
                return Some(Self::ToolCall(ToolCallInput {
                    user_request,
                    workflow_state,
                    available_tools: situation.tools.to_vec(),
                    candidate_call: CandidateCall {
                        name: call.name.clone(),
                        arguments: arguments(call),
                    },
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
