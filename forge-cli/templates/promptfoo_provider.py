"""Calls a provider that was written for promptfoo."""

import importlib.util
import inspect
import json
import sys
from pathlib import Path
from typing import Any

PROVIDER: dict[str, Any] = json.loads("$PROVIDER")

path = Path(PROVIDER["file"]).resolve()
sys.path.insert(0, str(path.parent))
spec = importlib.util.spec_from_file_location(path.stem, path)
assert spec and spec.loader
module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
call_api = getattr(module, PROVIDER["name"] or "call_api")


def output_of(result: dict[str, Any]) -> Any:
    if result.get("error"):
        raise RuntimeError(result["error"])
    return result["output"]


async def awaited(result: Any) -> Any:
    return output_of(await result)


def answer(messages: list[dict[str, Any]]) -> Any:
    variables = json.loads(messages.pop(0)["content"]) if PROVIDER["takes_vars"] else {}
    prompt = messages[0]["content"] if len(messages) == 1 else json.dumps(messages)
    result = call_api(prompt, PROVIDER["options"], {"vars": variables})
    return awaited(result) if inspect.isawaitable(result) else output_of(result)
