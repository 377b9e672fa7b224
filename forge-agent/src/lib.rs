//! The agent side of Forge Harness: all that an app needs in production, and nothing of the test
//! harness.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod agent;
pub mod calls;
mod error;
mod folder;
#[cfg(feature = "http")]
mod llm;
#[cfg(feature = "mock")]
pub mod mock;
#[cfg(feature = "http")]
mod model;
#[cfg(feature = "proxy")]
mod outside;

mod provider_error;
#[cfg(feature = "proxy")]
pub mod proxy;
mod raw_object;
mod reasoning;
mod recorded;
#[cfg(all(feature = "http", feature = "json-schema"))]
mod repair;
mod reply;
pub mod rules;
#[cfg(feature = "http")]
mod runtime;
#[cfg(any(feature = "http", feature = "tools"))]
mod schema;
#[cfg(any(feature = "mock", feature = "proxy"))]
mod server;
mod spec;
#[cfg(feature = "tools")]
mod state;
mod tls;
mod tool;
#[cfg(feature = "tools")]
mod tool_macro;
mod turn;
#[cfg(feature = "http")]
pub mod wire;

#[cfg(feature = "tools")]
#[doc(hidden)]
pub use __private as private;
pub use agent::Agent;
pub use error::{Error, Failure, Result};
#[doc(hidden)]
pub use folder::TrialFolder as Folder;
pub use forge_harness_core::{
    Arguments, Attachment, Message, ModelCall, Secret, ToolCall, Transcript, Usage, json, redact,
};
#[cfg(feature = "http")]
pub use llm::LlmAgent;
#[cfg(feature = "http")]
pub use model::{Model, Prompt, Provider};
#[cfg(feature = "proxy")]
#[doc(hidden)]
pub use outside::ProcessGroup as Group;
#[cfg(feature = "proxy")]
pub use outside::{CommandAgent, HttpAgent, WorkerAgent};
pub use provider_error::{ProviderError, ProviderErrorKind};
pub use recorded::{Recorded, RecordedTurn};
#[cfg(all(feature = "http", feature = "json-schema"))]
pub use repair::Repair;
pub use reply::{IntoReply, Reply};
pub use spec::Spec;
#[cfg(feature = "tools")]
pub use state::State;
#[cfg(feature = "http")]
#[doc(hidden)]
pub use tls::https_client;
pub use tls::install_tls_provider;
pub use tool::Tool;
pub use turn::{Input, Turn};
#[cfg(feature = "http")]
pub use wire::{Completion, Finish, Protocol, Token};

/// Makes a documented function, sync or async, a [`Tool`] with a schema from its parameters.
///
/// ```
/// use forge_harness_agent::{Tool, tool};
///
/// /// Adds two numbers.
/// #[tool]
/// fn add(a: i64, b: Option<i64>) -> i64 {
///     a + b.unwrap_or(0)
/// }
///
/// let tool: Tool = add();
/// assert_eq!(tool.description(), "Adds two numbers.");
/// assert_eq!(add::call(2, Some(3)), 5);
/// ```
///
/// A parameter may have a doc comment, and is `&str`, `&[T]` or any type with `Deserialize` and
/// `JsonSchema`. The function returns any `Serialize` type, bare or in a `Result`.
///
/// `#[tool(name = "...")]` sets the name that the model sees, and `#[tool(crate = path)]` the path of
/// this crate where the dependency was renamed.
#[cfg(feature = "tools")]
pub use forge_harness_macros::tool;
#[cfg(feature = "tools")]
pub use schemars;
