"""The tools as an MCP server. The SDK's low-level server is used, because tools differ from key to key."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import TypeAdapter
from starlette.types import Receive, Scope, Send

from bookwheel import __version__
from bookwheel.agent.definitions import Tool
from bookwheel.agent.results import HIDDEN, Result, as_text, shown
from bookwheel.agent.toolbox import Toolbox
from bookwheel.errors import BusyError

Runner = Callable[[Callable[[], Result]], Awaitable[Result]]
_INSTRUCTIONS = {
    "file_search": "Use file_search for what the user's documents may cover, and cite source and page.",
    "grep": "Use grep for every use of a name or code.",
    "recall": "Use recall when a task starts.",
    "remember": "Use remember for what will matter in later conversations.",
}


def serve_stdio(toolbox: Toolbox) -> None:
    """No model is loaded until a call needs one."""

    async def serve() -> None:
        server = _server(toolbox, asyncio.to_thread)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(serve())


async def serve_request(toolbox: Toolbox, run: Runner, scope: Scope, receive: Receive, send: Send) -> None:
    """With no session, nothing of one key's request can reach another's. The gate checks Host and Origin."""
    manager = StreamableHTTPSessionManager(_server(toolbox, run), json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)


def _server(toolbox: Toolbox, run: Runner) -> Server[Any]:
    toolbox = replace(toolbox, takes_pictures=True)

    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[_tool(tool) for tool in await asyncio.to_thread(toolbox.described)]
        )

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await run(lambda: toolbox.call(call.name, call.arguments))
        except BusyError as error:
            result = Result(error=str(error))
        text = types.TextContent(text=as_text(result))
        if result.picture:  # a host may show a model only the structured content, if there is any
            return types.CallToolResult(
                content=[text, types.ImageContent(data=result.picture, mime_type="image/png")]
            )
        return types.CallToolResult(
            content=[text], structured_content=shown(result), is_error=bool(result.error)
        )

    schemas = {tool.name: tool.schema() for tool in toolbox.offered()}
    return Server(
        "bookwheel",
        version=__version__,
        instructions=" ".join(advice for name, advice in _INSTRUCTIONS.items() if name in schemas),
        get_tool_input_schema=schemas.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _tool(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.name.replace("_", " ").capitalize(),
        description=tool.description,
        input_schema=tool.schema(),
        output_schema=None if "picture" in tool.gives else _output_schema(tool.gives),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect == "erases",
            idempotent_hint=tool.effect != "adds",
            open_world_hint=False,
        ),
    )


@cache
def _output_schema(returns: tuple[str, ...]) -> dict[str, Any]:
    whole = TypeAdapter(Result).json_schema()
    properties = {name: whole["properties"][name] for name in ("error", "note", *returns)}
    used = {name: part for name, part in whole["$defs"].items() if f"/{name}'" in str(properties)}
    for part in used.values():
        part["properties"] = {name: own for name, own in part["properties"].items() if name not in HIDDEN}
    return {"type": "object", "properties": properties, "$defs": used}
