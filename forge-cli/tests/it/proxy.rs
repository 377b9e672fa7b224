use std::{env, net::TcpListener};

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Command, Repo};
use serde_json::json;

use crate::cli;

const CLIENT: &str = r#"
from openai import OpenAI

names = ["find_order", "refund"]
tools = [{"type": "function", "function": {"name": n, "parameters": {"type": "object"}}} for n in names]
asking = dict(model="m", messages=[{"role": "user", "content": "Refund it."}], tools=tools)
completions = OpenAI().chat.completions
print("whole:", completions.create(**asking).choices[0].message.tool_calls[0].function.name)
with completions.stream(**asking) as stream:
    print("streamed:", stream.get_final_completion().choices[0].message.tool_calls[0].function.name)
"#;

#[test]
#[ignore = "needs FORGE_TEST_PYTHON, with the openai package"]
fn the_official_client_is_guarded_through_the_proxy_command() {
    let mock = Mock::with(|request: &Received| match request.tool_results().is_empty() {
        true => Answer::tool_call("refund", json!({})),
        false => Answer::tool_call("find_order", json!({})),
    });
    let repo = Repo::empty();
    repo.write("rules.toml", r#"prerequisites = [{ tool = "refund", needs = "find_order" }]"#);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let words = format!("proxy --rules rules.toml --listen {address} --upstream {}", mock.url());
    let proxy = cli(repo.root(), &words).env("FORGE_PROXY_TOKEN", "token-1234").spawn();
    let _proxy = proxy.until(|| std::net::TcpStream::connect(address).is_ok());

    let client = |key| {
        let python = Command::new(env::var_os("FORGE_TEST_PYTHON").unwrap(), repo.root());
        let python = python.env("OPENAI_BASE_URL", format!("http://{address}/v1"));
        python.env("OPENAI_API_KEY", key).arg("-c").arg(CLIENT).run()
    };
    client("token-1234").exits(0).says("whole: find_order").says("streamed: find_order");
    client("another").exits(1).says("AuthenticationError");
    assert_eq!(mock.requests().len(), 4);
}

#[test]
fn bad_rules_are_refused_with_their_place() {
    let repo = Repo::empty();
    repo.write("rules.toml", "\nrequires = []");
    let run = cli(repo.root(), "proxy --rules rules.toml --upstream http://127.0.0.1:9/v1").run();
    run.exits(2).says("rules.toml").says("line 2").says("unknown field `requires`");
}

#[test]
fn an_upstream_without_its_scheme_is_told_so() {
    let run = cli(Repo::empty().root(), "proxy --upstream 127.0.0.1:9/v1").run();
    run.exits(2).says("starts with http://").says("`ollama`");
}
