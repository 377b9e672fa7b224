//! A check, as the suite's file has it.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{model::Model, node::Node};

/// The scorer's name and argument come first, and then its options.
#[derive(Clone)]
pub struct Check(Vec<(String, Argument)>);

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Argument {
    Plain(Value),
    Written(Node),
    Checks(Vec<Check>),
    Judge(Model),
}

impl Check {
    pub fn new(name: &str, argument: impl Into<Value>) -> Self {
        Self(vec![(name.into(), Argument::Plain(argument.into()))])
    }

    /// With a value of the config, whose keys keep their order.
    pub fn of_node(name: &str, argument: Node) -> Self {
        Self(vec![(name.into(), Argument::Written(argument))])
    }

    /// `all_of` or `any_of`.
    pub fn group(name: &str, members: Vec<Self>) -> Self {
        Self(vec![(name.into(), Argument::Checks(members))])
    }

    /// Sets an option, unless the value is null or false.
    pub fn with(mut self, option: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null | Value::Bool(false) => {}
            value => self.0.push((option.into(), Argument::Plain(value))),
        }
        self
    }

    pub fn judged_by(mut self, judge: Model) -> Self {
        self.0.push(("judge".into(), Argument::Judge(judge)));
        self
    }

    /// A pass mark applies after the `not` of a name, so a check that has one is wrapped.
    pub fn negated(mut self) -> Self {
        if self.0.iter().any(|(key, _)| key == "pass_mark") {
            self = Self::group("all_of", vec![self]);
        }
        self.0[0].0.insert_str(0, "not_");
        self
    }

    pub fn json(&self) -> String {
        json!(self).to_string()
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
