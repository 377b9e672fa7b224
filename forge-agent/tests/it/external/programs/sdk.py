"""A worker on the official clients, which it makes once. It adds with a tool."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from anthropic import Anthropic
from openai import AzureOpenAI, BadRequestError, OpenAI

ON_AZURE = "ON_AZURE" in os.environ
openai = AzureOpenAI(api_version="2025-04-01-preview") if ON_AZURE else OpenAI()
anthropic = Anthropic()
NUMBER = {"type": "integer"}
SCHEMA = {"type": "object", "properties": {"a": NUMBER, "b": NUMBER}}


def add(arguments: Any) -> str:
    return str(arguments["a"] + arguments["b"])


def chat(messages: list[Any], stream: bool) -> str:
    tool = {"type": "function", "function": {"name": "add", "parameters": SCHEMA}}
    request: Any = {"model": "mock", "messages": messages, "tools": [tool]}
    said: Any
    if stream:
        with openai.chat.completions.stream(**request) as events:
            assert all(it.chunk.choices for it in events if it.type == "chunk")
            said = events.get_final_completion().choices[0].message
    else:
        said = openai.chat.completions.create(**request).choices[0].message
    if not said.tool_calls:
        return str(said.content)
    call = said.tool_calls[0]
    output = add(json.loads(call.function.arguments))
    result = {"role": "tool", "tool_call_id": call.id, "content": output}
    return chat([*messages, said, result], stream)


def responses(items: list[Any], stream: bool) -> str:
    tool = {"type": "function", "name": "add", "parameters": SCHEMA}
    request: Any = {"model": "mock", "input": items, "tools": [tool]}
    said: Any
    if stream:
        with openai.responses.stream(**request) as events:
            text = [
                it.delta for it in events if it.type == "response.output_text.delta"
            ]
            said = events.get_final_response()
        assert "".join(text) == said.output_text
    else:
        said = openai.responses.create(**request)
    call = said.output[-1]
    if call.type != "function_call":
        return str(said.output_text)
    output = add(json.loads(call.arguments))
    result = {"type": "function_call_output", "call_id": call.call_id, "output": output}
    return responses([*items, *said.output, result], stream)


def messages(turns: list[Any], stream: bool) -> str:
    tools = [{"name": "add", "input_schema": SCHEMA}]
    request: Any = {"model": "mock", "max_tokens": 99, "messages": turns}
    said: Any
    if stream:
        with anthropic.messages.stream(**{**request, "tools": tools}) as events:
            said = events.get_final_message()
    else:
        said = anthropic.messages.create(**{**request, "tools": tools})
    call = said.content[-1]
    if call.type != "tool_use":
        return str(call.text)
    result = {"type": "tool_result", "tool_use_id": call.id, "content": add(call.input)}
    spoken = {"role": "assistant", "content": said.content}
    return messages([*turns, spoken, {"role": "user", "content": [result]}], stream)


def embeddings(_: list[Any], __: bool) -> str:
    vectors = openai.embeddings.create(model="mock", input=["a", "b"]).data
    return str([len(vector.embedding) for vector in vectors])


def compact(items: list[Any], _: bool) -> str:
    counted = openai.responses.input_tokens.count(model="mock", input=items)
    compacted = openai.responses.compact(model="mock", input=items)
    return f"{counted.input_tokens} {compacted.output[0].type}"


def recover(messages: list[Any], stream: bool) -> str:
    try:
        return chat(messages, stream)
    except BadRequestError as refusal:
        return f"{refusal.code} of {refusal.param}: {chat(messages, stream)}"


PROTOCOLS: dict[str, Callable[[list[Any], bool], str]] = {
    it.__name__: it for it in (chat, responses, messages, embeddings, compact, recover)
}
for line in sys.stdin:
    turn = json.loads(line)
    protocol, _, stream = turn["input"].partition(" ")
    answer = PROTOCOLS[protocol](
        [{"role": "user", "content": "17 + 25?"}], bool(stream)
    )
    print(json.dumps({"id": turn["id"], "answer": answer}))
