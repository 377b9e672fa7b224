//! libtest's command line, and which tests it selects.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    num::NonZeroUsize,
};

use clap::{
    CommandFactory, FromArgMatches, Parser,
    builder::{PossibleValuesParser, Resettable, TypedValueParser},
};
use libtest_mimic::FormatSetting;

use crate::capture::CaptureMode;

/// The name of the test that stands for the whole suite.
pub const VERDICT: &str = "verdict";

/// libtest-mimic's arguments, and what libtest takes beyond them.
#[derive(Parser)]
#[command(args_override_self = true, about = None, long_about = None)]
#[group(skip)]
pub struct CommandLine {
    #[command(flatten)]
    pub mimic: libtest_mimic::Arguments,

    /// More filters; a test that matches any of them runs
    #[arg(value_name = "FILTERS")]
    more_filters: Vec<String>,

    /// Run only the cases with one of these tags, and none with a tag that follows `-`
    #[arg(long, value_name = "TAG,-TAG", allow_hyphen_values = true)]
    pub tags: Option<String>,

    /// Run the cases in a random order
    #[arg(long)]
    shuffle: bool,

    /// Run the cases in the order that this seed gives
    #[arg(long, value_name = "SEED")]
    shuffle_seed: Option<u64>,

    /// Accepted and ignored: the report has the times, and no result is final before the verdict.
    #[arg(long = "report-time", hide = true, aliases = [
        "ensure-time", "fail-fast", "force-run-in-process", "exclude-should-panic",
    ])]
    _ignored_flags: bool,

    /// `--format junit`, which libtest-mimic's arguments can't represent.
    #[arg(skip)]
    pub junit: bool,
}

impl CommandLine {
    pub fn read(words: impl Iterator<Item = std::ffi::OsString>) -> Result<Self, clap::Error> {
        let formats = PossibleValuesParser::new(["pretty", "terse", "json", "junit"]);
        let formats = formats.map(|format| match format.as_str() {
            "terse" => FormatSetting::Terse,
            "json" => FormatSetting::Json,
            _ => FormatSetting::Pretty,
        });
        let mut command = Self::command()
            .mut_arg("format", |arg| {
                arg.value_parser(formats).value_name("FORMAT").help("The format of the lines")
            })
            .mut_arg("test", |arg| arg.conflicts_with(Resettable::Reset))
            .mut_arg("nocapture", |arg| {
                arg.visible_alias("no-capture").help("Don't capture what agents and tasks print")
            })
            .mut_arg("show_output", |arg| arg.help("Show what was printed, even if all passed"))
            .mut_arg("test_threads", |arg| arg.help("The number of trials in flight"))
            // cargo passes `--quiet` along, and libtest lets `--format` win.
            .mut_arg("quiet", |arg| arg.conflicts_with(Resettable::Reset))
            .after_help("Settings come from forge.toml and FORGE_* variables.");
        let matches = command.try_get_matches_from_mut(words)?;
        let mut arguments = Self::from_arg_matches(&matches)?;
        arguments.junit =
            matches.get_raw("format").is_some_and(|mut it| it.any(|it| it == "junit"));
        arguments.mimic.bench &= !arguments.mimic.test;
        if arguments.mimic.test_threads == Some(0) {
            let message = "argument for --test-threads must not be 0";
            return Err(command.error(clap::error::ErrorKind::InvalidValue, message));
        }
        arguments.mimic.quiet &= arguments.mimic.format.is_none();
        Ok(arguments)
    }

    pub fn test_threads(&self) -> Option<NonZeroUsize> {
        self.mimic.test_threads.and_then(NonZeroUsize::new)
    }

    pub fn output(&self) -> CaptureMode {
        let shown = self.mimic.nocapture || is_on("RUST_TEST_NOCAPTURE");
        if shown { CaptureMode::Shown } else { CaptureMode::Captured }
    }

    /// The seed, if the cases are to be shuffled.
    pub fn shuffle(&self) -> Option<u64> {
        let given = || env::var("RUST_TEST_SHUFFLE_SEED").ok()?.parse().ok();
        let random = || {
            (self.shuffle || is_on("RUST_TEST_SHUFFLE")).then(|| RandomState::new().hash_one(()))
        };
        self.shuffle_seed.or_else(given).or_else(random)
    }

    /// Whether standard output is for a program to parse.
    pub fn is_for_programs(&self) -> bool {
        self.mimic.format == Some(FormatSetting::Json) || self.junit || self.mimic.list
    }

    /// Whether the case `id` of the task `task` is selected. `--exact` takes the name of either,
    /// and the filter `verdict` selects all cases, because the verdict needs them.
    pub fn selects(&self, task: &str, id: &str, ignored: bool) -> bool {
        let matches = |filter: &String| self.matches(filter, task, id);
        (!self.names_cases() || self.filters().any(matches))
            && !self.mimic.skip.iter().any(matches)
            && (ignored || !self.mimic.ignored)
    }

    pub fn matches(&self, filter: &str, task: &str, id: &str) -> bool {
        if self.mimic.exact { filter == id || filter == task } else { id.contains(filter) }
    }

    /// Whether the filters ask for some cases rather than for the verdict on all.
    pub fn names_cases(&self) -> bool {
        self.mimic.filter.is_some() && self.filters().all(|filter| filter != VERDICT)
    }

    pub fn filters(&self) -> impl Iterator<Item = &String> {
        self.mimic.filter.iter().chain(&self.more_filters)
    }

    pub fn runs_ignored(&self) -> bool {
        self.mimic.ignored || self.mimic.include_ignored
    }
}

fn is_on(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| value != "0")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<CommandLine, clap::Error> {
        CommandLine::read(["suite"].into_iter().chain(line.split_whitespace()).map(Into::into))
    }

    fn selected(line: &str) -> Vec<&'static str> {
        let arguments = read(line).unwrap();
        let cases = [("git", "git"), ("sql", "sql::a"), ("sql", "sql::ab"), ("slow", "slow")];
        let selected =
            cases.into_iter().filter(|&(task, id)| arguments.selects(task, id, id == "slow"));
        selected.map(|(_, id)| id).collect()
    }

    #[test]
    fn filters_select_as_in_libtest() {
        assert_eq!(selected("git ::ab"), ["git", "sql::ab"]);
        assert_eq!(selected("sql::a --exact"), ["sql::a"]);
        assert_eq!(selected("sql --exact"), ["sql::a", "sql::ab"]);
        assert_eq!(selected("--skip ::a --skip slow"), ["git"]);
        assert_eq!(selected("--ignored"), ["slow"]);
        assert_eq!(selected("verdict --exact").len(), 4);
    }

    #[test]
    fn takes_what_stable_libtest_takes() {
        assert!(read("--no-capture --nocapture --nocapture").unwrap().mimic.nocapture);
        assert!(!read("-q --format pretty").unwrap().mimic.quiet);
        assert!(read("--test-threads 0").is_err());
    }
}
