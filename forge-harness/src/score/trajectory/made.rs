use std::cell::OnceCell;

use forge_harness_core::{Arguments, ToolCall};

use crate::{agent::Reply, score::json_tree::Tree};

/// A call that the agent made.
pub(super) struct Made<'a> {
    /// Its index among them all.
    pub step: usize,
    pub call: &'a ToolCall,
    /// Read when first needed: matching asks for them often, or never.
    arguments: OnceCell<Tree>,
}

impl<'a> Made<'a> {
    pub fn all(reply: &'a Reply) -> Vec<Self> {
        let calls = reply.transcript.tool_calls().enumerate();
        calls.map(|(step, call)| Self { step, call, arguments: OnceCell::new() }).collect()
    }

    /// Whether the arguments are not a JSON object.
    pub fn is_malformed(&self) -> bool {
        !matches!(&self.call.arguments, Arguments::Json(json) if json.is_object())
    }

    /// The arguments with exact numbers, unless they are no JSON.
    pub fn arguments(&self) -> Option<&Tree> {
        let Arguments::Json(json) = &self.call.arguments else { return None };
        Some(self.arguments.get_or_init(|| {
            let is_rounded = self.call.exact_arguments.is_some();
            let exact = is_rounded.then(|| Tree::parse(&self.call.arguments_text()).ok());
            exact.flatten().unwrap_or_else(|| Tree::from(json))
        }))
    }
}
