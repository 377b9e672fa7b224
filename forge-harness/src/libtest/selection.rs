//! Applies the filters, `FORGE_TAGS` and `FORGE_SHARD` to a suite.

use std::{
    collections::BTreeSet,
    env,
    io::{self, Write},
    sync::Arc,
};

use forge_harness_core::{near_miss, nearest};
use forge_harness_store::escape;

use super::arguments::CommandLine;
use crate::{
    session::{RecordScope, RunRequest, Slice, choose_cases},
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
        let suite = Suite::load(package, arguments.runs_ignored())?;
        let all = suite.cases.len() + suite.ignored.len();
        for hint in tag_hints(&suite, arguments) {
            let _ = writeln!(io::stderr(), "note: {}", escape::line(&hint));
        }
        let tags = TagFilter::of(&suite, arguments)?;
        let has_tags = |case: &Arc<SuiteCase>| tags.as_ref().is_none_or(|tags| tags.selects(case));
        let (mut tests, mut cases) = (Vec::new(), Vec::new());
        let mut slice = Slice::from_env()?;
        let mut partial = arguments.names_cases() || arguments.mimic.ignored;
        let (mut skipped, names_cases) = (Vec::new(), partial);
        // `cargo bench` runs test targets too, and must not pay for a run.
        let is_selected = |case: &Arc<SuiteCase>| {
            arguments.selects(case.task_id(), &escape::line(&case.id), case.task.ignored.is_some())
                && has_tags(case)
                && !arguments.mimic.bench
        };
        let to_record = match RecordScope::from_env()?.filter(|it| it.allows_partial_run()) {
            Some(scope) => {
                refuse_unknown_filters(&suite, arguments)?;
                Some(choose_cases(scope, package, &suite.cases, is_selected)?)
            }
            None => None,
        };
        if suite.cases.is_empty() && !partial && !arguments.mimic.list {
            return Err(Invalid("every task of the suite is ignored".into()));
        }
        for case in suite.cases {
            let name = match escape::line(&case.id) {
                name if name == *case.id => case.id.clone(),
                name => name.as_ref().into(),
            };
            let ignored = case.task.ignored.is_some();
            let selected =
                to_record.as_ref().map_or_else(|| is_selected(&case), |ids| ids.contains(&case.id));
            // A snapshot holds exactly the cases that run by default; any other set is partial.
            partial |= selected == ignored;
            if selected && slice.as_mut().is_none_or(|slice| slice.admit(&case)) {
                tests.push(TestLine { name, kind: TestKind::Case(cases.len()) });
                cases.push(case);
            } else {
                skipped.push(case);
            }
        }
        if to_record.is_some() && cases.is_empty() {
            let _ = writeln!(io::stderr(), "note: there is no case to record");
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
            slice: slice.filter(|slice| slice.suite_cases > 0),
            skipped,
            names_cases: names_cases || (to_record.is_some() && partial),
            test_threads: arguments.test_threads(),
            shuffle: arguments.shuffle(),
            output: arguments.output(),
        };
        Ok(Self { filtered_out: all - tests.len(), tests, request })
    }
}

/// A misspelt name would leave its case unrecorded, in a run that passes.
fn refuse_unknown_filters(suite: &Suite, arguments: &CommandLine) -> Result<(), Invalid> {
    let cases = || suite.cases.iter().filter(|case| case.task.ignored.is_none());
    let is_known = |filter: &str| {
        cases().any(|case| arguments.matches(filter, case.task_id(), &escape::line(&case.id)))
    };
    let Some(unknown) = arguments.filters().find(|filter| !is_known(filter)) else { return Ok(()) };
    if suite.ignored.iter().any(|task| task.id() == *unknown) {
        return Err(Invalid(format!("`{unknown}` is ignored, and a snapshot holds no such task")));
    }
    let meant = nearest(unknown, cases().flat_map(|case| [&*case.id, case.task_id()]));
    let hint = meant.map_or(String::new(), |name| format!("; did you mean `{name}`?"));
    Err(Invalid(format!("the suite has no case or task `{unknown}`{hint}")))
}

/// `FORGE_TAGS=smoke,safety,-slow`: the cases with either of the first two tags, and not the third.
struct TagFilter {
    wanted: Vec<String>,
    unwanted: Vec<String>,
}

impl TagFilter {
    /// Refuses a wanted tag that no case has, since a misspelt one would select nothing and pass.
    fn of(suite: &Suite, arguments: &CommandLine) -> Result<Option<Self>, Invalid> {
        let variable = || Some(env::var_os("FORGE_TAGS")?.to_string_lossy().into_owned());
        let Some(text) = arguments.tags.clone().or_else(variable).filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        let source = if arguments.tags.is_some() { "--tags" } else { "FORGE_TAGS" };
        let known = tags_of(suite);
        let mut filter = Self { wanted: Vec::new(), unwanted: Vec::new() };
        for tag in text.split(',').map(str::trim).filter(|tag| !tag.is_empty()) {
            match tag.strip_prefix('-') {
                _ if known.contains(tag) => filter.wanted.push(tag.into()),
                Some(tag) => filter.unwanted.push(tag.into()),
                None => {
                    let meant = near_miss(tag, known.iter().map(|tag| &**tag));
                    let hint = meant.map_or(String::new(), |it| format!("; did you mean `{it}`?"));
                    return Err(Invalid(format!("{source}: no case has the tag `{tag}`{hint}")));
                }
            }
        }
        let selects_any = suite.cases.iter().any(|case| filter.selects(case));
        selects_any.then_some(Some(filter)).ok_or(Invalid(format!("{source} selects no case")))
    }

    fn selects(&self, case: &SuiteCase) -> bool {
        let tags = case.for_gate().tags;
        let has_any =
            |these: &[String]| tags.iter().any(|tag| these.iter().any(|it| **it == **tag));
        (self.wanted.is_empty() || has_any(&self.wanted)) && !has_any(&self.unwanted)
    }
}

/// A hint for each filter on the command line that matches no id but is the name of a tag.
fn tag_hints(suite: &Suite, arguments: &CommandLine) -> Vec<String> {
    let filters = arguments.filters().map(|filter| (filter, ""));
    let filters = filters.chain(arguments.mimic.skip.iter().map(|filter| (filter, "-")));
    let in_no_id = |filter: &str| !suite.cases.iter().any(|case| case.id.contains(filter));
    let tags = filters.filter(|(it, _)| in_no_id(it) && tags_of(suite).contains(it.as_str()));
    let hint = |(tag, sign)| {
        let value = escape::shell_word(&format!("{sign}{tag}")).into_owned();
        format!("`{tag}` is a tag, and filters look at ids; set FORGE_TAGS={value}")
    };
    tags.map(hint).collect()
}

fn tags_of(suite: &Suite) -> BTreeSet<Arc<str>> {
    let of_ignored = suite.ignored.iter().flat_map(|task| task.tags).map(|&tag| tag.into());
    suite.cases.iter().flat_map(|case| case.for_gate().tags).chain(of_ignored).collect()
}
