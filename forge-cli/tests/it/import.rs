//! `forge-harness import promptfoo`.

use std::{env, fs, path::Path};

use forge_harness::agent::mock::Mock;
use forge_harness_tests::{Command, Repo, Run, has_tool};
use serde_json::{Value, json};

use crate::file_suite::forge;

const SUITE: &str = "evals/promptfoo.yaml";

fn import(repo: &Repo, config: &str, words: &str) -> Run {
    forge(repo.write("config.yaml", config), "import promptfoo config.yaml").args(words).run()
}

fn suite(repo: &Repo) -> Value {
    serde_saphyr::from_str(&repo.read(SUITE)).unwrap()
}

/// Whether each case passes, in a recording of the imported suite.
fn passes(repo: &Repo) -> Vec<bool> {
    let run = forge(repo, "record").run();
    let cases = run.exits(0).report()["cases"].as_array().unwrap().iter();
    cases.map(|case| case["candidate"]["passed"] != 0).collect()
}

#[test]
fn the_first_prompt_and_provider_are_the_candidate_and_nothing_is_called() {
    let (repo, model) = (Repo::empty(), Mock::with(|request| request.question().to_owned()));
    let provider =
        |name| json!({"id": format!("openai:{name}"), "config": {"apiBaseUrl": model.url()}});
    let config = format!(
        "prompts: ['Capital of {{{{country}}}}?', file://chat.json]\nproviders: [{}, {}]\n\
         defaultTest: {{assert: [{{type: not-icontains, value: CHILE}}]}}\n\
         tests:\n- {{description: The Andes, vars: {{country: Peru}}}}\n- file://more.csv\n\
         - vars: {{country: [Mali, Chad]}}",
        provider("big"),
        provider("small")
    );
    repo.write(
        "chat.json",
        r#"[{"role": "system", "content": "Hm."}, {"role": "user", "content": "{{country}}"}]"#,
    );
    repo.write("more.csv", "country,__expected\nChile,contains: Chile\nFiji,Capital of Fiji?\n");
    import(&repo, &config, "").exits(0).says("forge-harness record evals/promptfoo.yaml");
    assert!(model.requests().is_empty());
    let written = suite(&repo);
    assert_eq!(
        (&written["agent"]["model"], written["variants"].as_array().unwrap().len()),
        (&json!("big"), 3)
    );
    let ids = Vec::from_iter(written["cases"].as_array().unwrap().iter().map(|it| &it["id"]));
    assert_eq!(ids, ["the_andes", "chile", "fiji", "mali", "chad"]);
    assert_eq!(passes(&repo), [true, false, true, true, true]);

    let before = repo.read(SUITE);
    import(&repo, &config, "").exits(2).says("exists, so nothing was written");
    import(&repo, &config, "--out evals/again.yaml").exits(0);
    assert_eq!(repo.read("evals/again.yaml"), before);
}

#[test]
fn assertions_pass_and_fail_as_they_do_in_promptfoo() {
    if !has_tool("node") {
        return;
    }
    let [yes, no] = ["Lima", "Oslo"].map(|city| json!({"type": "contains", "value": city}));
    let heavy = json!({"type": "contains", "value": "Lima", "weight": 3});
    let one = |kind: &str, value: Value| json!({"assert": [{"type": kind, "value": value}]});
    let tests = [
        (one("regex", json!(r"(?<=in )Lima(?!,)")), true),
        (one("regex", json!(r"(?<!in )Lima")), false),
        (one("contains", json!("It's")), false),
        (one("icontains-any", json!("oslo, lima")), true),
        (one("contains-all", json!(["Lima", "Oslo"])), false),
        (one("contains", json!("{{city}}")), true),
        (one("not-is-json", Value::Null), true),
        (one("javascript", json!("output.includes(context.vars.city)")), true),
        (one("javascript", json!("JSON.parse(output).ok")), false),
        (one("javascript", json!("output === context.prompt")), true),
        (one("javascript", json!("0.1")), true),
        (json!({"assert": [{"type": "javascript", "value": "0.4", "threshold": 0.5}]}), false),
        (one("python", json!("file://check.py")), true),
        (
            json!({"assert": [{"type": "equals", "value": "it", "transform": "output.slice(0, 2).toLowerCase()"}]}),
            true,
        ),
        (json!({"threshold": 0.7, "assert": [heavy, no]}), true),
        (json!({"threshold": 0.7, "assert": [yes, no]}), false),
        (json!({"assert": [{"type": "assert-set", "threshold": 0.5, "assert": [yes, no]}]}), true),
    ];
    let config = json!({
        "prompts": ["It’s in {{city}}."], "providers": ["echo"],
        "defaultTest": {"vars": {"city": "Lima"}}, "tests": Vec::from_iter(tests.iter().map(|it| &it.0)),
    });
    let repo = Repo::empty();
    let check = "open('ran', 'w')\ndef get_assert(output, context):\n    return {'pass': 'Lima' in output, 'score': 1}";
    import(repo.write("check.py", check), &config.to_string(), "").exits(0);
    assert!(!repo.has("ran") && !repo.has("evals/ran"));
    assert_eq!(passes(&repo), tests.map(|it| it.1));
}

