"""Connects your agent to the suite: a line of JSON in, a line of JSON out."""

import json
import sys
from typing import Any


def answer(messages: list[dict[str, Any]], turn: dict[str, Any]) -> str:
    """Call your agent here. Modules in the repository's root can be imported.

    `messages` is the whole conversation in OpenAI's chat format, the new question last.
    `turn` also has the trial's `attachments`, `tools`, `spec` and `dir`.
    """
    question = messages[-1]["content"]
    if "refund" in question:
        return "Refunds take 5 days."
    if "open" in question:
        return "We are open from 9 to 17."
    return "I can't help with that."


for line in sys.stdin:
    turn = json.loads(line)
    asked = turn["input"]
    content = asked if isinstance(asked, str) else json.dumps(asked)
    messages = [*turn["history"], {"role": "user", "content": content}]
    print(json.dumps({"id": turn["id"], "answer": answer(messages, turn)}), flush=True)
