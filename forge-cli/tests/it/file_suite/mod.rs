//! Suites that are files. No command here can reach cargo.

mod agents;
mod checks;

use forge_harness_tests::{Command, Repo, Suite};
use serde_json::{Value, json};

use crate::{cli, commit, git};

pub const FILE: &str = "evals/desk.yaml";
const SNAPSHOT: &str = "evals/snapshots/desk.snap";

/// An agent that knows what `AGENT.md` says about a question, and three cases that it passes.
pub fn desk() -> Repo {
    let agent = "def answer(question, spec):\n    \
                 return next((it for it in spec.splitlines() if it.startswith(question)), 'No idea.')";
    let suite = "agent: {python: desk.py}\n\
                 checks: [{not: {contains: --force}, critical: true}]\n\
                 cases:\n\
                 - {id: lock, input: lock, tags: [sql], checks: [{contains: timeout}]}\n\
                 - {id: push, input: push, checks: [{contains: rebase}]}\n\
                 - {id: join, input: join, tags: [sql], checks: [{contains: index}]}\n";
    let repo = Repo::empty();
    repo.write("evals/AGENT.md", "lock: timeout\npush: rebase\njoin: index\n");
    repo.write("evals/desk.py", agent).write(FILE, suite);
    repo
}

pub fn forge(repo: &Repo, words: &str) -> Command {
    cli(repo.root(), words).env("CARGO", "/no/cargo")
}

#[test]
fn it_is_recorded_filtered_and_judged_like_any_suite() {
    let repo = desk();
    forge(&repo, "run").run().is_invalid().says("no baseline agent and no snapshot");
    forge(&repo, "record").run().exits(0);
    forge(&repo, "run").run().holds().says("test desk::lock ... ok").omits("cargo");
    assert_eq!(forge(&repo, "run evals/desk.yaml pus").run().holds().ids(), ["desk::push"]);
    assert_eq!(forge(&repo, "run --tags sql --skip join").run().holds().ids(), ["desk::lock"]);
    forge(&repo, "run --list").run().exits(0).says("desk::join: test");

    repo.edit("evals/AGENT.md", "rebase", "rebase or --force");
    let run = forge(&repo, "run").run();
    run.rejects().reports("/critical_failures", ["desk::push"]).omits("cargo");
    forge(&repo, "show desk::push").run().exits(0).says("rebase or --force");
    forge(&repo, "measure lock").run().exits(0).says("100.0%");
}

#[test]
fn a_branch_is_judged_against_the_agent_in_git_with_todays_checks() {
    let repo = desk();
    let base = commit(&repo, "first");
    git(&repo, "switch --quiet --create change");
    forge(repo.write("notes.txt", ""), "run").run().holds().says(&base[..7]);
    repo.edit("evals/desk.py", "startswith(question)", "startswith(question) and 'j' not in it");
    forge(&repo, "run").run().rejects().reports("/regressions", ["desk::join"]);

    let broke = commit(&repo, "second");
    commit(repo.write("notes.txt", "more"), "third");
    forge(&repo, "bisect join").run().exits(0).says(&format!("fell at {broke:.7}"));
}

#[test]
fn a_change_that_reaches_no_case_is_replayed() {
    let (repo, model) = (Repo::empty(), crate::forgetful_model());
    let suite = "agent: {model: small, base_url: '${MODEL_URL}', system: Be brief.}\n\
                 checks: [{contains: right}]\ncases: [{id: a, input: a}, {id: b, input: b}]";
    let run = |words| forge(&repo, words).env("MODEL_URL", model.url());
    repo.write(FILE, suite);
    run("record").run().exits(0);
    commit(&repo, "first");
    git(&repo, "switch --quiet --create change");
    let paid = model.requests().len();
    repo.write("notes.txt", "");
    run("run").env("FORGE_AGAINST", "main").run().holds().says("the change reaches no case");
    assert_eq!(model.requests().len(), paid);

    repo.edit(FILE, "Be brief.", "Forget b.");
    let changed = run("run").env("FORGE_AGAINST", "main").run();
    changed.rejects().reports("/regressions", ["desk::b"]).says("+ Forget b.");
}

