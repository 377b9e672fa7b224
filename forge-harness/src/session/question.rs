//! A case that is no part of the suite: it asks what a plan says, and checks nothing.

use std::sync::Arc;

use forge_harness_dataset as dataset;
use forge_harness_dataset::DatasetError;
use serde::{Deserialize, Serialize};

use crate::{
    suite::{
        Case,
        registry::{Body, Source, TaskFn},
    },
    trial::Fault,
};

#[derive(Serialize, Deserialize)]
struct Question {
    input: String,
}

static ASK: TaskFn = TaskFn {
    module: "",
    name: "ask",
    source: Source { file: file!(), line: line!() },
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
    body: Body::PerRow {
        load: |_| Ok(Vec::new()),
        run: |trial, row| {
            Box::pin(async move {
                let Question { input } = row.parse().map_err(|error| Fault::of(&error))?;
                // The trial has recorded why there is no reply.
                trial.ensure("answers", trial.ask(&input).await.is_ok());
                Ok(())
            })
        },
    },
};

pub fn case(input: String) -> Result<Arc<Case>, DatasetError> {
    let row = dataset::from_values::<Question>([Question { input }])?.pop();
    Ok(Arc::new(Case::new(&ASK, ASK.name, row)))
}
