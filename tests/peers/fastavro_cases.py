"""Seeded Avro schemas and values, written and read back by fastavro.

`write SEED` prints each schema with its values in three encodings. `compare SEED` reads a JSON list with what semroute
made of each of those as JSON, in the same order, and fails where that is not what fastavro read.
"""

import base64
import io
import json
import math
import random
import struct
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

SCHEMAS, VALUES = 200, 6
PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "string", "bytes"]
LOGICAL = {
    "date": "int",
    "time-millis": "int",
    "time-micros": "long",
    "timestamp-millis": "long",
    "timestamp-micros": "long",
    "local-timestamp-millis": "long",
    "local-timestamp-micros": "long",
    "uuid": "string",
    "decimal": "bytes",
    "unheard-of": "long",
}
NAMED = ("record", "enum", "fixed")
command, seed = sys.argv[1:]
rng = random.Random(int(seed))


class Schema:
    """Few field names, symbols and sizes are used, so that the branches of a union often look alike."""

    def __init__(self):
        self.named = {}
        self.json = rng.choice([self.record, self.record, self.union, self.any])(3, "")

    def define(self, kind, enclosing, **members):
        name, namespace = f"T{len(self.named)}", rng.choice([enclosing, enclosing, "shop", "shop.eu"])
        full = f"{namespace}.{name}".lstrip(".")
        spellings = [{"name": full}, {"name": name, "namespace": namespace}, {"name": full, "namespace": "unused"}]
        spelling = {"name": name} if namespace == enclosing else rng.choice(spellings)
        extra = rng.choice([{}, {"aliases": [f"Old{name}"]}, {"doc": "é"}])
        self.named[full] = {**members, "type": kind, **spelling, **extra, "$full": full}
        return self.named[full], namespace

    def record(self, depth, enclosing):
        record, namespace = self.define("record", enclosing, fields=[])
        for name in rng.sample(["id", "kind", "at"], rng.choice([0, 1, 1, 1, 2, 3])):
            extra = rng.choice([{}, {"aliases": [f"old_{name}"]}, {"order": "descending"}])
            record["fields"].append({"name": name, "type": self.any(depth - 1, namespace), **extra})
        if rng.random() < 0.2:
            name = rng.choice([record["$full"], record["$full"].rpartition(".")[2]])
            recursive = rng.choice([["null", name], {"type": "array", "items": name}, {"type": "map", "values": name}])
            record["fields"].append({"name": "next", "type": recursive})
        record["$whole"] = True
        return record

    def union(self, depth, namespace):
        branches = {}
        for _ in range(rng.randint(1, 5)):
            before = dict(self.named)
            branch = rng.choice([self.record, self.any])(depth - 1, namespace)
            if isinstance(branch, list) or self.tag(branch, namespace) in branches:
                self.named = before
                continue
            branches[self.tag(branch, namespace)] = branch
            if isinstance(branch, dict) and branch["type"] == "record" and rng.random() < 0.5:
                twin, _ = self.define("record", namespace)
                plain = (field for field in branch["fields"] if field["type"] in PRIMITIVES)
                twin.update({"fields": list(plain), "$whole": True})
                branches[twin["$full"]] = twin
        return list(branches.values()) or ["null"]

    def any(self, depth, namespace):
        match rng.randrange(12 if depth > 0 else 7):
            case 0 | 1 | 2:
                return rng.choice(PRIMITIVES)
            case 3:
                logical = rng.choice(list(LOGICAL))
                scaled = {"precision": 30, "scale": rng.randrange(12)} if logical == "decimal" else {}
                return {"type": LOGICAL[logical], "logicalType": logical, **scaled}
            case 4:
                return self.define("enum", namespace, symbols=rng.sample(["PAID", "OPEN", "X"], rng.randint(1, 2)))[0]
            case 5:
                scaled = {"size": 13, "logicalType": "decimal", "precision": 30, "scale": 2}
                return self.define("fixed", namespace, **rng.choice([{"size": 3}, {"size": 1}, scaled]))[0]
            case 6:
                whole = (full for full, own in self.named.items() if own["type"] != "record" or "$whole" in own)
                return rng.choice([full for full in whole if "." in full or not namespace] or [{"type": "string"}])
            case 7:
                return {"type": "array", "items": self.any(depth - 1, namespace)}
            case 8:
                return {"type": "map", "values": self.any(depth - 1, namespace)}
            case 9:
                return self.record(depth, namespace)
            case _:
                return self.union(depth, namespace)

    def resolve(self, schema, namespace):
        if isinstance(schema, str):
            return self.named.get(f"{namespace}.{schema}") or self.named.get(schema) or {"type": schema}
        return schema

    def tag(self, schema, namespace):
        schema = self.resolve(schema, namespace)
        return schema.get("$full", schema["type"])

    def datum(self, schema, namespace="", depth=6):
        """A union's value is a pair with the name of its branch."""
        if isinstance(schema, list):
            branch = rng.choice(schema) if depth > 0 or "null" not in schema else "null"
            return self.tag(branch, namespace), self.datum(branch, namespace, depth)
        schema = self.resolve(schema, namespace)
        count = rng.randrange(3) if depth > 0 else 0
        match schema["type"]:
            case "record":
                own = schema["$full"].rpartition(".")[0]
                return {field["name"]: self.datum(field["type"], own, depth - 1) for field in schema["fields"]}
            case "array":
                return [self.datum(schema["items"], namespace, depth - 2) for _ in range(count)]
            case "map":
                keys = rng.sample(["id", "kind", 'é"', ""], count)
                return {key: self.datum(schema["values"], namespace, depth - 2) for key in keys}
        return scalar(schema)

    def compare(self, schema, datum, theirs, ours, namespace=""):
        """`datum` tells which branches were written, and `theirs` is what fastavro read."""
        if isinstance(schema, list):
            tag, datum = datum
            branch = next(branch for branch in schema if self.tag(branch, namespace) == tag)
            may_be_tagged = len([own for own in schema if own != "null"]) > 1
            is_tagged = may_be_tagged and isinstance(ours, dict) and list(ours) == [tag]
            return self.compare(branch, datum, theirs, ours[tag] if is_tagged else ours, namespace)
        schema = self.resolve(schema, namespace)
        match schema["type"]:
            case "record":
                namespace = schema["$full"].rpartition(".")[0]
                parts = {field["name"]: field["type"] for field in schema["fields"]}
            case "array":
                parts = dict.fromkeys(range(len(theirs)), schema["items"])
            case "map":
                parts = dict.fromkeys(theirs, schema["values"])
            case kind:
                return is_same_scalar(kind, theirs, ours)
        keys = list(ours) if isinstance(ours, dict) else list(range(len(ours))) if isinstance(ours, list) else None
        if type(ours) is not type(theirs) or keys != list(parts):
            return False
        return all(self.compare(part, datum[key], theirs[key], ours[key], namespace) for key, part in parts.items())