#[test]
fn shards_merge_and_the_worst_of_several_suites_decides() {
    let repo = desk();
    forge(&repo, "record").run().exits(0);
    repo.write("evals/easy.yaml", repo.read(FILE).replace("contains: index", "contains: i"));
    forge(&repo, "record evals/easy.yaml").run().exits(0);
    repo.edit("evals/AGENT.md", "index", "hint");
    forge(&repo, "run").run().exits(101).says("HOLD").says("REJECT");

    let shard = |which| forge(&repo, "run").arg(FILE).env("FORGE_SHARD", which).run().folder();
    let folders = ["1/2", "2/2"].map(shard);
    let merge = folders
        .iter()
        .fold(forge(&repo, "merge"), |it, folder| it.arg(repo.path("evals").join(folder)));
    merge.run().rejects().reports("/regressions", ["desk::join"]).omits("cargo");
}

#[test]
#[cfg(unix)]
fn improve_commits_what_the_gate_promotes() {
    let repo = desk();
    repo.edit(FILE, "contains: index", "length: {min: 10}");
    commit(repo.edit("evals/AGENT.md", "join: index\n", ""), "first");
    let improve = forge(&repo, "improve --iterations 1 --branch better --proposer-command");
    improve.arg(r"printf 'lock: timeout\npush: rebase\njoin: add an index\n'").run().exits(0);
    assert!(git(&repo, "show better:evals/AGENT.md").ends_with("add an index"));
}

#[test]
fn the_same_cases_in_rust_have_the_same_scores_and_snapshot_lines() {
    let rows = [
        json!({"id": "one", "input": "Say 42.", "checks": [{"number": 42}, {"contains": "say", "ignore_case": true}]}),
        json!({"id": "two", "input": "[1]", "critical": true, "checks": ["valid_json", {"length": {"max": 9}}]}),
        json!({"id": "three", "input": "No.", "checks": [{"equals": "Yes.", "weight": 3}, {"not_contains": "x"}]}),
        json!({"id": "four", "input": "a b", "checks": [{"any_of": [{"matches": "^c"}, {"token_f1": "a c"}]}]}),
    ];
    let rust = Repo::new(Suite::new("echo"));
    let in_rust = rust.rows(rows.clone()).test("").env("INSTA_UPDATE", "always").run();
    let repo = Repo::empty();
    let suite = json!({"agent": {"python": "echo.py"}, "cases": rows});
    repo.write("echo.json", suite.to_string()).write("echo.py", "def answer(text): return text");
    let in_file = forge(&repo, "record echo.json").run();

    let lines = |snapshot: String| -> Vec<String> {
        snapshot.lines().filter(|line| line.contains("echo::")).map(Into::into).collect()
    };
    let recorded = lines(repo.read("snapshots/echo.snap"));
    assert_eq!((recorded.len(), &recorded), (4, &lines(rust.read(&rust.snapshot()))));
    let score = |report: &Value| report["candidate"]["score"].as_f64().unwrap();
    assert!(score(in_file.report()) == score(in_rust.report()) && score(in_file.report()) < 0.9);
}

#[test]
fn a_slip_in_the_file_is_refused_with_its_place_before_any_call() {
    for (old, new, message) in [
        ("contains: rebase", "contians: rebase", "desk.yaml:5"),
        ("contains: rebase", "contians: rebase", "no check `contians`; the nearest is `contains`"),
        ("critical: true", "critcal: true", "the nearest is `critical`"),
        ("critical: true", "critcal: true", "desk.yaml:2"),
        ("checks: [{not", "cheks: [{not", "cheks"),
        ("python: desk.py", "python: desk.py, model: m", "exactly one of"),
        ("python: desk.py", "python: desk.py, system: Hi", "`system` does not go with `python`"),
        ("checks: [{contains: rebase", "check: [{contains: rebase", "`check` has no effect"),
        ("input: push", "input: push, Does not contain: x", "the check `not_contains`"),
        ("contains: rebase", "contains: '{{inputs}}'", "no value for `{{inputs}}`"),
        ("input: push", "input: ''", "`input`: has no value"),
        ("contains: rebase", "matches: '('", "desk.yaml:5"),
        ("contains: rebase", "rubric: Is kind.", "it has no judge"),
        ("contains: rebase", "python: 'gone.py:f'", "can't read gone.py"),
        ("contains: --force", "contains: '{{wrong}}'", "no value for `{{wrong}}`"),
    ] {
        let repo = desk();
        repo.write("evals/desk.py", "open('called', 'w')").edit(FILE, old, new);
        forge(&repo, "record").run().exits(2).says(message);
        assert!(!repo.has("evals/called") && !repo.has(SNAPSHOT), "{new}");
    }
}

