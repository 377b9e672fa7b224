"""Serves a Python function as a worker. Its arguments are `agent` or `check`, a module, and a name."""

import dataclasses
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import math
import os
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Generator
from functools import cache, reduce
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Function = Callable[..., Any]

Loader: Any = importlib.machinery.SourceFileLoader
write_any_bytecode = Loader.set_data


def write_bytecode(loader: Any, path: str, *data: Any, **options: Any) -> None:
    """Only for libraries. Python misses an edit that keeps a file's size and second, as git's may."""
    if "site-packages" in path:
        write_any_bytecode(loader, path, *data, **options)


def load(target: str) -> Any:
    """Imports a file or a dotted name, from this checkout before any installed copy of it."""
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((at for at, it in enumerate(folders) if (it / ".git").exists()), 1)
    folders = folders[: top + 1]
    if not target.endswith(".py"):
        first = target.split(".")[0]
        sources = [it / "src" for it in folders]
        homes = [
            it
            for it in sources
            if (it / first).is_dir() or (it / f"{first}.py").exists()
        ]
        sys.path[:0] = map(str, [*folders, *homes])
        return importlib.import_module(target)
    file = Path(os.path.abspath(target))  # noqa: PTH100, since a link keeps its own folder
    home = next(it for it in file.parents if not (it / "__init__.py").exists())
    sys.path[:0] = map(str, [home, *folders])
    if home != file.parent:
        sys.path.append(str(file.parent))
        return importlib.import_module(
            ".".join(file.relative_to(home).with_suffix("").parts)
        )
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    spec.loader.exec_module(module)
    return module


@cache
def event_loop() -> Any:
    """One for all calls, since a client's connections belong to the loop that opened them."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


async def join(pieces: Any) -> str:
    return "".join([piece async for piece in pieces])


def finish(result: Any) -> Any:
    """Awaits a result, and joins one that is streamed."""
    if inspect.isawaitable(result):
        return finish(event_loop().run_until_complete(result))
    if inspect.isasyncgen(result):
        return finish(join(result))
    return "".join(result) if isinstance(result, Generator) else result


def as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it returned a {type(value).__name__}, which is no JSON")


def ask(agent: Function, turn: Json) -> Any:
    asked = turn["input"]
    content = asked if isinstance(asked, str) else json.dumps(asked, ensure_ascii=False)
    offered = {name: turn[name] for name in ("history", "spec", "dir", "attachments")}
    offered["messages"] = [*turn["history"], {"role": "user", "content": content}]
    first, *others = inspect.signature(agent).parameters
    named = {name: offered[name] for name in others if name in offered}
    return finish(agent(offered["messages"] if first == "messages" else asked, **named))


@cache
def inline(source: str, parameters: str) -> Function:
    """An expression, or else the body of a function."""
    names: Json = {"json": json, "math": math, "re": re}
    try:
        compile(source.strip(), "<check>", "eval")
        body = f"return (\n{source}\n)"
    except SyntaxError:
        body = textwrap.dedent(source)
    # A tree, since indenting the text would change its strings.
    import ast

    tree: Any = ast.parse(f"def check({parameters}): pass")
    tree.body[0].body = steps = ast.parse(body, "<check>").body
    if isinstance(steps[-1], ast.Assert):
        steps += ast.parse("return True").body
    exec(compile(tree, "<check>", "exec"), names)  # noqa: S102
    check: Function = names["check"]
    return check


def check(module: Any, turn: Json) -> Json:
    job = turn["input"]
    transcript = {"messages": turn["history"], **job["transcript"]}
    given = {"answer": job["answer"], "row": job["row"], "transcript": transcript}
    if job["context"] is not None:
        given = {"output": job["answer"], "context": job["context"]}
    code = job["code"]
    function = find(module, code) if module else inline(code, ", ".join(given))
    parameters = inspect.signature(function).parameters
    takes_all = any(it.kind is it.VAR_POSITIONAL for it in parameters.values())
    steps = [inline(source, ", ".join(given)) for source in job["transforms"]]
    try:
        for step in steps:
            given["output"] = step(**given)
        if parameters.keys() <= given.keys():
            return {
                "returned": finish(function(**{it: given[it] for it in parameters}))
            }
        arguments = list(given.values())[: None if takes_all else len(parameters)]
        return {"returned": finish(function(*arguments))}
    except AssertionError as error:
        line = traceback.extract_tb(error.__traceback__)[-1].line
        return {
            "returned": {
                "pass": False,
                "reason": str(error) or line or "an assertion fails",
            }
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return {"raised": describe(error)}


def find(module: Any, name: str) -> Function:
    function: Function = reduce(getattr, name.split("."), module)
    return function


def describe(error: BaseException) -> str:
    frames = [
        it
        for it in traceback.extract_tb(error.__traceback__)
        if it.filename != "<string>"
    ]
    places = [
        f"\n  at {it.filename}:{it.lineno} in {it.name}" for it in reversed(frames[-8:])
    ]
    return "".join([f"{type(error).__name__}: {error}", *places])


def serve(role: str, target: str = "", name: str = "") -> None:
    # What the function prints is no message, and what it reads is no turn.
    turns, out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.argv = [target]
    Loader.set_data = write_bytecode
    module = load(target) if target else None
    agent = find(module, name) if role == "agent" else None
    if agent and not inspect.signature(agent).parameters:
        sys.exit(f"`{name}` has to take the question")
    for line in turns:
        turn = json.loads(line)
        try:
            answer = ask(agent, turn) if agent else check(module, turn)
            said = {"id": turn["id"], "answer": answer}
            text = json.dumps(
                said, default=as_json, allow_nan=False, ensure_ascii=False
            )
        except Exception as error:  # noqa: BLE001
            text = json.dumps({"id": turn["id"], "error": describe(error)})
        # Half of a surrogate pair becomes its escape.
        out.write(f"{text}\n".encode(errors="backslashreplace"))
        out.flush()


serve(*sys.argv[1:])
