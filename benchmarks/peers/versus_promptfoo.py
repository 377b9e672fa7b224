"""Runs promptfoo's example configs in promptfoo and, imported, in Forge Harness, on one mock.

Usage: unshare -rn versus_promptfoo.py FORGE_HARNESS PROMPTFOO EXAMPLES MODELS

It fails unless both send the same prompts, and every deterministic assertion agrees. It then times both
on 1,000 cases. MODELS is the cache that `forge-harness models pull embedder` has filled.
"""

import hashlib
import json
import os
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from typing import Any, ClassVar

Json = dict[str, Any]
# For each answer, whether each deterministic assertion passed.
Outcomes = dict[str, list[bool]]

SUITES = [
    "anthropic--opus-4-6-coding",
    "compare-claude-vs-gpt",
    "compare-openai-models",
    "config-tests-per-provider",
    "eval-javascript-assert-external",
    "eval-named-metrics",
    "integration-opentelemetry--built-in",
    "ollama",
    "openai-deep-research",
    "simple-csv",
]
THEIR_UNSTEADY = {"llm-rubric", "similar", "cost", "latency"}
# A judge or `similar_to` may have another name, and is known by its explanation.
OUR_UNSTEADY = re.compile(r"^max_(cost|latency) |^\w+ (Fine\.$|similarity)")
MARK = "answer-"


def texts(value: Any) -> list[str]:
    """The words of a request's messages, in any provider's format."""
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    if isinstance(value, dict):
        keys = [
            "system",
            "instructions",
            "messages",
            "input",
            "prompt",
            "content",
            "text",
        ]
        return [text for key in keys for text in texts(value.get(key))]
    # promptfoo drops a prompt's empty lines and indents on its way to Anthropic.
    return value.split() if isinstance(value, str) else []


class Mock(BaseHTTPRequestHandler):
    """Its answer follows from the model and the prompt, so equal answers show equal prompts."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    phrases: ClassVar[list[str]] = []
    share = 0.0

    def answer(self, request: Json) -> str:
        said = "\n".join([request["model"], *texts(request)])
        if MARK in said:
            return json.dumps(
                {"reasoning": "Fine.", "reason": "Fine.", "pass": True, "score": 1}
            )
        name = MARK + hashlib.sha256(said.encode()).hexdigest()[:12].translate(LETTERS)
        random = Random(name)
        text = " ".join(
            [name, *(it for it in self.phrases if random.random() < self.share)]
        )
        return json.dumps([text]) if random.random() < self.share else text

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = self.answer(request)
        message = {"role": "assistant", "content": text}
        usage = {
            "prompt_tokens": 9,
            "completion_tokens": 9,
            "input_tokens": 9,
            "output_tokens": 9,
        }
        part = {"type": "output_text", "text": text, "annotations": []}
        replies: dict[str, Json] = {
            "completions": {"choices": [{"message": message, "finish_reason": "stop"}]},
            "messages": {
                "content": [{"type": "text", "text": text}],
                "stop_reason": "end_turn",
            },
            "responses": {
                "status": "completed",
                "output": [{**message, "type": "message", "content": [part]}],
            },
            "generate": {"response": text, "done": True},
            "embeddings": {"data": [{"embedding": [1.0, 0.0]}]},
        }
        reply = replies[self.path.split("?")[0].rsplit("/")[-1]]
        body = json.dumps(
            {"id": "1", "model": request["model"], "usage": usage, **reply}
        ).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


# An assertion may look for a digit.
LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Tools:
    def __init__(self, home: Path, url: str) -> None:
        self.forge, self.promptfoo, _, models = (
            str(Path(it).absolute()) for it in sys.argv[1:]
        )
        off = ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"]
        self.variables = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "OLLAMA_BASE_URL": url,
            "OLLAMA_HOST": url,
            "OPENAI_API_KEY": "made-up",
            "ANTHROPIC_API_KEY": "made-up",
            "FORGE_CLASSIFIER_CACHE_DIR": models,
            "FORGE_RERUNS": "off",
            "FORGE_CACHE": "off",
            **{f"PROMPTFOO_DISABLE_{it}": "1" for it in off},
        }

    def run(self, folder: Path, *words: str) -> float:
        """Gives the CPU seconds of the command and its children."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with (folder / "log").open("a") as log:
            subprocess.run(
                words,
                cwd=folder,
                env=self.variables,
                stdout=log,
                stderr=log,
                check=False,
            )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def theirs(self, folder: Path) -> tuple[Outcomes, float]:
        cpu = self.run(
            folder, self.promptfoo, "eval", "--no-cache", "--no-table", "-o", "out.json"
        )
        outcomes: Outcomes = defaultdict(list)
        for result in json.loads((folder / "out.json").read_text())["results"][
            "results"
        ]:
            parts = result["gradingResult"].get("componentResults", [])
            # The list also has the parts that an assertion's own code returned.
            inner = [
                it["reason"]
                for part in parts
                for it in part.get("componentResults", [])
            ]
            outcomes[result["response"]["output"]] += [
                it["pass"]
                for it in parts
                if it["assertion"]["type"] not in THEIR_UNSTEADY
                and it["reason"] not in inner
            ]
        return outcomes, cpu

    def ours(self, folder: Path) -> tuple[Outcomes, float]:
        self.run(folder, self.forge, "import", "promptfoo", "promptfooconfig.yaml")
        cpu = self.run(folder, self.forge, "run")
        outcomes: Outcomes = defaultdict(list)
        for journal in folder.glob("evals/.forge/runs/*/journal.jsonl"):
            for trial in map(json.loads, journal.read_text().splitlines()):
                if "checks" in trial:
                    outcomes[trial["transcript"]["messages"][-1]["text"]] += [
                        it["passed"]
                        for _, it in trial["checks"]
                        if not OUR_UNSTEADY.search(f"{it['name']} {it['why']}")
                    ]
        return outcomes, cpu


