//! A server between an agent's own client and its model. It speaks OpenAI's chat, responses and
//! embeddings and Anthropic's messages. Like the calls of an [`LlmAgent`](crate::LlmAgent), those
//! that go through it are cached, retried, held to the budget and recorded.
//!
//! Commands and workers are pointed at it by default. An agent in this process gets its
//! [`ProxyAddress`] from [`Turn::proxy`](crate::Turn::proxy), and [`Standalone`] runs it outside
//! tests.

mod address;
mod client_request;
mod guarded;
mod live;
mod respond;
mod serve;
mod session;
mod standalone;
mod thinking;
mod token;
mod upstream;
mod url;
pub(crate) mod warning;

pub use address::ProxyAddress;
pub(crate) use session::ProxySettings;
pub use standalone::{RunningProxy, Standalone};
pub use upstream::Upstream;
pub(crate) use url::{OpenSession, ProxyUrl};
