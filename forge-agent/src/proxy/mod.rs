//! A server between an agent's own client and its model. It speaks OpenAI's chat, responses and
//! embeddings and Anthropic's messages. Like the calls of an [`LlmAgent`](crate::LlmAgent), those
//! that go through it are cached, retried, held to the budget and recorded.
//!
//! Commands and workers are pointed at it by default. An agent in this process gets its
//! [`ProxyAddress`] from [`Turn::proxy`](crate::Turn::proxy), and [`Standalone`] runs it outside
//! tests.

mod client_request;
mod guarded;
mod respond;
mod serve;
mod session;
mod standalone;
mod upstream;
mod url;

pub(crate) use session::ProxySettings;
pub use standalone::{RunningProxy, Standalone};
pub use upstream::Upstream;
pub use url::ProxyAddress;
pub(crate) use url::{OpenSession, ProxyUrl};