def scalar(schema):
    is_common = rng.random() < 0.5
    logical = schema.get("logicalType", "")
    moment = datetime(1, 1, 2) + timedelta(microseconds=rng.randrange(9998 * 365 * 86_400_000_000))
    if logical.endswith("millis"):
        moment = moment.replace(microsecond=moment.microsecond // 1000 * 1000)
    match logical.removesuffix("-millis").removesuffix("-micros") if logical != "unheard-of" else "":
        case "date":
            return moment.date()
        case "time":
            return moment.time()
        case "timestamp":
            return moment.replace(tzinfo=UTC)
        case "local-timestamp":
            return moment
        case "uuid":
            return uuid.UUID(int=rng.getrandbits(128))
        case "decimal":
            return Decimal(f"{rng.randint(-(10**29), 10**29) >> rng.randrange(100)}e-{schema['scale']}")
    match schema["type"]:
        case "null":
            return None
        case "boolean":
            return is_common
        case "int" | "long" as kind:
            bits = 32 if kind == "int" else 64
            return 1 if is_common else rng.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1)) >> rng.randrange(bits)
        case "float" | "double" as kind:
            form = "<f" if kind == "float" else "<d"
            common = rng.choice([1.0, -0.0, math.inf, -math.inf, math.nan])
            return common if is_common else struct.unpack(form, rng.randbytes(struct.calcsize(form)))[0]
        case "string":
            return "PAID" if is_common else "".join(rng.choices('aé"\\\n\0{😀', k=rng.randrange(6)))
        case "enum":
            return rng.choice(schema["symbols"])
    size = schema.get("size", 3 if is_common else rng.randrange(6))
    return base64.b64decode("PAID")[:size] if is_common else rng.randbytes(size)