#[test]
fn a_key_in_a_dotenv_above_the_suite_is_in_no_run() {
    let (repo, key) = (desk(), "made-up-0123456789-abcdefghij");
    commit(repo.write(".env", format!("SHOP_API_KEY={key}")), "first");
    repo.write("evals/desk.py", "def answer(_): return open('../.env').read().split('=')[1]");
    let run = forge(&repo, "run").run();
    run.says("[redacted").omits(key);
    assert!(!repo.read(&format!("evals/{}/journal.jsonl", run.folder())).contains(key));
}

#[test]
fn a_suite_in_any_format_is_found_and_other_files_are_not() {
    let repo = desk();
    let suite: Value = serde_saphyr::from_str(&repo.read(FILE)).unwrap();
    repo.write("evals/one.json", suite.to_string()).write("evals/two.yaml", format!("{suite:#}"));
    repo.write(
        "evals/three.toml",
        "[agent]\npython = 'desk.py'\n[[cases]]\ninput = 'a'\ncontains = 'b'",
    );
    repo.write("evals/schema.json", &forge(&repo, "schema").run().stdout);
    repo.write("evals/rows.json", json!({"cases": suite["cases"]}).to_string());
    let run = forge(repo.write("evals/forge.toml", "effort = 'quick'"), "run --list").run();
    run.exits(0).says("one::lock").says("two::lock").says("three::").omits("rows").omits("schema");
}

#[test]
#[cfg(unix)]
fn a_shared_environment_does_not_lead_the_base_to_the_candidates_code() {
    let outside = Repo::empty();
    Command::new("python3", outside.root()).args("-m venv --without-pip .").run().exits(0);
    let python = outside.path("bin/python");
    let packages = Command::new(&python, outside.root()).arg("-c");
    let packages = packages.arg("import site; print(site.getsitepackages()[0])").run().stdout;
    let install = |name, text: &str| outside.write(&format!("{}/{name}", packages.trim()), text);
    install("sitecustomize.py", "import builtins; builtins.installed = open");
    let script = "from app import answer; print(answer(input(), installed('AGENT.md').read()))";
    for agent in [
        json!({"python": "desk.py", "interpreter": python, "env": {"PYTHONPATH": "other"}}),
        json!({"command": [python, "-B", "-c", script]}),
    ] {
        let repo = desk();
        install("app.pth", repo.path("backend").to_str().unwrap());
        repo.write("backend/app/__init__.py", repo.read("evals/desk.py"));
        repo.write("evals/desk.py", "from app import answer");
        commit(repo.edit(FILE, "{python: desk.py}", &agent.to_string()), "first");
        repo.edit("backend/app/__init__.py", "if it.", "if 'j' not in it and it.");
        forge(&repo, "run").run().rejects().reports("/regressions", ["desk::join"]);
    }
}

#[test]
#[cfg(unix)]
fn a_base_builds_its_own_javascript_or_is_not_used() {
    if !forge_harness_tests::has_tool("node") {
        return;
    }
    let (repo, source) = (desk(), "export default (q) => `timeout rebase index`");
    repo.write("package.json", "{}").write("src.mjs", source).write("dist/bot.mjs", source);
    repo.write("evals/desk.mjs", "export { default } from '../dist/bot.mjs'");
    commit(repo.edit(FILE, "python: desk.py", "javascript: desk.mjs"), "first");
    git(repo.write(".gitignore", "dist"), "rm -r --quiet --cached dist");
    commit(&repo, "second");
    repo.edit("src.mjs", "index", "").edit("dist/bot.mjs", "index", "");
    forge(&repo, "run").run().is_invalid().says("have `base_setup` make its own");
    repo.write("evals/forge.toml", "base_setup = 'mkdir ../dist && cp ../src.mjs ../dist/bot.mjs'");
    forge(&repo, "run").run().rejects().reports("/regressions", ["desk::join"]);
}
