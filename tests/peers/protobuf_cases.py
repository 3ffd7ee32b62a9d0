"""Generates Protobuf schemas and payloads, and says what Google's compiler and runtime read in them.

Arguments: a seed, and how many schemas. It prints one JSON object: a registry's `versions`, and `cases` of a framed
payload in `hex` with its `data`. Each schema imports another, and is registered both as text and as a descriptor.
"""

import base64
import itertools
import json
import math
import random
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from confluent_kafka.schema_registry.common.protobuf import _create_index_array
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.internal.type_checkers import ToShortestFloat
from grpc_tools import protoc

rng = random.Random(int(sys.argv[1]))
serial = itertools.count(1)
INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint", "sint", "fixed", "sfixed") for bits in (32, 64)]
KEYS = [*INTEGERS, "bool", "string"]
SCALARS = [*KEYS, "double", "float", "bytes", "string"]
# The registry never gets this file.
OPTIONS = """syntax = "proto2"; package rules; import "google/protobuf/descriptor.proto";
message Rule { repeated string tags = 1; optional Rule next = 2; optional double least = 3; }
extend google.protobuf.FieldOptions { optional Rule rule = 5000; }"""
RULES = ['(rules.rule) = {tags: ["map_entry", "}];"] next <least: -1e-3>}', "(rules.rule).next.least = .5"]


def chance(share):
    return rng.random() < share


class Schema:
    """The text of one file. Nested types take their names from a short list, so that some hide others."""

    def __init__(self, package, imports, types):
        self.syntax = rng.choice(["proto2", "proto3", "2023", "2024"])
        self.is_edition = self.syntax.startswith("20")
        head = [f'{"edition" if self.is_edition else "syntax"} = "{self.syntax}";', f"package {package};"]
        head += [f'import "{name}";' for name in imports]
        head.append(f'import {"option" if self.syntax == "2024" else ""} "rules.proto";')
        features = ["field_presence = IMPLICIT", "message_encoding = DELIMITED", "utf8_validation = NONE"]
        features += ["repeated_field_encoding = EXPANDED", "enum_type = CLOSED"]
        head += [f"option features.{feature};" for feature in features if self.is_edition and chance(0.4)]
        names = ["Root", *rng.sample(["Item", "Part", "Note"], rng.randint(0, 2))]
        self.text = "\n".join(head + self.types(names, types, f".{package}", 0)[0])

    def types(self, names, outer, scope, depth):
        """Declarations, and the types that can be named among them, each with whether it is an enum."""
        enums = ["State"] if chance(0.7) else []
        own = {name: name in enums for name in names + enums}
        seen = outer | own | {f"{scope}.{name}": is_enum for name, is_enum in own.items()}
        lines = [self.enum(name) for name in enums] + [self.message(name, seen, scope, depth) for name in names]
        return [rng.choice(["", "export "]) * (self.syntax == "2024") + line for line in lines], seen

    def enum(self, name):
        numbers = [0, *rng.choices([0, 1, 2, -1, 2**31 - 1], k=rng.randint(1, 4))]
        lines = ["option allow_alias = true;"] * (len(set(numbers)) < len(numbers))
        if self.is_edition and chance(0.5):
            lines.append(f"option features.enum_type = {rng.choice(['OPEN', 'CLOSED'])};")
        lines += [f"{rng.choice('AMZ')}{next(serial)} = {number};" for number in numbers]
        return f"enum {name} {{ {' '.join(lines)} }}"

    def message(self, name, outer, scope, depth):
        nested = rng.sample(["Item", "Part", "Note"], rng.randint(0, 2 - depth))
        lines, seen = self.types(nested, outer, f"{scope}.{name}", depth + 1)
        numbers = iter(rng.sample([*range(1, 20), 2047, 2048, 2**29 - 1], 12))
        lines += [self.field(next(numbers), seen, False) for _ in range(rng.randint(1, 6))]
        for _ in range(rng.randint(0, 2)):
            members = " ".join(self.field(next(numbers), seen, True) for _ in range(rng.randint(1, 3)))
            lines.append(f"oneof choice{next(serial)} {{ {members} }}")
        lines.append("reserved 30 to 40; reserved " + ("old;" if self.is_edition else '"old";'))
        rng.shuffle(lines)
        return f"message {name} {{\n" + "\n".join(lines) + "\n}"

    def field(self, number, seen, in_oneof):
        kind = rng.choice(SCALARS if chance(0.5) else list(seen))
        is_enum, is_message = seen.get(kind) is True, seen.get(kind) is False
        name, options = f"some_field{next(serial)}", [rng.choice(RULES)] * chance(0.2)
        shape = "member" if in_oneof else rng.choice(["one", "one", "list", "map"])
        label = "repeated" if shape == "list" else ""
        if shape == "one" and self.syntax == "proto2":
            label = "required" if not is_message and chance(0.2) else "optional"
            options += ["default = 7"] * (kind in INTEGERS and chance(0.5))
        elif shape == "one" and self.syntax == "proto3":
            label = rng.choice(["", "optional"])
        elif shape == "one" and not is_message and (is_enum or chance(0.5)):
            presence = rng.choice(["EXPLICIT", "LEGACY_REQUIRED"] + ["IMPLICIT"] * (not is_enum))
            options.append(f"features.field_presence = {presence}")
        if self.is_edition and is_message and shape != "map" and chance(0.5):
            options.append(f"features = {{message_encoding: {rng.choice(['DELIMITED', 'LENGTH_PREFIXED'])}}}")
        if shape == "list" and kind in INTEGERS and chance(0.5):
            options.append("features.repeated_field_encoding = PACKED" if self.is_edition else "packed = true")
        if self.syntax == "proto2" and shape != "map" and chance(0.1):
            label = label.replace("required", "optional")
            return f"{label} group Group{next(serial)} = {number} {{ optional {kind} inner = 1; }}"
        if shape == "map":
            # A map's entry inherits the file's implicit presence, which a closed enum cannot have.
            kind = f"map<{rng.choice(KEYS)}, {'bytes' if is_enum and self.is_edition else kind}>"
        brackets = f"[{', '.join(options)}]" if options else ""
        return f"{label} {kind} {name} = {number} {brackets};"


