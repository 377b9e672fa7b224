use std::cell::OnceCell;

use forge_harness_agent::Reply;
use forge_harness_core::{Arguments, ToolCall, json_tree::JsonTree};

/// A call that the agent made.
pub(super) struct ActualCall<'a> {
    /// Its index among the reply's calls.
    pub step: usize,
    pub call: &'a ToolCall,
    /// Parsed on first use: matching needs them either many times or not at all.
    arguments: OnceCell<JsonTree>,
}

impl<'a> ActualCall<'a> {
    pub fn all(reply: &'a Reply) -> Vec<Self> {
        let calls = reply.transcript.tool_calls().enumerate();
        calls.map(|(step, call)| Self { step, call, arguments: OnceCell::new() }).collect()
    }

    /// Whether the arguments are not a JSON object.
    pub fn is_malformed(&self) -> bool {
        !matches!(&self.call.arguments, Arguments::Json(json) if json.is_object())
    }

    /// The arguments with exact numbers, or `None` if they are not JSON.
    pub fn arguments(&self) -> Option<&JsonTree> {
        let Arguments::Json(json) = &self.call.arguments else { return None };
        Some(self.arguments.get_or_init(|| {
            let is_rounded = self.call.exact_arguments.is_some();
            let exact = is_rounded.then(|| JsonTree::parse(&self.call.arguments_text()).ok());
            exact.flatten().unwrap_or_else(|| JsonTree::from(json))
        }))
    }
}
