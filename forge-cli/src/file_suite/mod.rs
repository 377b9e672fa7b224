//! A suite that is a file. It becomes the same tasks and agents that a Rust suite's attributes
//! register, and so shares all that is beneath them.

mod agent;
mod case;
mod definition;
mod location;
pub mod template;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use anyhow::{Context, Result};
use case::SuiteTask;
use definition::SuiteDefinition;
pub use definition::schema;
use forge_harness::__private::{
    AgentFn, AgentForm, AgentRole, FileInfo, Items, SourceLocation, TaskFn, run_file,
};
use forge_harness_dataset::{DatasetError, Document};
pub use location::{FOLDERS, SuiteFile, is_found_at, is_plain_name, names_of, suite_keys};

/// Turns this process into the suite's test binary, with libtest's `arguments`.
pub fn run(suite: &SuiteFile, arguments: Vec<OsString>) -> Result<ExitCode> {
    let (root, file): (_, &str) = (suite.root(), suite.file.clone().leak());
    env::set_current_dir(&root).with_context(|| format!("can't enter {}", root.display()))?;
    let (package, name) = names_of(file);
    let workspace = suite.workspace.clone();
    let info = FileInfo { package: package.leak(), suite: name, file, workspace };
    let items = items(&root, file).map_err(|error| error.to_string());
    Ok(run_file(info, items, arguments.into_iter()))
}

/// What the file defines. It is leaked, since it lives as long as a compiled suite's items do.
fn items(root: &Path, file: &'static str) -> Result<Items, DatasetError> {
    let document = Document::read(root, Path::new(file).file_name().unwrap_or_default().as_ref())?;
    let document: &Document = Box::leak(Box::new(document));
    let suite: &SuiteDefinition = Box::leak(Box::new(document.parse()?));
    let source = |key: &str| SourceLocation { file, line: document.line(key) as u32 };

    let mut defined = vec![(AgentRole::Candidate, "agent".to_owned(), &suite.agent)];
    defined.extend(suite.baseline.iter().map(|it| (AgentRole::Baseline, "baseline".into(), it)));
    let variants = suite.variants.iter().enumerate();
    defined.extend(variants.map(|(at, it)| (AgentRole::Variant, format!("variants[{at}]"), it)));
    let mut agents: Vec<&AgentFn> = Vec::new();
    for (role, key, definition) in defined {
        let refuse = |why| document.error(&key, why);
        let name = definition.name(&key).map_err(refuse)?;
        if agents.iter().any(|other| other.name == name) {
            return Err(refuse(format!("another agent is named `{name}`")));
        }
        let build = definition.builder().map_err(refuse)?;
        agents.push(Box::leak(Box::new(AgentFn {
            role,
            name: name.leak(),
            source: source(&key),
            definition: definition.text().leak(),
            form: AgentForm::Builder(Box::leak(Box::new(move || {
                Box::pin(std::future::ready(Ok(build()))) as _
            }))),
        })));
    }

    let task: &SuiteTask = Box::leak(Box::new(SuiteTask::new(document, suite)?));
    let task = TaskFn {
        module: "",
        name: names_of(file).1.replace('-', "_").leak(),
        source: source("cases"),
        ignored: None,
        critical: suite.critical,
        must_pass: suite.must_pass,
        held_out: false,
        tags: Vec::from_iter(suite.tags.iter().map(String::as_str)).leak(),
        weight: 1.0,
        pass_mark: suite.pass_mark,
        timeout: suite.timeout,
        assertions: "",
        conditions: "",
        body: task.body(),
    };
    Ok(Items { tasks: vec![Box::leak(Box::new(task))], agents })
}
