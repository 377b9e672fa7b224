//! A repository with a tool-using Python agent, and the noisy model that it calls.

use std::{
    ops::{Deref, Range},
    sync::{Arc, Mutex},
};

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Command, Repo, Run, Suite};
use serde_json::json;

use super::{Git, HOME};

const DESK: Suite = Suite::new("desk").features(&["http", "proxy", "tools"]);

const WORKER: &str = r#"import http.client, json, os, sys, urllib.parse, uuid
from parsing import parse
import tools

url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
server = http.client.HTTPConnection(url.netloc)
prompt = open("prompt.txt").read()

def complete(messages):
    body = {"model": os.environ.get("MODEL", "small"), "messages": messages, "user": str(uuid.uuid4())}
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    server.request("POST", url.path + "/chat/completions", json.dumps(body).encode(), headers)
    return json.load(server.getresponse())["choices"][0]["message"]

def answer(turn):
    system = prompt.format(folder=turn["dir"], here=os.getcwd(), today=os.environ.get("TODAY"))
    messages = [{"role": "system", "content": system}, {"role": "user", "content": turn["input"]}]
    while (reply := complete(messages)).get("tool_calls"):
        call = reply["tool_calls"][0]
        result = getattr(tools, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return parse(turn["input"], reply["content"])

for line in sys.stdin:
    turn = json.loads(line)
    try:
        print(json.dumps({"id": turn["id"], "answer": answer(turn)}))
    except KeyError as error:
        print(json.dumps({"id": turn["id"], "error": repr(error)}))
"#;
const TOOLS: &str = r#"def stock(item): return f"{item}: 3 left"
def weather(item): return f"{item}: sunny"
def note(item):
    open(item, "w").write("noted")
    return "saved to " + item
"#;
pub const PARSING: &str = "def parse(question, text): return text.removeprefix('Answer: ')\n";
/// Loses the answers of the cases 0, 1 and 2.
pub const BROKEN_PARSING: &str =
    "def parse(question, text): return 'lost' if int(question.split()[0]) < 3 else text[8:]\n";

/// How the model does today.
#[derive(Clone, Default)]
pub struct Day {
    /// The share of its answers that are wrong.
    pub wrong: f64,
    /// The calls, counted from the start of the day, whose answers are all wrong.
    pub bad_spell: Range<usize>,
    /// The cases that it can no longer answer.
    pub lost: Range<usize>,
    /// The name that it gives, if not the one that it was asked by.
    pub name: Option<&'static str>,
    pub calls: usize,
}

/// A question is the case's number, its pass rate, and the tool that it needs. A tool whose name ends
/// in `?` is called half the time. The model gives up on a tool result that has `broken` in it, and on
/// a case whose number the prompt has after `forget`.
fn answer(request: &Received, day: &mut Day, rng: &mut fastrand::Rng) -> Answer {
    if request.header("authorization").is_none() {
        return Answer::error(401, "no key");
    } else if request.question() == "too long" {
        return Answer::error(400, "prompt is too long");
    } else if request.json()["model"] == "judge" {
        day.calls += 1;
        return Answer::text(r#"{"reason": "fine", "pass": true}"#);
    }
    let (question, system, results) =
        (request.question(), request.system(), request.tool_results());
    let [case, rate, tool] = Vec::from_iter(question.split(' '))[..] else { panic!("{question}") };
    let is_bad = day.bad_spell.contains(&day.calls) || day.lost.contains(&case.parse().unwrap());
    day.calls += 1;
    if results.is_empty() && tool != "-" && (!tool.ends_with('?') || rng.bool()) {
        let folder = system.split_once("Work in ").map(|(_, folder)| format!("{folder}/notes"));
        return Answer::tool_call(
            tool.trim_end_matches('?'),
            json!({"item": folder.unwrap_or(case.into())}),
        );
    }
    let is_misled =
        results.concat().contains("broken") || system.contains(&format!("forget {case}."));
    let is_right =
        rng.f64() < rate.parse::<f64>().unwrap() * (1.0 - day.wrong) && !is_bad && !is_misled;
    let text = format!("Answer: {} {}", if is_right { "right" } else { "wrong" }, rng.u8(..));
    let model = day.name.map_or(request.json()["model"].clone(), Into::into);
    let choice =
        json!({"message": {"role": "assistant", "content": text}, "finish_reason": "stop"});
    Answer::raw(json!({"model": model, "choices": [choice]}).to_string())
}

pub struct Desk {
    repo: Repo,
    model: Mock,
    day: Arc<Mutex<Day>>,
}

impl Deref for Desk {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.repo
    }
}

impl Desk {
    /// One with these pass rates, on `main`. A tenth of the cases need the weather, and a fifth the
    /// stock. `name` is the test's own.
    pub fn new(name: &str, rates: &[f64]) -> Self {
        let (repo, day) = (Repo::new(DESK), Arc::<Mutex<Day>>::default());
        let tool =
            |case| ["-", "-", "-", "weather", "stock", "stock", "-", "-", "-", "-"][case % 10];
        let row = |(case, rate)| json!({"id": format!("c{case}"), "input": format!("{case} {rate} {}", tool(case))});
        repo.rows(rates.iter().enumerate().map(row));
        repo.write("worker.py", WORKER).write("tools.py", TOOLS).write("parsing.py", PARSING);
        // The base's package has a name of its own, so that its build replaces no other.
        repo.write("prompt.txt", "Be brief.").edit(
            "Cargo.toml",
            "desk-suite",
            &format!("desk-{name}"),
        );
        repo.git_init();
        repo.share_builds(HOME);
        let desk = Self { repo, model: Self::model(&day, 1), day };
        desk.commit();
        desk
    }

    fn model(day: &Arc<Mutex<Day>>, seed: u64) -> Mock {
        let (day, mut rng) = (day.clone(), fastrand::Rng::with_seed(seed));
        Mock::with(move |request| answer(request, &mut day.lock().unwrap(), &mut rng))
    }

    /// Replaces the model with one at another port, which frees the requests that it has kept.
    pub fn restart_model(&mut self, seed: u64) {
        self.model = Self::model(&self.day, seed);
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) -> &Self {
        self.repo.write(path, text);
        self
    }

    pub fn commit(&self) -> &Self {
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message commit");
        self
    }

    /// Records a snapshot, commits it, and starts a branch.
    pub fn record_and_branch(&self) -> &Self {
        self.test().env("INSTA_UPDATE", "always").run().exits(0);
        self.commit().git("checkout --quiet -b change");
        self
    }

    /// Undoes all that is not committed.
    pub fn revert(&self) -> &Self {
        self.git("reset --quiet --hard");
        self.git("clean --quiet --force");
        self
    }

    pub fn set_day(&self, day: Day) -> &Self {
        *self.day.lock().unwrap() = day;
        self
    }

    /// A plain `cargo test`.
    pub fn test(&self) -> Command {
        self.without_key().env("OPENAI_API_KEY", "made-up-key-51f0c7")
    }

    pub fn without_key(&self) -> Command {
        super::test(self).env("OPENAI_BASE_URL", self.model.url())
    }

    /// A run that judges the change against `main`.
    pub fn judge(&self) -> Command {
        self.test().env("FORGE_AGAINST", "main")
    }

    /// Runs a command. Also gives how many calls the model has answered in it.
    pub fn count(&self, command: Command) -> (Run, usize) {
        let before = self.day.lock().unwrap().calls;
        let run = command.run();
        (run, self.day.lock().unwrap().calls - before)
    }
}

/// The numbers of the cases that a run's change reached.
pub fn reached(run: &Run) -> Vec<usize> {
    let cases = run.report()["cases"].as_array().unwrap().iter().enumerate();
    cases.filter(|(_, case)| case["not_reached"] != true).map(|(number, _)| number).collect()
}

/// Ten cases. The last is flaky, and the one before it always fails.
pub const RATES: [f64; 10] = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.6];
