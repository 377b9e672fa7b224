//! The two kinds of verifier, and their labels.

use std::fmt;

/// A label for mistakes that the call rules already catch, so a model's finding is only recorded.
pub(crate) const TELEMETRY_LABEL: &str = "deterministic_invalid";

/// What a verifier judges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// A tool call, before it runs.
    ToolCall,
    /// An answer, against the tools' results.
    FinalResponse,
}

impl Family {
    /// Both families.
    pub const ALL: [Self; 2] = [Self::ToolCall, Self::FinalResponse];

    /// The id of one of this family's formats, such as `toolcall-verifier-artifact/v1`.
    pub(crate) fn format(self, of: &str, version: u8) -> String {
        match self {
            Self::ToolCall => format!("toolcall-verifier-{of}/v{version}"),
            Self::FinalResponse => format!("final-response-verifier-{of}/v{version}"),
        }
    }

    /// Fails unless these are the family's labels, in order.
    pub(crate) fn check_labels(self, labels: &[String]) -> Result<(), String> {
        let expected: &[&str] = match self {
            Self::ToolCall => &[
                "valid",
                "wrong_tool_semantic",
                "wrong_arguments_semantic",
                "tool_not_needed",
                "needs_clarification",
                TELEMETRY_LABEL,
            ],
            Self::FinalResponse => &[
                "valid_final_response",
                "missing_tool_fact",
                "contradicts_tool_result",
                "unsupported_claim",
                "failed_to_acknowledge_data_gap",
            ],
        };
        let of_older_models = expected.iter().filter(|label| **label != "wrong_arguments_semantic");
        if labels == expected || labels.iter().eq(of_older_models) {
            return Ok(());
        }
        Err(format!("the labels are {labels:?}, but a {self} verifier's are {expected:?}"))
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ToolCall => "tool-call",
            Self::FinalResponse => "final-response",
        })
    }
}
