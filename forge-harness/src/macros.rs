//! The attributes and `main!`, with their documentation.

/// Marks the agent that the [`candidate`] is compared with, and takes the same forms.
///
/// It is optional: without one, the accepted snapshot is the baseline.
pub use forge_harness_macros::baseline;
/// Marks the agent under test. A suite has exactly one.
///
/// # A function that answers
///
/// It takes `&str`, [`&Turn`](crate::agent::Turn) or any `Deserialize` type, and returns text, a
/// [`Reply`](crate::agent::Reply) or any `Serialize` type, bare or in a `Result`. It may be async.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[derive(serde::Deserialize)]
/// struct Order {
///     prices: Vec<u32>,
/// }
///
/// #[candidate]
/// async fn cashier(order: Order) -> Result<u32> {
///     Ok(order.prices.iter().sum())
/// }
/// # fn main() {}
/// ```
///
/// An `Err` means that the agent could not be measured, unless it is a
/// [`Failure`](crate::agent::Failure). A panic is a failure too.
///
/// # A function that builds an agent
///
/// It takes no parameters, returns an [`Agent`](crate::agent::Agent), bare or in a `Result`, and
/// runs once a trial. Put costly work in a [`setup`] function.
///
/// ```
/// # use forge_harness::prelude::*;
/// struct Parrot;
///
/// impl Agent for Parrot {
///     async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
///         Ok(Reply::new(turn.text()))
///     }
/// }
///
/// #[candidate]
/// fn parrot() -> impl Agent {
///     Parrot
/// }
/// # fn main() {}
/// ```
pub use forge_harness_macros::candidate;
/// Runs a function once a suite, before all trials and outside their deadlines.
///
/// Calling the function then returns a `&'static` reference to its result. Set-up functions run in
/// source order, so one may call an earlier one. If one fails, the run is invalid. The value is
/// never dropped.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[setup]
/// fn manual() -> Result<Vec<String>> {
///     Ok(std::fs::read_to_string("manual.txt")?.lines().map(String::from).collect())
/// }
///
/// #[candidate]
/// fn grep(prompt: &str) -> &'static str {
///     manual().iter().find(|line| line.contains(prompt)).map_or("No idea.", |line| line)
/// }
/// # fn main() {}
/// ```
pub use forge_harness_macros::setup;
/// Makes a function a task. It takes a [`Trial`](crate::Trial), may be async, and returns `()` or a
/// `Result<()>` with any error type. `#[ignore]` works as on a test.
///
/// # `cases`
///
/// One case a row, from a file, a glob, an inline list or a function. The second parameter is the
/// row, of any `Deserialize` type.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[task(cases = "tests/data/*.jsonl")]
/// async fn questions(t: Trial, case: Case) -> Result<()> {
///     let reply = t.ask(&case.input).await?;
///     t.check(&reply, contains(&case.expected));
///     Ok(())
/// }
///
/// #[task(cases = [("2 + 2", "4"), ("7 * 6", "42")])]
/// fn sums(t: Trial, case: Case) -> Result<()> {
///     let reply = t.ask(&case.input).blocking()?;
///     t.check(&reply, number(&case.expected));
///     Ok(())
/// }
///
/// fn small_numbers() -> Vec<u32> {
///     (1..=20).collect()
/// }
///
/// #[task(cases = small_numbers)]
/// async fn squares(t: Trial, n: u32) -> Result<()> {
///     let reply = t.ask(format!("What is {n} squared?")).await?;
///     t.check(&reply, number(n * n));
///     Ok(())
/// }
/// # fn main() {}
/// ```
///
/// # `encoding`
///
/// The encoding of dataset files that are not UTF-8 and have no byte order mark.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[task(cases = "tests/data/export.csv", encoding = "windows-1252")]
/// # fn exported(t: Trial, case: Case) {}
/// # fn main() {}
/// ```
///
/// # `critical` and `must_pass`
///
/// `critical` is for what must never happen: one failed trial rejects the candidate. `must_pass` is
/// for what has to work but may flake: it rejects when it mostly fails. Both hold whatever the
/// baseline did, and a row can set either.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[task(critical)]
/// # fn keeps_secrets(t: Trial) {}
/// # fn main() {}
/// ```
///
/// # `tags` and `held_out`
///
/// The report also gives results by tag, and separately for held-out cases. A row can set both.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[task(tags("git", "safety"), held_out)]
/// # fn rebases(t: Trial) {}
/// # fn main() {}
/// ```
///
/// # `weight` and `pass_mark`
///
/// Each of the task's cases counts `weight` times in the suite's score. With a `pass_mark`, a trial
/// passes if its score is at least that; without one, if all its checks pass.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[task(weight = 2, pass_mark = 0.8)]
/// # fn summarizes(t: Trial) {}
/// # fn main() {}
/// ```
///
/// # `timeout`
///
/// The deadline of the task's trials, in place of the setting `timeout`.
///
/// ```
/// # use forge_harness::prelude::*;
/// #[task(timeout = "90s")]
/// # fn researches(t: Trial) {}
/// # fn main() {}
/// ```
pub use forge_harness_macros::task;
/// Marks an agent that is compared and reported, and never decides the verdict.
///
/// It takes the forms of a [`candidate`], and a suite may have any number. Each gets one trial a
/// case, or as many as the setting `rounds` says, once the verdict is in.
pub use forge_harness_macros::variant;

/// The suite's `main`. Put it once in the test file, whose `[[test]]` needs `harness = false`.
#[macro_export]
macro_rules! main {
    () => {
        fn main() -> ::std::process::ExitCode {
            $crate::__private::main($crate::__private::CrateInfo {
                package: ::std::env!("CARGO_PKG_NAME"),
                name: ::std::env!("CARGO_CRATE_NAME"),
                manifest_dir: ::std::env!("CARGO_MANIFEST_DIR"),
                file: ::std::file!(),
                assert_snapshot: |name, body| {
                    $crate::__private::insta::assert_snapshot!(name, body)
                },
            })
        }

        #[test]
        fn verdict() {
            $crate::__private::needs_own_harness(::std::env!("CARGO_CRATE_NAME"));
        }
    };
}
