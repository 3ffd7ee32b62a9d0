"""A stand-in for AWS Glue Schema Registry and for STS's AssumeRole, written from their API references.

Usage: glue_registry.py PORT. botocore checks each request's signature, and its model each input and each answer.
It has the registries `shop` and `other` in eu-west-1, and none in any other region.

A test posts to /control: `add` stores versions, and any other key replaces that of STATE. It is answered with STATE.
"""

import hashlib
import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import ParamValidator

MODEL = botocore.session.get_session().get_service_model("glue")
REGION = "eu-west-1"
ROLE = "arn:aws:iam::123456789012:role/schemas"
SESSION_TOKEN = "token-of-the-role"
PAGE = 2
AUTHORIZATION = (
    r"AWS4-HMAC-SHA256 Credential=(\w+)/\d{8}/([\w-]+)/(\w+)/aws4_request, ?SignedHeaders=(\S+), ?Signature=(\w+)"
)
STATE = {
    "keys": {"AKIAFIRST": "first-secret", "ASIAROLE": "role-secret"},
    # Actions that no policy allows.
    "denied": [],
    # The next `times` calls get this `status`, and an error of this `type` if there is one.
    "fault": None,
    # What becomes of a schema's further versions.
    "verdict": "AVAILABLE",
    # Each has `registry`, `name`, `number`, `id`, `format`, `text` and `status`.
    "versions": [],
    "calls": [],
}
lock = threading.Lock()


class Refused(Exception):
    def __init__(self, kind, message, status=400):
        self.kind, self.message, self.status = kind, message, status


def not_found(what):
    return Refused("EntityNotFoundException", f"{what} is not found.")


def caller(handler, body, service):
    """The key and the region of a request whose signature is botocore's."""
    found = re.fullmatch(AUTHORIZATION, handler.headers.get("authorization", ""))
    token = handler.headers.get("x-amz-security-token")
    if not found or found[1] not in STATE["keys"] or token != (SESSION_TOKEN if found[1] == "ASIAROLE" else None):
        raise Refused("UnrecognizedClientException", "The security token included in the request is invalid.")
    key, region, _, names, signature = found.groups()
    needed = {name.lower() for name in handler.headers if name.lower().startswith("x-amz-")} | {"host"}
    headers = {name: handler.headers[name] for name in names.split(";")}
    request = AWSRequest("POST", f"http://{handler.headers['host']}{handler.path}", headers, body)
    request.context["timestamp"] = handler.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key, STATE["keys"][key]), service, region)
    canonical = signer.canonical_request(request)
    if not needed <= set(headers) or signer.signature(signer.string_to_sign(request, canonical), request) != signature:
        message = f"The request signature does not match.\n\nThe Canonical String should have been\n{canonical!r}"
        raise Refused("InvalidSignatureException", message)
    return key, region


def check(shape, value):
    report = ParamValidator().validate(value, shape)
    if report.has_errors():
        raise Refused("InvalidInputException", report.generate_report())
    check_bounds(shape, value)


def check_bounds(shape, value):
    """botocore leaves patterns, maxima and enums to the service."""
    if shape.type_name == "structure":
        for name, member in value.items():
            check_bounds(shape.members[name], member)
    # Python cannot read the pattern of a description.
    elif shape.type_name in ("string", "integer", "long") and shape.name != "DescriptionString":
        size, rules = len(value) if shape.type_name == "string" else value, shape.metadata
        fits = "pattern" not in rules or re.fullmatch(rules["pattern"], value, re.DOTALL)
        if not fits or size > rules.get("max", size) or value not in rules.get("enum", [value]):
            raise Refused("InvalidInputException", f"{shape.name} is not valid.")


def add(registry, name, format, text, status="AVAILABLE"):
    earlier = [one["number"] for one in STATE["versions"] if (one["registry"], one["name"]) == (registry, name)]
    number = max(earlier, default=0) + 1
    id = str(uuid.UUID(bytes=hashlib.md5(f"{registry}/{name}/{number}".encode()).digest()))
    version = dict(registry=registry, name=name, number=number, id=id, format=format, text=text, status=status)
    STATE["versions"].append(version)
    return version


def described(version):
    return {
        "RegistryName": version["registry"],
        "SchemaName": version["name"],
        "SchemaArn": f"arn:aws:glue:{REGION}:123456789012:schema/{version['registry']}/{version['name']}",
        "SchemaVersionId": version["id"],
        "SchemaDefinition": version["text"],
        "DataFormat": version["format"],
        "VersionNumber": version["number"],
        "Status": version["status"],
        "SchemaVersionStatus": version["status"],
        "SchemaStatus": "AVAILABLE",
    }


def as_shape(shape, members):
    return {name: value for name, value in members.items() if name in shape.members}