def is_same_scalar(kind, theirs, ours):
    match theirs:
        case float() if not math.isfinite(theirs):
            return ours == json.dumps(theirs)
        case float():
            form = "<f" if kind == "float" else "<d"
            return isinstance(ours, Decimal) and struct.pack(form, float(ours)) == struct.pack(form, theirs)
        case Decimal():
            return type(ours) in (Decimal, int) and Decimal(ours).as_tuple() == theirs.as_tuple()
        case datetime() | date() | time():
            return isinstance(ours, str) and type(theirs).fromisoformat(ours) == theirs
        case uuid.UUID():
            return ours == str(theirs)
        case bytes():
            return ours == base64.b64encode(theirs).decode()
    return type(ours) is type(theirs) and ours == theirs


def without_notes(schema):
    if isinstance(schema, dict):
        return {key: without_notes(value) for key, value in schema.items() if not key.startswith("$")}
    return [without_notes(own) for own in schema] if isinstance(schema, list) else schema


def branches(datum):
    """The branches taken, but for those of numbers and times, which mean the same in any."""
    match datum:
        case (tag, inner) if isinstance(datum, tuple):
            return [
                None if tag in ("int", "long", "float", "double") or isinstance(inner, Decimal) else tag,
                branches(inner),
            ]
        case dict():
            return {key: branches(inner) for key, inner in datum.items()}
        case list():
            return [branches(inner) for inner in datum]
    return None


def in_json(parsed, datum, theirs):
    """As Java writes it, with NaN and the infinities in quotes.

    fastavro's JSON writer fails on, or garbles, some recursive and empty records. What it cannot read back is left out.
    """
    text = io.StringIO()
    try:
        fastavro.json_writer(text, parsed, [datum])
        if repr(list(fastavro.json_reader(io.StringIO(text.getvalue()), parsed))) != repr([theirs]):
            return None
    except Exception:
        return None
    return json.dumps(json.loads(text.getvalue(), parse_constant=str), ensure_ascii=rng.random() < 0.5).encode()


def cases():
    for _ in range(SCHEMAS):
        schema = Schema()
        parsed = fastavro.parse_schema(without_notes(schema.json))
        prefix = b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(parsed), "CRC-64-AVRO"))
        values = []
        for _ in range(VALUES):
            datum, binary = schema.datum(schema.json), io.BytesIO()
            fastavro.schemaless_writer(binary, parsed, datum)
            binary = binary.getvalue()
            theirs = fastavro.schemaless_reader(io.BytesIO(binary), parsed)
            encodings = {"binary": binary, "single-object": prefix + binary, "json": in_json(parsed, datum, theirs)}
            values += [(datum, theirs, encoding, value) for encoding, value in encodings.items() if value is not None]
        yield schema, values


if command == "write":
    for schema, values in cases():
        written = [{"encoding": encoding, "hex": value.hex()} for _, _, encoding, value in values]
        print(json.dumps({"schema": without_notes(schema.json), "values": written}))
else:
    texts = iter(json.load(sys.stdin))
    for schema, values in cases():
        seen = {}
        for datum, theirs, encoding, _ in values:
            text = next(texts)
            case = f"{encoding}: {json.dumps(without_notes(schema.json))}\n{datum}\n{text}"
            assert schema.compare(schema.json, datum, theirs, json.loads(text, parse_float=Decimal)), case
            assert seen.setdefault(text, branches(datum)) == branches(datum), f"two branches read alike in {case}"
    assert next(texts, None) is None
