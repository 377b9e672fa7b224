//! A case that is no part of the suite: it asks what a plan says, and checks nothing.

use std::sync::Arc;

use forge_harness_dataset::{DatasetError, from_values};
use serde::{Deserialize, Serialize};

use crate::{
    suite::{
        SuiteCase,
        registry::{SourceLocation, TaskBody, TaskFn},
    },
    user_code::UserCodeError,
};

#[derive(Serialize, Deserialize)]
struct Question {
    input: String,
}

static ASK: TaskFn = TaskFn {
    module: "",
    name: "ask",
    source: SourceLocation { file: file!(), line: line!() },
    ignored: None,
    critical: false,
    must_pass: false,
    held_out: false,
    tags: &[],
    weight: 1.0,
    pass_mark: None,
    timeout: None,
    assertions: "",
    conditions: "",
    body: TaskBody::PerRow {
        load: |_| Ok(Vec::new()),
        run: |trial, row| {
            Box::pin(async move {
                let Question { input } = row.parse().map_err(|error| UserCodeError::of(&error))?;
                // The trial has recorded why there is no reply.
                trial.ensure("answers", trial.ask(&input).await.is_ok());
                Ok(())
            })
        },
    },
};

pub fn case(input: String) -> Result<Arc<SuiteCase>, DatasetError> {
    let row = from_values::<Question>([Question { input }])?.pop();
    Ok(Arc::new(SuiteCase::new(&ASK, ASK.name, row)))
}
