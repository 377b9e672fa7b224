//! Each kind of agent that a file can name.

use forge_harness::agent::mock::Mock;
use forge_harness_tests::{Repo, Run, has_tool};

use super::{FILE, forge};

/// Records `agent`, whose answer to `input` has to be `expected`.
fn answers(repo: &Repo, agent: &str, input: &str, expected: &str) -> Run {
    let case =
        format!("{{id: a, input: {input}, must_pass: true, checks: [equals: '{expected}']}}");
    repo.write(FILE, format!("agent: {agent}\ncases: [{case}]"));
    forge(repo, "record").run()
}

#[test]
fn a_python_function_may_be_async_or_stream_and_may_take_the_conversation() {
    for (source, input, expected) in [
        ("async def run(q):\n    print('noise')\n    return q.upper()", "hi", "HI"),
        ("async def run(q):\n    yield q\n    yield '!'", "hi", "hi!"),
        ("def run(q): return q['city']", "{city: Lima}", "Lima"),
        ("def run(messages): return '/'.join(it['content'] for it in messages)", "[a, b]", "a/a/b"),
    ] {
        let repo = Repo::empty();
        repo.write("src/app/__init__.py", "").write("src/app/bot.py", source);
        answers(&repo, "{python: 'app.bot:run'}", input, expected).holds();
    }
    let repo = Repo::empty();
    let run = answers(repo.write("evals/bot.py", "import gone"), "{python: bot.py}", "a", "a");
    run.is_invalid().says("No module named 'gone'");
}

#[test]
fn a_javascript_function_may_be_in_either_kind_of_module() {
    if !has_tool("node") {
        return;
    }
    for (target, source, input, expected) in [
        (
            "bot.mjs",
            "export default async (q) => { console.log('noise'); return q + '!' }",
            "a",
            "a!",
        ),
        (
            "bot.cjs:run",
            "module.exports = {run: (_, {messages}) => `${messages.length}`}",
            "[a, b]",
            "3",
        ),
        ("bot.mjs:run", "export async function* run(q) { yield q; yield q }", "a", "aa"),
    ] {
        let repo = Repo::empty();
        repo.write(&format!("evals/{}", target.split(':').next().unwrap()), source);
        answers(&repo, &format!("{{javascript: '{target}'}}"), input, expected).holds();
    }
}

#[test]
#[cfg(unix)]
fn a_command_a_model_and_an_endpoint_get_the_filled_prompt() {
    answers(&Repo::empty(), "{command: [cat], prompt: 'To {{city}}.'}", "{city: Lima}", "To Lima.")
        .holds();

    let model = Mock::with(|request| format!("{} {}", request.system(), request.question()));
    let repo = Repo::empty();
    let chat =
        "- {role: system, content: 'In {{ tone | upper }}:'}\n- {role: user, content: '{{q}}'}";
    let agent = format!("{{model: m, base_url: '{}', prompt_file: chat.yaml}}", model.url());
    answers(
        repo.write("evals/chat.yaml", chat),
        &agent,
        "{tone: x, q: '{{7*7}}'}",
        "In X: {{7*7}}",
    )
    .holds();
    answers(&repo, &agent, "{tone: x}", "x").exits(2).says("can't fill `q`");

    let agent = format!(
        "{{http: '{}/chat/completions', body: {{model: m, messages: '{{{{messages}}}}'}}, \
         answer_at: /choices/0/message/content}}",
        model.url()
    );
    answers(&Repo::empty(), &agent, "'\"hi\"'", "\"hi\"").holds();
}