class Glue:
    """Each method that is named like an action is that action."""

    def __init__(self, region, output):
        self.output = output
        self.registries = ["shop", "other"] if region == REGION else []
        self.versions = [one for one in STATE["versions"] if one["registry"] in self.registries]

    def in_registry(self, RegistryName):
        if RegistryName not in self.registries:
            raise not_found("Registry")
        return [one for one in self.versions if one["registry"] == RegistryName]

    def of_schema(self, RegistryName, SchemaName):
        versions = [one for one in self.versions if (one["registry"], one["name"]) == (RegistryName, SchemaName)]
        if not versions:
            raise not_found("Schema")
        return versions

    def one(self, versions, **wanted):
        for version in versions:
            if wanted.items() <= version.items():
                return described(version)
        raise not_found("Schema version")

    def page(self, versions, token):
        """The first page is empty, as any page may be."""
        start = int(token or -PAGE)
        listed = versions[max(start, 0) : start + PAGE]
        page = {"Schemas": [as_shape(self.output.members["Schemas"].member, described(one)) for one in listed]}
        return page | ({"NextToken": str(start + PAGE)} if start + PAGE < len(versions) else {})

    def GetRegistry(self, RegistryId):
        self.in_registry(**RegistryId)
        return RegistryId | {"Status": "AVAILABLE"}

    def ListSchemas(self, RegistryId, MaxResults=25, NextToken=None):
        return self.page([one for one in self.in_registry(**RegistryId) if one["number"] == 1], NextToken)

    def ListSchemaVersions(self, SchemaId, MaxResults=25, NextToken=None):
        return self.page(self.of_schema(**SchemaId)[::-1], NextToken)

    def GetSchemaVersion(self, SchemaVersionId=None, SchemaId=None, SchemaVersionNumber=None):
        if not SchemaVersionId:
            return self.one(self.of_schema(**SchemaId), number=SchemaVersionNumber["VersionNumber"])
        answer = self.one(self.versions, id=SchemaVersionId)
        for version in self.versions:
            if version["id"] == SchemaVersionId:
                version["status"] = version.pop("verdict", version["status"])
        return answer

    def GetSchemaByDefinition(self, SchemaId, SchemaDefinition):
        return self.one(self.of_schema(**SchemaId), text=SchemaDefinition)

    def RegisterSchemaVersion(self, SchemaId, SchemaDefinition):
        versions = self.of_schema(**SchemaId)
        if any(one["text"] == SchemaDefinition for one in versions):
            return self.one(versions, text=SchemaDefinition)
        version = add(*(versions[0][key] for key in ("registry", "name", "format")), SchemaDefinition, "PENDING")
        version["verdict"] = STATE["verdict"]
        return described(version)

    def CreateSchema(self, RegistryId, SchemaName, DataFormat, SchemaDefinition, **settings):
        if any(one["name"] == SchemaName for one in self.in_registry(**RegistryId)):
            raise Refused("AlreadyExistsException", "Schema already exists.")
        return described(add(RegistryId["RegistryName"], SchemaName, DataFormat, SchemaDefinition))

    def PutSchemaVersionMetadata(self, **metadata):
        return {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), 200
        with lock:
            try:
                text = self.answer(body)
            except Refused as refused:
                error = json.dumps({"__type": refused.kind, "Message": refused.message})
                status, text = refused.status, error if refused.kind else "<html>a proxy's page</html>"
        self.send_response(status)
        self.send_header("content-type", "application/x-amz-json-1.1")
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def answer(self, body):
        if self.path == "/control":
            changes = json.loads(body)
            for version in changes.pop("add", []):
                add(**version)
            STATE.update(changes)
            return json.dumps(STATE)
        if "x-amz-target" not in self.headers:
            return self.assume_role(body)
        prefix, _, action = self.headers["x-amz-target"].partition(".")
        if (prefix, self.headers["content-type"]) != ("AWSGlue", "application/x-amz-json-1.1"):
            raise Refused("UnknownOperationException", "")
        key, region = caller(self, body, "glue")
        STATE["calls"].append(f"{key} {action}")
        if (fault := STATE["fault"]) and fault["times"]:
            fault["times"] -= 1
            raise Refused(fault.get("type"), "Not now.", fault["status"])
        if action in STATE["denied"]:
            raise Refused("AccessDeniedException", f"User: {key} is not authorized to perform: glue:{action}")
        operation, given = MODEL.operation_model(action), json.loads(body)
        check(operation.input_shape, given)
        answer = as_shape(operation.output_shape, getattr(Glue(region, operation.output_shape), action)(**given))
        check(operation.output_shape, answer)
        return json.dumps(answer)

    def assume_role(self, body):
        caller(self, body, "sts")
        form = parse_qs(body.decode())
        if (form["Action"], form["RoleArn"]) != (["AssumeRole"], [ROLE]):
            raise Refused("AccessDenied", "There is no such role.", 403)
        credentials = (
            "<AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey>"
            f"<SessionToken>{SESSION_TOKEN}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>"
        )
        result = f"<AssumeRoleResult><Credentials>{credentials}</Credentials></AssumeRoleResult>"
        return f"<AssumeRoleResponse>{result}</AssumeRoleResponse>"

    def log_message(self, *arguments):
        pass


ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
