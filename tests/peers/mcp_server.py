"""An MCP server on the official SDK, whose tools are those in NAME.json at the time of asking, one on each page.

Usage: mcp_server.py NAME (PORT [old] | stdio [new]). `old` needs the handshake, and `new` refuses it.
Each start adds its process id to NAME.pids.
"""

import os
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from starlette.responses import PlainTextResponse
from toolbox import input_schema, note_call, tools

name, port, *options = sys.argv[1:]
with open(f"{name}.pids", "a") as pids:
    print(os.getpid(), file=pids)


async def list_tools(_context, params):
    # The first cursor is the empty string, which a careless client takes for the end.
    page = 0 if params is None or params.cursor is None else len(params.cursor) + 1
    listed = [
        types.Tool(
            name=tool["name"],
            description=tool["description"],
            input_schema=input_schema(tool, **{"x-mcp-header": "Chat"}),
            _meta={"org.semantic-capabilities/capability": tool["signature"]},
        )
        for tool in tools(name)
    ]
    return types.ListToolsResult(tools=listed[page : page + 1], next_cursor="x" * page if listed[page + 1 :] else None)


async def call_tool(context, params):
    trace = (context.meta or {}).get("traceparent")
    works = note_call(name, params.name, params.arguments, traceparent=trace, revision=context.protocol_version)
    return types.CallToolResult(content=[types.TextContent(type="text", text="it is\nlocked")], is_error=not works)


server = Server(name, on_list_tools=list_tools, on_call_tool=call_tool)


async def refuse_handshake(incoming, outgoing, onward):
    async with onward:
        async for received in incoming:
            if "new" in options and getattr(received.message, "method", None) == "initialize":
                error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="Method not found")
                await outgoing.send(
                    SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=received.message.id, error=error))
                )
            else:
                await onward.send(received)


async def serve_stdio():
    onward, filtered = anyio.create_memory_object_stream()
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(refuse_handshake, incoming, outgoing, onward)
        await server.run(filtered, outgoing, server.create_initialization_options())


def without_discovery(app):
    async def old(scope, receive, send):
        unknown = (b"mcp-method", b"server/discover") in scope.get("headers", [])
        await (PlainTextResponse("Missing session ID", 400) if unknown else app)(scope, receive, send)

    return old


if port != "stdio":
    app = server.streamable_http_app()
    uvicorn.run(without_discovery(app) if "old" in options else app, port=int(port), log_level="warning")
else:
    anyio.run(serve_stdio)
