//! Build an AI agent that [Forge Harness](https://docs.rs/forge-harness) can test. This crate is all
//! that the agent needs in production; a test suite finds it again as `forge_harness::agent`.
//!
//! An [`Agent`] takes a [`Turn`] and gives a [`Reply`]. Implement the trait for code of your own, or
//! use [`LlmAgent`], which asks a model and runs the tools that it calls:
//!
//! ```no_run
//! use forge_harness_agent::{LlmAgent, Provider, Result, tool};
//!
//! /// Looks up the status of an order.
//! #[tool]
//! fn order_status(id: u32) -> String {
//!     format!("Order {id} was shipped today.")
//! }
//!
//! fn main() -> Result<()> {
//!     let agent = LlmAgent::new("llama3.1:8b")
//!         .provider(Provider::Ollama)
//!         .system("You answer questions about orders.")
//!         .tool(order_status);
//!     let reply = agent.ask_blocking("Where is order 42?")?;
//!     println!("{reply} ({:?})", reply.transcript.usage());
//!     Ok(())
//! }
//! ```
//!
//! - [`Model`] makes single calls, and [`Provider`] lists the variables that configure it.
//! - [`rules`] keeps a model's tool calls to a workflow.
//! - [`CommandAgent`], [`WorkerAgent`] and [`HttpAgent`] run an agent written in another language.
//! - A [`Failure`] is the agent's own fault and is scored. Any other [`Error`], such as a
//!   [`ProviderError`], leaves a trial unmeasured.
//!
//! # Features
//!
//! | feature | default | adds |
//! |---|---|---|
//! | `http` | yes | [`LlmAgent`] and [`Model`] |
//! | `tools` | yes | [`#[tool]`](tool), [`State`], and structured output into a Rust type |
//! | `proxy` | yes | the [`proxy`], and the agents in other languages |
//! | `json-schema` | no | checks of tool arguments against their schema; with `http`, `Repair` |
//! | `mock` | no | `mock`, a scripted model on a loopback port |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    not(all(feature = "proxy", feature = "tools")),
    allow(dead_code, reason = "the features share internal helpers")
)]

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod agent;
pub mod calls;
mod error;
#[cfg(feature = "proxy")]
mod external;
mod input;
#[cfg(feature = "http")]
mod llm;
#[cfg(feature = "mock")]
pub mod mock;
#[cfg(feature = "http")]
mod model;
#[cfg(feature = "process")]
mod process_group;
mod provider_error;
#[cfg(feature = "proxy")]
pub mod proxy;
mod raw_object;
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
mod wire;

pub use agent::Agent;
pub use error::{Error, Failure, Result};
#[cfg(feature = "proxy")]
pub use external::{CommandAgent, HttpAgent, WorkerAgent};
#[doc(inline)]
pub use forge_harness_core::{
    Arguments, Attachment, Message, ModelCall, ToolCall, Transcript, Usage, redact,
};
pub use input::Input;
#[cfg(feature = "http")]
pub use llm::LlmAgent;
#[cfg(feature = "http")]
pub use model::{Model, Prompt, Provider};
pub use provider_error::{ProviderError, ProviderErrorKind};
pub use recorded::{Recorded, RecordedTurn};
#[cfg(all(feature = "http", feature = "json-schema"))]
pub use repair::Repair;
pub use reply::{IntoReply, Reply};
pub use spec::Spec;
#[cfg(feature = "tools")]
pub use state::State;
pub use tool::Tool;
pub use turn::Turn;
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
