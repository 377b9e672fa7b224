use std::collections::{HashMap, HashSet, VecDeque};

use forge_harness_core::{Message, ToolCall, json};
use serde_json::Value;

use super::{Rules, workflow::Prerequisite};
use crate::raw_object::RawObject;

/// Which calls of a conversation have succeeded so far.
pub(super) struct CompletedCalls<'a> {
    rules: &'a Rules,
    /// Servers reuse ids, even within a message, so a result answers the first open call with its id.
    open: HashMap<&'a str, VecDeque<&'a ToolCall>>,
    succeeded: HashSet<&'a str>,
    /// Each prerequisite, by its index, with the values that it has been met for.
    met: HashSet<(usize, Vec<Value>)>,
}

impl<'a> CompletedCalls<'a> {
    pub fn new(rules: &'a Rules, conversation: &'a [Message]) -> Self {
        let (open, succeeded, met) = Default::default();
        let mut completed = Self { rules, open, succeeded, met };
        conversation.iter().for_each(|message| completed.follow(message));
        completed
    }

    pub fn follow(&mut self, message: &'a Message) {
        match message {
            Message::Assistant { tool_calls, .. } => {
                // A call that was never answered must not take the result of a later one.
                for call in tool_calls {
                    self.open.remove(call.id.as_str());
                }
                for call in tool_calls {
                    self.open.entry(&call.id).or_default().push_back(call);
                }
            }
            Message::Tool { call_id, text, .. } => {
                let call = self.open.get_mut(call_id.as_str()).and_then(VecDeque::pop_front);
                if let Some(call) = call.filter(|_| !is_error(self.rules, message)) {
                    self.succeed(call, text);
                }
            }
            _ => {}
        }
    }

    fn succeed(&mut self, call: &'a ToolCall, output: &str) {
        self.succeeded.insert(&call.name);
        for (index, rule) in self.rules.prerequisites.iter().enumerate() {
            if rule.needs == call.name {
                self.met.insert((index, compared(rule, &call.arguments_text())));
            }
            if rule.or_returned_by.contains(&call.name) {
                self.met.insert((index, compared(rule, output)));
            }
        }
    }

    /// The required steps that have succeeded, or those that have not, as they were declared.
    pub fn steps(&self, done: bool) -> impl Iterator<Item = &'a str> {
        let required = self.rules.required.iter().map(String::as_str);
        required.filter(move |step| self.succeeded.contains(step) == done)
    }

    /// The prerequisites of this call that are not met, each with the values that it needs.
    pub fn unmet(&self, call: &ToolCall) -> impl Iterator<Item = (&'a Prerequisite, Vec<Value>)> {
        let rules = self.rules.prerequisites.iter().enumerate();
        rules.filter(|(_, rule)| rule.tool == call.name).filter_map(|(index, rule)| {
            let wanted = (index, compared(rule, &call.arguments_text()));
            (!self.met.contains(&wanted)).then_some((rule, wanted.1))
        })
    }
}

/// Whether this is a tool's error.
pub(super) fn is_error(rules: &Rules, message: &Message) -> bool {
    let Message::Tool { text, failed, .. } = message else { return false };
    *failed || rules.error_prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// The values that a prerequisite compares. An absent argument is null.
fn compared(rule: &Prerequisite, fields: &str) -> Vec<Value> {
    let fields = json::from_str::<RawObject>(fields).ok();
    let value = |name: &String| {
        let written = fields.as_ref().and_then(|it| it.raw(name)).map_or("null", |it| it.get());
        let value = canonical(&json::from_str(written).unwrap_or_default());
        // A `Value` rounds an integer of over 64 bits, so its digits are compared as well.
        match Vec::from_iter(json::long_integers(written))[..] {
            [] => value,
            [digits] if digits == written => digits.into(),
            ref several => Value::Array(vec![value, several.into()]),
        }
    };
    rule.same.iter().map(value).collect()
}

/// Writes `7.0` as `7`, so that equal values hash alike. Integers are left exact.
fn canonical(value: &Value) -> Value {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() <= EXACT => (float as i64).into(),
            float => float.into(),
        },
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, v)| (key.clone(), canonical(v))).collect()
        }
        other => other.clone(),
    }
}
