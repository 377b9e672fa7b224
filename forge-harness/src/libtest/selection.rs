//! Applies the filters, `FORGE_TAGS` and `FORGE_SHARD` to a suite.

use std::{
    collections::HashSet,
    io::{self, Write},
    sync::Arc,
};

use forge_harness_store::escape;

use super::{
    arguments::{CommandLine, VERDICT},
    tags::{self, TagFilter},
};
use crate::{
    session::{RunRequest, Slice},
    suite::{Invalid, Package, Suite, SuiteCase},
};

/// A test, as libtest lists and prints it.
pub struct TestLine {
    pub name: Arc<str>,
    pub kind: TestKind,
}

pub enum TestKind {
    /// The case at this position in the request.
    Case(usize),
    /// An `#[ignore]`d task, with its reason.
    Ignored(&'static str),
    Verdict,
}

pub fn verdict() -> TestLine {
    TestLine { name: VERDICT.into(), kind: TestKind::Verdict }
}

/// What the command line picks from the suite.
pub struct Selection {
    /// The selected tests, without `verdict`.
    pub tests: Vec<TestLine>,
    pub filtered_out: usize,
    pub request: RunRequest,
}

impl Selection {
    pub fn new(package: &Package, arguments: &CommandLine) -> Result<Self, Invalid> {
        let suite = Suite::load(&package.root, arguments.runs_ignored())?;
        let all = suite.cases.len() + suite.ignored.len();
        for hint in tags::hints(&suite, arguments) {
            let _ = writeln!(io::stderr(), "note: {}", escape::line(&hint));
        }
        let tags = TagFilter::from_env(&suite)?;
        let has_tags = |case: &Arc<SuiteCase>| tags.as_ref().is_none_or(|tags| tags.selects(case));
        if tags.is_some() && !suite.cases.iter().any(has_tags) {
            return Err(Invalid("FORGE_TAGS selects no case".into()));
        }
        let (mut tests, mut cases) = (Vec::new(), Vec::new());
        let mut slice = Slice::from_env()?;
        let mut partial = arguments.names_cases() || arguments.mimic.ignored;
        let mut skipped = (!partial).then(HashSet::new);
        if suite.cases.is_empty() && !partial && !arguments.mimic.list {
            return Err(Invalid("every task of the suite is ignored".into()));
        }
        for case in suite.cases {
            let name = match escape::line(&case.id) {
                name if name == *case.id => case.id.clone(),
                name => name.as_ref().into(),
            };
            let ignored = case.task.ignored.is_some();
            // `cargo bench` runs test targets too, and must not pay for a run.
            let selected = arguments.selects(case.task_id(), &name, ignored)
                && has_tags(&case)
                && !arguments.mimic.bench;
            // A snapshot holds exactly the cases that run by default; any other set is partial.
            partial |= selected == ignored;
            if selected && slice.as_mut().is_none_or(|slice| slice.admit(&case)) {
                tests.push(TestLine { name, kind: TestKind::Case(cases.len()) });
                cases.push(case);
            } else if let Some(skipped) = &mut skipped {
                skipped.insert(case.id.clone());
            }
        }
        for task in suite.ignored {
            let (id, reason) = (task.id(), task.ignored.unwrap_or_default());
            if arguments.selects(&id, &id, true) {
                tests.push(TestLine { name: id.into(), kind: TestKind::Ignored(reason) });
            }
        }
        let request = RunRequest {
            cases,
            partial,
            slice: slice.filter(|slice| !slice.is_of_nothing()),
            skipped,
            test_threads: arguments.test_threads(),
            shuffle: arguments.shuffle(),
            output: arguments.output(),
        };
        Ok(Self { filtered_out: all - tests.len(), tests, request })
    }
}
