//! What the macros expand to. Not an API.

use std::{convert::Infallible, error::Error as StdError, fmt::Debug, path::Path, sync::OnceLock};

use forge_harness_agent::{Agent, Error, IntoReply, Reply, Turn};
use forge_harness_dataset as dataset;
use forge_harness_dataset::{DatasetError, Row};
use serde::{Serialize, de::DeserializeOwned};

pub use insta;
pub use inventory::submit;
pub use tokio::task::block_in_place as blocking;

pub use crate::{
    libtest::{main, run_file},
    suite::{
        CrateInfo, FileInfo,
        registry::{AgentFn, AgentRole, Items, SetupFn, SourceLocation, TaskBody, TaskFn},
    },
    trial::{AgentForm, DynAgent},
    user_code::{UserCall, UserCodeError},
};

#[doc(hidden)]
#[macro_export]
macro_rules! __source {
    () => {
        $crate::__private::SourceLocation { file: ::std::file!(), line: ::std::line!() }
    };
}

/// Turns a bare value, or a `Result` with any error type, into a `Result<_, UserCodeError>`. Trait
/// impls for these would overlap, so this uses autoref specialization, as anyhow does: method
/// lookup picks the `*Kind` trait that needs the fewest `&`s, and its tag does the conversion.
#[doc(hidden)]
#[macro_export]
macro_rules! __outcome {
    ($call:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::{
            AgentErrorKind as _, DebugKind as _, ResultKind as _, StdErrorKind as _, ValueKind as _,
        };
        let output = $call;
        (&output)
            .forge_shape()
            .result(output)
            .map_err(|error| (&error).forge_error().convert(error))
    }};
}

pub struct ResultTag;
pub struct ValueTag;

pub trait ResultKind {
    fn forge_shape(&self) -> ResultTag {
        ResultTag
    }
}
impl<T, E> ResultKind for Result<T, E> {}

pub trait ValueKind {
    fn forge_shape(&self) -> ValueTag {
        ValueTag
    }
}
impl<T> ValueKind for &T {}

impl ResultTag {
    pub fn result<T, E>(self, output: Result<T, E>) -> Result<T, E> {
        output
    }
}

impl ValueTag {
    pub fn result<T>(self, output: T) -> Result<T, Infallible> {
        Ok(output)
    }
}

pub struct AgentErrorTag;
pub struct StdErrorTag;
pub struct DebugTag;

pub trait AgentErrorKind {
    fn forge_error(&self) -> AgentErrorTag {
        AgentErrorTag
    }
}
impl AgentErrorKind for Error {}

pub trait StdErrorKind {
    fn forge_error(&self) -> StdErrorTag {
        StdErrorTag
    }
}
impl<E: Into<Box<dyn StdError>>> StdErrorKind for E {}

pub trait DebugKind {
    fn forge_error(&self) -> DebugTag {
        DebugTag
    }
}
impl<E> DebugKind for &E {}

impl AgentErrorTag {
    pub fn convert(self, error: Error) -> UserCodeError {
        UserCodeError::of(error.as_std())
    }
}

impl StdErrorTag {
    pub fn convert(self, error: impl Into<Box<dyn StdError>>) -> UserCodeError {
        UserCodeError::of(&*error.into())
    }
}

impl DebugTag {
    pub fn convert(self, error: impl Debug) -> UserCodeError {
        UserCodeError::of_text(format!("{error:?}"))
    }
}

#[diagnostic::on_unimplemented(
    message = "a task returns `()` or `Result<()>`, not `{Self}`",
    note = "score a reply with `t.check(..)` or `t.ensure(..)`"
)]
pub trait TaskOutput {}
impl TaskOutput for () {}

pub fn task_output(_: impl TaskOutput) -> Result<(), UserCodeError> {
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    note = "a function without parameters builds an `impl Agent`; one that answers takes the prompt, as in `fn bot(prompt: &str) -> String`"
)]
pub trait BuiltAgent: Agent + 'static {}
#[diagnostic::do_not_recommend]
impl<A: Agent + 'static> BuiltAgent for A {}

