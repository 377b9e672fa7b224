"""Lists and calls every tool with the official client, which holds answers to their schemas.

Usage: client.py FORGE_HARNESS MODE, in a package of tests/suites/secretive.rs. The test
`the_python_sdk_lists_and_calls_every_tool` makes one.
"""

import asyncio
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters


async def main(binary: str, mode: str) -> None:
    called: set[str] = set()
    messages: list[str | None] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        messages.append(message)

    server = StdioServerParameters(command=binary, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:

        async def call(tool: str, **arguments: object) -> Any:
            result = await client.call_tool(tool, arguments, progress_callback=note)
            assert not result.is_error, result.content
            assert "canary" not in result.model_dump_json().lower(), result
            called.add(tool)
            return result.structured_content

        tools = (await client.list_tools()).tools
        assert all(tool.output_schema and tool.description for tool in tools)

        assert (await call("health"))["problems"] == []
        suite = (await call("list_suites"))["suites"][0]["name"]
        run = await call("run_suite", suite=suite)
        assert run["verdict"] == "hold" and messages
        assert await call("read_verdict", run=run["run"]) == run
        failure = (await call("read_diagnosis", case="asks::sql"))["failure"]
        assert failure in (await call("read_spec"))["failures"]
        assert (
            "+know sqlite" in (await call("edit_spec", new_text="know sqlite"))["diff"]
        )
        assert (await call("run_agent", input="sqlite is busy"))["answer"] == "Done."
        assert (await call("run_suite", filter="sql"))["score"] == 1
        hit = (await call("search_memory", query="busy database"))["hits"][0]
        assert hit["case"] == "asks::sql"
        hits = (await call("search_memory", query="busy database", kind="failure"))[
            "hits"
        ]
        assert hits[0]["failure"] == failure and hits[0]["fix"]["confirmed"], hits
        assert (await client.call_tool("read_verdict", {"run": "none"})).is_error

    assert called == {tool.name for tool in tools}
    print(f"called all {len(called)} tools")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2]))