def scalar(field):
    match field.cpp_type:
        case Field.CPPTYPE_ENUM:
            return rng.choice(
                [value.number for value in field.enum_type.values] + [9] * (not field.enum_type.is_closed)
            )
        case Field.CPPTYPE_BOOL:
            return chance(0.5)
        case Field.CPPTYPE_FLOAT | Field.CPPTYPE_DOUBLE:
            return rng.choice([0.0, math.inf, -math.inf, math.nan, 1e30, round(rng.uniform(-999, 999), 2)])
        case Field.CPPTYPE_STRING:
            text = "".join(rng.choices('ab"\\\né😀', k=rng.randint(0, 4)))
            return text if field.type == Field.TYPE_STRING else rng.randbytes(len(text))
    bits = 32 if field.cpp_type in (Field.CPPTYPE_INT32, Field.CPPTYPE_UINT32) else 64
    least = 0 if field.cpp_type in (Field.CPPTYPE_UINT32, Field.CPPTYPE_UINT64) else -(2 ** (bits - 1))
    return rng.choice([0, 1, least, least + 2**bits - 1, least + rng.getrandbits(bits)])


def map_value(field):
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def fill(message, depth):
    for field in message.DESCRIPTOR.fields:
        if not field.is_required and (depth == 0 or chance(0.4)):
            continue
        held = getattr(message, field.name)
        for _ in range(rng.randint(1, 2) if field.is_repeated else 1):
            if value := map_value(field):
                key = scalar(field.message_type.fields_by_name["key"])
                if value.message_type:
                    fill(held[key], depth - 1)
                else:
                    held[key] = scalar(value)
            elif field.message_type:
                inner = held.add() if field.is_repeated else held
                inner.SetInParent()
                fill(inner, depth - 1)
            elif field.is_repeated:
                held.append(scalar(field))
            else:
                setattr(message, field.name, scalar(field))
    return message


def plain(field, value):
    """One value, spelled as docs/schemas.md says."""
    if field.message_type:
        return data(value)
    if field.enum_type:
        return next((own.name for own in field.enum_type.values if own.number == value), value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return ToShortestFloat(value) if field.type == Field.TYPE_FLOAT else value


def data(message):
    members = {}
    for field in message.DESCRIPTOR.fields:
        held = getattr(message, field.name)
        if value := map_value(field):
            members[field.name] = {key: plain(value, held[key]) for key in held}
        elif field.is_repeated:
            members[field.name] = [plain(field, item) for item in held]
        elif not field.has_presence or message.HasField(field.name):
            members[field.name] = plain(field, held)
    return members


def written(messages, indexes):
    """Each message with its indexes as Confluent's Java serializer counts them in text, where maps have no types."""
    for index, message in enumerate(own for own in messages if not own.GetOptions().map_entry):
        yield message, [*indexes, index]
        yield from written(message.nested_types, [*indexes, index])


def compiled(texts):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text)
        paths = [f"-I{folder}", f"-I{files('grpc_tools') / '_proto'}"]
        if protoc.main(["protoc", *paths, f"-o{folder}/all", "--include_imports", *texts]):
            sys.exit("protoc refuses a generated schema")
        return {
            file.name: file
            for file in descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "all").read_bytes()).file
        }


def register(schema, references):
    number = len(versions) + 1
    names = {"subject": f"s{number}", "version": 1}
    versions.append({**names, "id": number, "schemaType": "PROTOBUF", "schema": schema, "references": references})
    return names


texts, versions, cases, pool = {"rules.proto": OPTIONS}, [], [], descriptor_pool.DescriptorPool()
pairs = [(f"p{number}", f"shared{number}.proto", f"main{number}.proto") for number in range(int(sys.argv[2]))]
for package, shared, main in pairs:
    texts[shared] = Schema(f"{package}.shared", [], {}).text
    texts[main] = Schema(f"{package}.shop", [shared], {"shared.Root": False}).text
descriptors = compiled(texts)
for descriptor in descriptors.values():
    pool.Add(descriptor)
for (_, shared, main), as_text in itertools.product(pairs, [True, False]):
    forms = [
        texts[own] if as_text else base64.b64encode(descriptors[own].SerializeToString()).decode()
        for own in (shared, main)
    ]
    register(forms[1], [{"name": shared, **register(forms[0], [])}])
    outermost = pool.FindFileByName(main).message_types_by_name
    for message, indexes in written([outermost[own.name] for own in descriptors[main].message_type], []):
        indexes = indexes if as_text else _create_index_array(message)
        zigzags = [0] if indexes == [0] else [2 * number for number in [len(indexes), *indexes]]
        kind = message_factory.GetMessageClass(message)
        # Two messages end to end are merged.
        for parts in (1, 2):
            body = b"".join(fill(kind(), 2).SerializeToString(deterministic=True) for _ in range(parts))
            value = b"\0" + len(versions).to_bytes(4) + bytes(zigzags) + body
            cases.append({"hex": value.hex(), "data": data(kind.FromString(body))})
print(json.dumps({"versions": versions, "cases": cases}))