def compare(tools: Tools, example: Path, work: Path) -> bool:
    written = " ".join(
        it.read_text(errors="ignore") for it in sorted(example.glob("*.[cjy]*"))
    )
    phrases = sorted(
        {it.strip() for it in re.split(r"""[\n,:'"]""", written) if len(it) < 30}
    )
    results, differing = [], 0
    for share in [0.0, 0.3, 0.7]:
        Mock.phrases, Mock.share = [it for it in phrases if it], share
        folder = Path(shutil.copytree(example, work / f"{example.name}-{share}"))
        (theirs, _), (ours, _) = tools.theirs(folder), tools.ours(folder)
        differing += sum(
            sorted(theirs.get(it, [])) != sorted(ours.get(it, [])) for it in theirs
        )
        differing += len(theirs.keys() ^ ours.keys())
        results += [passed for each in theirs.values() for passed in each]
    print(
        f"| {example.name} | {len(results)} | {sum(results)} | {differing} |",
        flush=True,
    )
    return bool(results) and not differing


def race(tools: Tools, work: Path) -> None:
    check = {"type": "javascript", "value": "output.length % 7 < context.vars.n % 9"}
    tests = [{"vars": {"n": n}, "assert": [check]} for n in range(1000)]
    config = {
        "prompts": ["Say {{n}}."],
        "providers": ["openai:gpt-4.1-mini"],
        "tests": tests,
    }
    Mock.share, seconds = 0.02, []
    for number in range(3):
        folder = work / f"race-{number}"
        folder.mkdir()
        (folder / "promptfooconfig.yaml").write_text(json.dumps(config))
        (theirs, their_cpu), (ours, our_cpu) = tools.theirs(folder), tools.ours(folder)
        assert theirs == ours and len(ours) == len(tests)
        seconds.append((their_cpu, our_cpu))
    their_cpu, our_cpu = map(statistics.median, zip(*seconds, strict=True))
    print(
        f"\n1,000 cases, CPU: promptfoo {their_cpu:.1f} s, Forge Harness {our_cpu:.2f} s"
    )


def main() -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this under `unshare -rn`, so that nothing can reach a provider")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    work = Path(tempfile.mkdtemp())
    tools = Tools(work, f"http://127.0.0.1:{server.server_port}")
    print(
        f"The runs are in {work}.\n\n| suite | assertions | passed | differing |\n|---|--:|--:|--:|"
    )
    agreed = [compare(tools, Path(sys.argv[3]) / name, work) for name in SUITES]
    race(tools, work)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
