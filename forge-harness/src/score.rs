//! Scorers, and the checks that they make.
//!
//! A scorer looks at a reply and gives it a score from 0 to 1, a pass or a fail, and a reason. In a
//! task, `t.check` records that as a [`Check`].
//!
//! ```
//! use forge_harness::prelude::*;
//!
//! #[task]
//! async fn explains_a_locked_database(t: Trial) -> Result<()> {
//!     let reply = t.ask("My database is locked.").await?;
//!     t.check(&reply, contains("busy_timeout").ignore_case().weight(2.0));
//!     t.check(&reply, not(contains("DROP TABLE")).critical());
//!     Ok(())
//! }
//! # fn main() {}
//! ```
//!
//! A scorer's own options, such as `ignore_case`, come first, and are listed on its type in
//! [`builtin`]. The modifiers of [`Scorer`], such as `weight`, follow them and work on any scorer.
//!
//! | to check | start with |
//! |---|---|
//! | text | [`equals`], [`contains`], [`contains_all`], [`matches()`], [`token_f1()`] |
//! | a number | [`number()`] |
//! | JSON | [`json_equals`], [`json_fields`], [`valid_json`] |
//! | tool calls | [`called`], [`calls_exactly`], [`follows_rules`] |
//! | time and money | [`max_latency`], [`max_tokens`], [`max_cost`] |
//! | what only a model can tell | `Judge` |
//! | several things at once | [`not`], [`any_of`], [`all_of`] |
//!
//! # Writing your own
//!
//! Wrap a closure in [`custom()`], or implement [`Scorer`]. To test a scorer, run it with
//! [`checks`], as `t.check` does.
//!
//! ```
//! use forge_harness::{agent::Reply, score::{checks, prelude::*}};
//!
//! let brief = custom("brief", |reply| reply.text.lines().count() <= 3);
//! for checking in checks(brief, &Reply::new("Set busy_timeout.")) {
//!     assert!(checking.ready().expect("a closure answers at once")?.passed);
//! }
//! # Ok::<(), forge_harness::score::ScoreError>(())
//! ```

#[cfg(feature = "http")]
pub(crate) use forge_harness_score::__private::judge;
pub(crate) use forge_harness_score::__private::{failed, passed};
#[doc(inline)]
pub use forge_harness_score::*;