pub fn erase(agent: impl BuiltAgent) -> Result<Box<dyn DynAgent>, UserCodeError> {
    Ok(Box::new(agent))
}

#[diagnostic::on_unimplemented(
    message = "an agent can't take a `{Self}`",
    note = "it takes `&str`, `&Turn` or a type with `#[derive(serde::Deserialize)]`"
)]
pub trait AgentInput: DeserializeOwned {}
#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> AgentInput for T {}

pub fn input<T: AgentInput>(turn: &Turn) -> Result<T, UserCodeError> {
    turn.input.parse().map_err(|error| {
        let wanted = std::any::type_name::<T>();
        UserCodeError::Other(format!(
            "the agent takes a `{wanted}`, and the task asked otherwise: {error}"
        ))
    })
}

pub fn reply(answer: impl IntoReply) -> Result<Reply, UserCodeError> {
    answer.into_reply().map_err(|error: Error| UserCodeError::of(error.as_std()))
}

#[track_caller]
pub fn setup_value<T>(cell: &'static OnceLock<T>, name: &str) -> &'static T {
    let Some(value) = cell.get() else {
        panic!("`{name}` is not set up yet: set-up runs after cases load, in the source's order");
    };
    value
}

#[track_caller]
pub fn needs_own_harness(suite: &str) {
    panic!(
        "this suite needs Forge Harness's own test harness. Add to Cargo.toml:\n\n\
         [[test]]\nname = \"{suite}\"\nharness = false\n"
    );
}

type LoadedRows = Result<Vec<Row>, DatasetError>;
type JsonItems<'a> = &'a mut dyn Iterator<Item = serde_json::Result<String>>;

/// Loads and parses rows of type `T`. Only [`row_loader`] asks for `T: Deserialize`, so that a type
/// without it gives one compile error and not three.
pub struct RowLoader<T> {
    load: fn(&Path, &str, Option<&str>) -> LoadedRows,
    list: fn(JsonItems) -> LoadedRows,
    parse: fn(&Row) -> Result<T, DatasetError>,
}

#[diagnostic::on_unimplemented(
    message = "a row can't be read into a `{Self}`",
    note = "a row is a `Case`, or a type with `#[derive(serde::Deserialize)]` that owns its fields"
)]
pub trait FromRow: DeserializeOwned {}
#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> FromRow for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of rows",
    note = "it must be `IntoIterator`, and its items need `#[derive(serde::Serialize)]`"
)]
pub trait RowList {
    fn json(self) -> impl Iterator<Item = serde_json::Result<String>>;
}
#[diagnostic::do_not_recommend]
impl<L: IntoIterator<Item: Serialize>> RowList for L {
    fn json(self) -> impl Iterator<Item = serde_json::Result<String>> {
        self.into_iter().map(|item| serde_json::to_string(&item))
    }
}

pub const fn row_loader<T: FromRow>() -> RowLoader<T> {
    RowLoader { load: dataset::load::<T>, list: dataset::from_json::<T>, parse: Row::parse }
}

impl<T> RowLoader<T> {
    pub fn load(
        &self,
        root: &Path,
        files: &str,
        encoding: Option<&str>,
    ) -> Result<Vec<Row>, UserCodeError> {
        (self.load)(root, files, encoding).map_err(|error| UserCodeError::of(&error))
    }

    pub fn list(&self, items: impl RowList) -> Result<Vec<Row>, UserCodeError> {
        (self.list)(&mut items.json()).map_err(|error| UserCodeError::of(&error))
    }

    pub fn parse(&self, row: &Row) -> Result<T, UserCodeError> {
        (self.parse)(row).map_err(|error| UserCodeError::of(&error))
    }
}
