"""A worker that does what the first word of its question says."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from client import chat


def use(turn: Any, tool: str, arguments: Any) -> Any:
    print(json.dumps({"id": turn["id"], "tool": tool, "arguments": arguments}))
    return json.loads(sys.stdin.readline())


def with_model(turn: Any, question: str) -> Any:
    messages = [*turn["history"], {"role": "user", "content": question}]
    while calls := (said := chat(messages, tools=turn["tools"])).get("tool_calls"):
        messages.append(said)
        for call in calls:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            output = use(turn, name, json.loads(arguments))["output"]
            result = {"role": "tool", "tool_call_id": call["id"], "content": output}
            messages.append(result)
    return said["content"]


def respond(turn: Any) -> dict[str, Any]:
    verb, _, rest = turn["input"].partition(" ")
    if verb == "crash":
        raise RuntimeError("out of luck")
    if verb == "hang":
        Path(rest).write_text(f"{os.getpid()}\n")
        time.sleep(600)
    if verb == "noisy":
        print("loading", turn, json.dumps(turn), '{"level": "info"}', sep="\n")
        print(json.dumps(turn)[:60], '{"answer": "a draft"}', sep="\n")
        sys.stdout.buffer.write(b"\xff{ no line end")
    if verb == "tool":
        call = {"name": rest, "arguments": {"a": 17, "b": 25}}
        return {"answer": use(turn, rest, call["arguments"]), "tool_calls": [call]}
    if verb == "model":
        return {"answer": with_model(turn, rest)}
    if verb == "say":
        return dict(json.loads(rest))
    return {"answer": os.getpid() if verb == "who" else rest}


if "WARM_UP" in os.environ:
    chat([{"role": "user", "content": "warm-up"}])
    time.sleep(0.3)
for line in sys.stdin:
    turn = json.loads(line)
    print(json.dumps({"id": turn["id"], **respond(turn)}, ensure_ascii=False))
if "FAREWELL" in os.environ:
    Path(os.environ["FAREWELL"]).touch()
