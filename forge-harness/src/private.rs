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
    libtest::main,
    suite::{
        Crate,
        registry::{AgentFn, Body, Make, Role, SetupFn, Source, TaskFn},
    },
    trial::{AnyAgent, Fault},
};

#[doc(hidden)]
#[macro_export]
macro_rules! __source {
    () => {
        $crate::__private::Source { file: ::std::file!(), line: ::std::line!() }
    };
}

/// Gives a `Result<_, Fault>` for a bare value, and for a `Result` with any error type. Traits
/// can't tell these apart, so the choice is left to method lookup, which prefers the fewest `&`s.
#[doc(hidden)]
#[macro_export]
macro_rules! __outcome {
    ($call:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::{
            AnyError as _, AnyValue as _, IsResult as _, OurError as _, StdErrorLike as _,
        };
        let output = $call;
        (&output).forge_shape().result(output).map_err(|error| (&error).forge_error().fault(error))
    }};
}

pub struct Fallible;
pub struct Bare;

pub trait IsResult {
    fn forge_shape(&self) -> Fallible {
        Fallible
    }
}
impl<T, E> IsResult for Result<T, E> {}

pub trait AnyValue {
    fn forge_shape(&self) -> Bare {
        Bare
    }
}
impl<T> AnyValue for &T {}

impl Fallible {
    pub fn result<T, E>(self, output: Result<T, E>) -> Result<T, E> {
        output
    }
}

impl Bare {
    pub fn result<T>(self, output: T) -> Result<T, Infallible> {
        Ok(output)
    }
}

pub struct Ours;
pub struct Standard;
pub struct Opaque;

pub trait OurError {
    fn forge_error(&self) -> Ours {
        Ours
    }
}
impl OurError for Error {}

pub trait StdErrorLike {
    fn forge_error(&self) -> Standard {
        Standard
    }
}
impl<E: Into<Box<dyn StdError>>> StdErrorLike for E {}

pub trait AnyError {
    fn forge_error(&self) -> Opaque {
        Opaque
    }
}
impl<E> AnyError for &E {}

impl Ours {
    pub fn fault(self, error: Error) -> Fault {
        Fault::of(error.as_std())
    }
}

impl Standard {
    pub fn fault(self, error: impl Into<Box<dyn StdError>>) -> Fault {
        Fault::of(&*error.into())
    }
}

impl Opaque {
    pub fn fault(self, error: impl Debug) -> Fault {
        Fault::of_text(format!("{error:?}"))
    }
}

#[diagnostic::on_unimplemented(
    message = "a task returns `()` or `Result<()>`, not `{Self}`",
    note = "score a reply with `t.check(..)` or `t.ensure(..)`"
)]
pub trait Nothing {}
impl Nothing for () {}

pub fn nothing(_: impl Nothing) -> Result<(), Fault> {
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    note = "a function without parameters builds an `impl Agent`; one that answers takes the prompt, as in `fn bot(prompt: &str) -> String`"
)]
pub trait Built: Agent + 'static {}
#[diagnostic::do_not_recommend]
impl<A: Agent + 'static> Built for A {}

pub fn erase(agent: impl Built) -> Result<Box<dyn AnyAgent>, Fault> {
    Ok(Box::new(agent))
}

#[diagnostic::on_unimplemented(
    message = "an agent can't take a `{Self}`",
    note = "it takes `&str`, `&Turn` or a type with `#[derive(serde::Deserialize)]`"
)]
pub trait AgentInput: DeserializeOwned {}
#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> AgentInput for T {}

pub fn input<T: AgentInput>(turn: &Turn) -> Result<T, Fault> {
    turn.input.parse().map_err(|error| {
        let wanted = std::any::type_name::<T>();
        Fault::Error(format!("the agent takes a `{wanted}`, and the task asked otherwise: {error}"))
    })
}

pub fn reply(answer: impl IntoReply) -> Result<Reply, Fault> {
    answer.into_reply().map_err(|error: Error| Fault::of(error.as_std()))
}

#[track_caller]
pub fn set_up<T>(cell: &'static OnceLock<T>, name: &str) -> &'static T {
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

type Loaded = Result<Vec<Row>, DatasetError>;
type Items<'a> = &'a mut dyn Iterator<Item = serde_json::Result<String>>;

/// The ways to get rows of a type `T`. Only making this asks for `T: Deserialize`, so that a type
/// without it gives one error.
pub struct Rows<T> {
    load: fn(&Path, &str, Option<&str>) -> Loaded,
    list: fn(Items) -> Loaded,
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

pub const fn rows<T: FromRow>() -> Rows<T> {
    Rows { load: dataset::load::<T>, list: dataset::from_json::<T>, parse: Row::parse }
}

impl<T> Rows<T> {
    pub fn load(
        &self,
        root: &Path,
        files: &str,
        encoding: Option<&str>,
    ) -> Result<Vec<Row>, Fault> {
        (self.load)(root, files, encoding).map_err(|error| Fault::of(&error))
    }

    pub fn list(&self, items: impl RowList) -> Result<Vec<Row>, Fault> {
        (self.list)(&mut items.json()).map_err(|error| Fault::of(&error))
    }

    pub fn parse(&self, row: &Row) -> Result<T, Fault> {
        (self.parse)(row).map_err(|error| Fault::of(&error))
    }
}