#[test]
fn what_can_not_be_carried_is_listed_by_its_line_and_no_key_is_copied() {
    let config = "prompts: ['{{q}}']\n\
                  providers: [{id: 'openai:m', config: {apiKey: sk-made-up-0123456789}}]\n\
                  extensions: [file://hooks.js:all]\n\
                  tests:\n\
                  - {vars: {q: a}, assert: [{type: contains, value: a}]}\n\
                  - {vars: {q: b}, assert: [{type: perplexity}]}\n\
                  - file://more.yaml\n";
    let repo = Repo::empty();
    repo.write("more.yaml", "- vars: {q: c}\n  assert:\n  - {type: contains, valeu: c}\n");
    let run = import(&repo, config, "");
    run.exits(2)
        .says("config.yaml:3: `extensions`")
        .says("config.yaml:6: the assertion `perplexity`");
    run.says("more.yaml:3");
    assert!(!repo.has("evals"));
    import(&repo, config, "--leave-out").exits(0).says("set AGENT_API_KEY");
    assert_eq!(suite(&repo)["cases"].as_array().unwrap().len(), 1);
    assert!(repo.read(SUITE).contains("perplexity") && !repo.read(SUITE).contains("sk-made-up"));
}

#[test]
fn an_endpoints_keys_become_variables() {
    let (repo, echo) = (Repo::empty(), Mock::with(|request| request.body().to_string()));
    let config = json!({
        "method": "POST", "transformResponse": "json.choices[0].message.content",
        "headers": {"X-Custom": "madeup00000000000001", "Accept": "application/json"},
        "body": {"model": "m", "auth": {"password": "made-up two"}, "messages": [{"role": "user", "content": "{{prompt}}"}]},
    });
    let id = format!("{}/chat/completions?code=madeup00000000000003&v=1", echo.url());
    let config = json!({"prompts": ["Hi"], "providers": [{"id": id, "config": config}]});
    import(&repo, &config.to_string(), "").exits(0).says("set AGENT_PASSWORD_KEY");
    assert!(!repo.read(SUITE).contains("made"), "{}", repo.read(SUITE));

    let names = ["AGENT_X_CUSTOM_KEY", "AGENT_PASSWORD_KEY", "AGENT_CODE_KEY"];
    let run = names
        .iter()
        .fold(forge(&repo, "record"), |it, name| it.env(name, "made-up-0123456789"))
        .run();
    assert!(echo.requests()[0].body().contains(r#""password":"made-up-0123456789""#));
    assert!(
        !repo.read(&format!("evals/{}/journal.jsonl", run.holds().folder())).contains("made-up")
    );
}

#[test]
fn a_short_key_is_known_by_its_name() {
    let repo = Repo::empty();
    let config = json!({
        "method": "POST", "headers": {"X-Api-Key-V2": "made up"},
        "body": {"passphrase": "made up", "sessionkey": "made up", "sig": "made up", "author": "kept"},
    });
    let providers = json!([{"id": "http://127.0.0.1:9/chat", "config": config}]);
    import(&repo, &json!({"prompts": ["Hi"], "providers": providers}).to_string(), "").exits(0);
    let suite = repo.read(SUITE);
    assert!(!suite.contains("made up") && suite.contains("kept"), "{suite}");
}

#[test]
fn a_config_past_the_limits_is_refused() {
    let values = json!(Vec::from_iter((0..100).map(|n| n.to_string())));
    let many = json!({"providers": ["echo"], "tests": [{"vars": {"a": values, "b": values, "c": values}}]});
    import(&Repo::empty(), &many.to_string(), "").exits(2).says("100000");
    let circle = json!({"providers": ["echo"], "tests": [{"$ref": "#/tests"}]});
    import(&Repo::empty(), &circle.to_string(), "").exits(2).says("config.yaml");
}

#[test]
#[ignore = "needs FORGE_SHARED_DIR"]
fn promptfoos_own_examples_import_whole_or_say_what_they_lack() {
    let examples = Path::new(&env::var("FORGE_SHARED_DIR").unwrap()).join("data/promptfoo");
    let mut whole = 0;
    for example in
        fs::read_dir(examples).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir())
    {
        let repo = Repo::empty();
        Command::new("cp", &example).args("-R .").arg(repo.root()).run().exits(0);
        let run = forge(&repo, "import promptfoo promptfooconfig.yaml").run();
        if run.code == Some(0) {
            whole += 1;
            let list = forge(&repo, "run --list").env("AGENT_API_KEY", "made-up");
            list.run().exits(0).says(": test");
        } else {
            run.exits(2).says("not carried: ");
        }
    }
    assert!(whole >= 16, "{whole}");
}
