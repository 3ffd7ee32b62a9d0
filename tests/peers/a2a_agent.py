"""An A2A agent on the official SDK, whose skills are those in NAME.json. It signs its card, and writes NAME.pub.

Usage: a2a_agent.py NAME PORT JSONRPC|HTTP+JSON ES256|RS256|PS256|EdDSA. Tasks last while a file named `slow` exists,
and wait for a credential while one named `unauthorized` does.
"""

import asyncio
import sys
from pathlib import Path

import uvicorn
from a2a.helpers import get_data_parts, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from toolbox import input_schema, note_call, tools

EXTENSION = "urn:semantic-capabilities:a2a-extension:1"
name, port, binding, algorithm = sys.argv[1:]

if algorithm == "ES256":
    key = ec.generate_private_key(ec.SECP256R1())
elif algorithm == "EdDSA":
    key = ed25519.Ed25519PrivateKey.generate()
else:
    key = rsa.generate_private_key(65537, 2048)
Path(f"{name}.pub").write_bytes(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
sign = create_agent_card_signer(key, {"kid": name, "alg": algorithm, "typ": "JOSE"})


def card():
    skills = tools(name)
    params = {"skills": {tool["name"]: {**tool["signature"], "inputSchema": input_schema(tool)} for tool in skills}}
    interface = {"url": f"http://127.0.0.1:{port}/a2a", "protocolBinding": binding}
    written = {
        "name": name,
        "description": "Gère les conversations",
        "version": "1",
        # With a 0.3 interface, the SDK serves the card with members that it has not signed.
        "supportedInterfaces": [{**interface, "protocolVersion": version} for version in ["0.3", "1.0"]],
        "capabilities": {"extensions": [{"uri": EXTENSION, "params": params}]},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
        "securityRequirements": [{"schemes": {"token": {}}}],
        "defaultInputModes": ["application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": [
            {"id": tool["name"], "name": "Archive", "description": tool["description"], "tags": ["chat"]}
            for tool in skills
        ],
    }
    return sign(ParseDict(written, AgentCard()))


async def current_card(_):
    return card()


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        message = context.message
        await event_queue.enqueue_event(new_task_from_user_message(message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        trace = context.call_context.state["headers"].get("traceparent")
        works = note_call(name, message.metadata[EXTENSION]["skill"], *get_data_parts(message.parts), traceparent=trace)
        if Path("unauthorized").exists():
            await task.requires_auth(new_text_message("sign in at the desk"))
        while Path("slow").exists() or Path("unauthorized").exists():
            await asyncio.sleep(0.05)
        await (task.complete() if works else task.failed(new_text_message("it is\nlocked")))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card())
routes = (
    create_jsonrpc_routes(handler, "/a2a") if binding == "JSONRPC" else create_rest_routes(handler, path_prefix="/a2a")
)
app = Starlette(routes=[*create_agent_card_routes(card(), current_card), *routes])
uvicorn.run(app, port=int(port), log_level="warning")
