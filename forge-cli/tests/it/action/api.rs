//! The part of GitHub's REST API that has a pull request, its comments and its workflow runs, on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

pub const TOKEN: &str = "the-workflows-token";
pub const READ_ONLY_TOKEN: &str = "a-forks-token";
const COMMENTS: &str = "/repos/owner/bot/issues/7/comments";

pub struct Api {
    pub url: String,
    comments: Arc<Mutex<Vec<Value>>>,
    runs: Arc<Mutex<Vec<Value>>>,
}

impl Api {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            comments: Arc::default(),
            runs: Arc::default(),
        };
        let (comments, runs) = (api.comments.clone(), api.runs.clone());
        thread::spawn(move || {
            listener.incoming().for_each(|stream| serve(stream.unwrap(), &comments, &runs))
        });
        api
    }

    /// Lists a run of the workflow on the pull request's commit. One that goes on has no conclusion.
    pub fn list_run(&self, id: u32, conclusion: Option<&str>) {
        let mut runs = self.runs.lock().unwrap();
        runs.retain(|run| run["id"] != id);
        let started = format!("2030-01-01T00:00:{id:02}Z");
        let run = json!({"id": id, "workflow_id": 5, "run_started_at": started, "conclusion": conclusion});
        runs.insert(0, run);
    }

    /// Has a second pull request share the commit of the runs that are listed.
    pub fn open_twin(&self) {
        for run in self.runs.lock().unwrap().iter_mut() {
            run["pull_requests"] = json!([{"number": 7}, {"number": 8}]);
        }
    }

    /// Leaves a comment as a person.
    pub fn say(&self, body: &str) {
        add(&mut self.comments.lock().unwrap(), body.into(), "User");
    }

    /// The comments by this type of account.
    pub fn comments(&self, by: &str) -> Vec<String> {
        let comments = self.comments.lock().unwrap();
        let theirs = comments.iter().filter(|comment| comment["user"]["type"] == by);
        theirs.map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }

    /// The action's comment, of which there must be one.
    #[track_caller]
    pub fn comment(&self) -> String {
        let [only] = self.comments("Bot").try_into().unwrap();
        only
    }
}

fn add(comments: &mut Vec<Value>, body: Value, by: &str) {
    comments.push(json!({"id": comments.len(), "body": body, "user": {"login": by, "type": by}}));
}

fn serve(mut stream: TcpStream, comments: &Mutex<Vec<Value>>, runs: &Mutex<Vec<Value>>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let body = serde_json::from_slice::<Value>(&body).unwrap_or_default()["body"].clone();
    let request: Vec<_> = head[0].split([' ', '?']).collect();
    let comments = &mut *comments.lock().unwrap();
    let (status, answer) = match (header("authorization: Bearer "), &request[..]) {
        _ if header("user-agent: ").and(header("x-github-api-version: ")).is_none() => {
            (403, json!({}))
        }
        (Some(TOKEN | READ_ONLY_TOKEN), ["GET", COMMENTS, query, _]) => {
            let page: usize = query.strip_prefix("per_page=100&page=").unwrap().parse().unwrap();
            (200, comments.iter().skip((page - 1) * 100).take(100).cloned().collect())
        }
        (Some(TOKEN | READ_ONLY_TOKEN), ["GET", "/repos/owner/bot/actions/runs", query, _])
            if query.starts_with("event=pull_request&head_sha=") =>
        {
            let late = "2031-01-01T00:00:00Z";
            let unrelated = json!({"id": 999, "workflow_id": 6, "run_started_at": late, "conclusion": "success"});
            let runs = [&[unrelated][..], &runs.lock().unwrap()].concat();
            (200, json!({"workflow_runs": runs}))
        }
        (Some(TOKEN | READ_ONLY_TOKEN), ["GET", "/repos/owner/bot/pulls/7", _]) => {
            (200, json!({"base": {"sha": "0".repeat(40), "ref": "default"}}))
        }
        _ if body.as_str().is_some_and(|body| body.chars().count() > 65_536) => (422, json!({})),
        (Some(TOKEN), ["POST", COMMENTS, _]) => {
            add(comments, body, "Bot");
            (201, json!({}))
        }
        (Some(TOKEN), ["PATCH", path, _]) => {
            let id: usize =
                path.strip_prefix("/repos/owner/bot/issues/comments/").unwrap().parse().unwrap();
            comments[id]["body"] = body;
            (200, json!({}))
        }
        _ => (403, json!({"message": "Resource not accessible by integration"})),
    };
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{answer}").unwrap();
}
