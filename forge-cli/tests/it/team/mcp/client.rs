//! A bare MCP client, which keeps all that the server prints.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{self, Child, ChildStdout, Stdio},
};

use forge_harness_tests::Command;
use serde_json::{Value, json};

pub struct Client {
    pub server: Child,
    stdout: BufReader<ChildStdout>,
    stderr: PathBuf,
    requests: u64,
    /// Every message from the server.
    pub heard: Vec<Value>,
}

impl Client {
    /// Starts the server in `folder`, with the variables that `env` prints.
    pub fn start(folder: &Path, env: Command) -> Self {
        Self::with_options(folder, env, &[])
    }

    pub fn with_options(folder: &Path, env: Command, options: &[&str]) -> Self {
        let (listed, stderr) = (env.arg("-0").run().stdout, folder.join("server.log"));
        let variables = listed.split('\0').filter_map(|variable| variable.split_once('='));
        let mut server = process::Command::new(env!("CARGO_BIN_EXE_forge-harness"))
            .arg("mcp")
            .arg(folder)
            .args(options)
            .env_clear()
            .envs(variables.filter(|(name, _)| *name != "FORGE_REPORT"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, stdout, stderr, requests: 0, heard: Vec::new() };
        let us = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us});
        client.request("initialize", hello);
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Sends a request, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params}));
        self.requests
    }

    /// The next message that `is`. Every line on the way has to be a message.
    pub fn until(&mut self, is: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut line = String::new();
            self.stdout.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line)
                .unwrap_or_else(|_| panic!("no message: {line:?}\n{}", self.stderr()));
            assert_eq!(message["jsonrpc"], "2.0");
            self.heard.push(message.clone());
            if is(&message) {
                return message;
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.until(|message| message["id"] == id)
    }

    /// What a tool answers, or its error.
    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let params =
            json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}});
        let response = self.request("tools/call", params);
        let result = &response["result"];
        assert!(result.is_object(), "{response}");
        match result["isError"] == true {
            true => Err(result["content"][0]["text"].as_str().unwrap().into()),
            false => Ok(result["structuredContent"].clone()),
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.attempt(tool, arguments).unwrap()
    }

    #[track_caller]
    pub fn refuses(&mut self, tool: &str, arguments: Value, words: &str) -> String {
        let error = self.attempt(tool, arguments).unwrap_err();
        assert!(error.contains(words), "{error}");
        error
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Nothing that the server has printed, on either stream, holds a canary.
    #[track_caller]
    pub fn heard_no_canary(&self) {
        for text in self.heard.iter().map(Value::to_string).chain([self.stderr()]) {
            assert!(!text.to_lowercase().contains("canary"), "{text}");
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
