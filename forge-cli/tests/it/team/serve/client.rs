//! HTTP for tests that are not async.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

/// Long enough for any real request. It only ends a hang.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    port: u16,
    http: reqwest::Client,
    runtime: Runtime,
}

#[must_use]
pub struct Request<'a>(&'a Client, RequestBuilder);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// A stream of server-sent events.
pub struct Events {
    client: Client,
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Client {
    pub fn new(port: u16) -> Self {
        forge_harness_agent::__private::install_tls_provider();
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).pool_max_idle_per_host(0);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { port, http: http.build().unwrap(), runtime }
    }

    pub fn request(&self, method: Method, path: &str) -> Request<'_> {
        Request(self, self.http.request(method, format!("http://127.0.0.1:{}{path}", self.port)))
    }

    pub fn get(&self, path: &str) -> Request<'_> {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub fn events(&self) -> Events {
        let client = Self::new(self.port);
        let request = client.get("/api/events").1;
        let response = client.runtime.block_on(async { request.send().await }).unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events { client, response, unread: Vec::new() }
    }
}

impl Request<'_> {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0, self.1.header(name, value))
    }

    pub fn token(self, token: &str) -> Self {
        Self(self.0, self.1.bearer_auth(token))
    }

    pub fn bytes(self, body: impl Into<Vec<u8>>) -> Self {
        Self(self.0, self.1.body(body.into()))
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").bytes(body.to_string())
    }

    pub fn send(self) -> Reply {
        self.0.runtime.block_on(async {
            let response = self.1.send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Reply { status, headers, body: response.text().await.unwrap() }
        })
    }
}

impl Reply {
    #[track_caller]
    pub fn is(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{:.500}", self.body);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json", "{:.500}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asserts that it is a JSON error with this status, which has `text` in it.
    #[track_caller]
    pub fn fails(&self, status: u16, text: &str) {
        let error = self.is(status).json();
        assert!(error["error"].as_str().unwrap().contains(text), "{text:?} is not in {error}");
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Events {
    /// The data of the next event of this name for which `holds`.
    #[track_caller]
    pub fn until(&mut self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let found = self.find(|(its, data)| its == name && holds(data));
        found.expect("the stream ended").1
    }
}

impl Iterator for Events {
    type Item = (String, Value);

    /// Panics unless the stream ends in order.
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.client.runtime.block_on(self.response.chunk()).unwrap()?);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let fields = event.strip_prefix("event: ").and_then(|it| it.split_once("\ndata: "));
            if let Some((name, data)) = fields {
                return Some((name.into(), serde_json::from_str(data).unwrap()));
            }
        }
    }
}
