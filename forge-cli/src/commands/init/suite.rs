//! The files of a first suite.

use std::path::PathBuf;

use super::{
    changes::shown,
    project::{Language, Project},
};

/// The suite's source, dataset and snapshot, and a worker for an agent that is not written in Rust.
pub fn files(project: &Project, suite: &str) -> Vec<(PathBuf, String)> {
    let folder = shown(&project.package, &project.root);
    let with_arguments = |template: &str, arguments: &[&str]| {
        let arguments: Vec<_> = arguments.iter().map(|argument| format!("{argument:?}")).collect();
        template.replace("$ARGUMENTS", &arguments.join(", "))
    };
    let mut files = vec![
        (format!("tests/data/{suite}.jsonl"), include_str!("../../../templates/cases.jsonl")),
        (format!("tests/snapshots/{suite}.snap"), include_str!("../../../templates/snapshot.snap")),
    ];
    let agent = match project.language {
        Language::Rust => include_str!("../../../templates/suite.rs").to_owned(),
        Language::Python => {
            files
                .push((format!("{suite}_worker.py"), include_str!("../../../templates/worker.py")));
            let module = format!("{folder}.{suite}_worker");
            with_arguments(include_str!("../../../templates/suite-python.rs"), &["-m", &module])
        }
        Language::Node => {
            let name = format!("{suite}_worker.mjs");
            let script = format!("{folder}/{name}");
            files.push((name, include_str!("../../../templates/worker.mjs")));
            let loader: &[_] = if project.has_tsx { &["--import", "tsx"] } else { &[] };
            let arguments = [loader, &[&script]].concat();
            with_arguments(include_str!("../../../templates/suite-node.rs"), &arguments)
        }
    };
    let source = agent + include_str!("../../../templates/tasks.rs");
    files.insert(0, (format!("tests/{suite}.rs"), &source));
    let fill =
        |(path, text): (_, &str)| (project.package.join(path), text.replace("$SUITE", suite));
    files.into_iter().map(fill).collect()
}
