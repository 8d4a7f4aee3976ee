#!/usr/bin/env python3
"""Writes api.rs, a program that uses each public item of the libraries, from rustdoc's JSON.

Run it on a release, after:

    RUSTC_BOOTSTRAP=1 RUSTDOCFLAGS='-Zunstable-options --output-format json' \\
        cargo doc --lib --no-deps --features locktide-gcutil/mock

It reads the format of Rust 1.95, from target/doc or from the folder that is its argument.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# A node of rustdoc's JSON, whose shape depends on its kind.
Json = Any

CRATES = "gcutil gcworker advancer lockresolver locktide_client locktide_proto mockstore".split()
HEADER = """\
//! Each public item of release 9d0059b, used as a program may use it. Written by `write_api.py`.
#![allow(warnings, clippy::all)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
"""
# What follows from other impls, cannot be named, or is not promised.
IGNORED = {"StructuralPartialEq", "Freeze", "UnsafeUnpin", "Unpin", "UnwindSafe", "RefUnwindSafe", "Drop"}
# Other crates' types, by the name that a user writes.
OUTSIDE = {
    "Arc": "std::sync::Arc", "BTreeMap": "std::collections::BTreeMap", "Bytes": "bytes::Bytes",
    "BoxStream": "futures::stream::BoxStream", "Duration": "std::time::Duration",
    "NonZeroU32": "std::num::NonZeroU32", "PathBuf": "std::path::PathBuf", "Pin": "std::pin::Pin",
    "Receiver": "std::sync::mpsc::Receiver", "SocketAddr": "std::net::SocketAddr",
    "SystemTime": "std::time::SystemTime", "Service": "tower::Service", "Body": "tonic::body::Body",
    "Request": "http::Request", "Response": "http::Response",
}

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "target/doc")
docs = {crate: json.loads((folder / f"{crate}.json").read_text()) for crate in CRATES}
# The public path of each item, by the path where it is defined.
public: dict[str, str] = {}
# The crate and the item that are being written.
doc: Json
own: str


def item(id: int) -> Json:
    return doc["index"].get(str(id))


def kind(thing: Json) -> tuple[str, Json]:
    return next(iter(thing.items())) if isinstance(thing, dict) else (thing, None)


def origin(id: int) -> str:
    return "::".join(doc["paths"][str(id)]["path"])


def exports(module: Json, prefix: str) -> Iterator[tuple[str, Json]]:
    """Yields each public path, with its item unless that is another crate's."""
    for child in map(item, module["inner"]["module"]["items"]):
        what, inner = kind(child["inner"])
        path = f"{prefix}::{inner['name'] if what == 'use' else child['name']}"
        child = item(inner["id"]) if what == "use" else child
        if not child or "module" not in child["inner"]:
            yield path, child
        elif prefix != "locktide_proto":  # Generated protobuf types may change.
            yield from exports(child, path)


def named(path: Json) -> str:
    full = origin(path["id"])
    last = full.split("::")[-1]
    if full in public:
        name = public[full]
    elif full.split("::")[0] in ("core", "alloc", "std") and last in ("Error", "Result"):
        name = full.replace("core::", "std::").replace("io::error::", "io::")
    else:
        name = OUTSIDE.get(last, last)
    what, args = kind(path["args"] or "none")
    if what == "parenthesized":
        return f"{name}({', '.join(map(ty, args['inputs']))}){returns(args['output'])}"
    parts = [a.get("lifetime") or ty(a["type"]) for a in args["args"]] if args else []
    parts += [f"{c['name']} = {ty(c['binding']['equality']['type'])}" for c in args["constraints"]] if args else []
    return f"{name}<{', '.join(parts)}>" if parts else name


def bounds(all: list[Json]) -> str:
    return " + ".join(b.get("outlives") or named(b["trait_bound"]["trait"]) for b in all if "use" not in b)


def ty(type: Json) -> str:
    what, it = kind(type)
    match what:
        case "resolved_path": return named(it)
        case "generic": return own if it == "Self" else it
        case "primitive": return str(it)
        case "tuple": return f"({', '.join(map(ty, it))})"
        case "slice": return f"[{ty(it)}]"
        case "array": return f"[{ty(it['type'])}; {it['len']}]"
        case "impl_trait": return f"impl {bounds(it)}"
        case "qualified_path": return f"{ty(it['self_type'])}::{it['name']}"
        case "dyn_trait":
            return "dyn " + " + ".join([named(t["trait"]) for t in it["traits"]] + [it["lifetime"]] * bool(it["lifetime"]))
        case "borrowed_ref":
            lifetime = "'static " if it["lifetime"] == "'static" else ""
            return f"&{lifetime}{'mut ' * it['is_mutable']}{ty(it['type'])}"
    raise ValueError(type)


def returns(type: Json) -> str:
    return f" -> {ty(type)}" if type else ""


def call(path: str, function: Json) -> str:
    """A function of the released signature, which passes its arguments on."""
    signature, generics = function["sig"], function["generics"]
    declared = [p for p in generics["params"] if not p["kind"].get("type", {"is_synthetic": True})["is_synthetic"]]
    params = ", ".join(f"{p['name']}: {bounds(p['kind']['type']['bounds'])}".rstrip(": ") for p in declared)
    predicates = [w["bound_predicate"] for w in generics["where_predicates"]]
    wheres = ", ".join(f"{ty(w['type'])}: {bounds(w['bounds'])}" for w in predicates)
    names = [chr(ord("a") + n) for n in range(len(signature["inputs"]))]
    inputs = [f"{name}: {ty(type)}" for name, (_, type) in zip(names, signature["inputs"])]
    body, output = f"{path}({', '.join(names)})", returns(signature["output"])
    if "&" in output and inputs[:1] and inputs[0].startswith("a: &"):
        params = f"'a, {params}".rstrip(", ")
        inputs[0], output = inputs[0].replace("&", "&'a ", 1), output.replace("&'static ", "\0").replace("&", "&'a ").replace("\0", "&'static ")
    if function["header"]["is_async"]:
        # A caller with plain arguments may spawn it.
        body = f"{body}.await" if params or "impl " in "".join(inputs) else f"send({body}).await"
    qualifier = "async " * function["header"]["is_async"] + "const " * function["header"]["is_const"]
    params, wheres = params and f"<{params}>", wheres and f" where {wheres}"
    return f"{qualifier}fn f{params}({', '.join(inputs)}){output}{wheres} {{ {body} }}"


def method(name: str, signature: Json) -> str:
    """A trait's method as its implementor writes it."""
    inputs = [ty(t).replace(own, "self") if n == "self" else f"_: {ty(t)}" for n, t in signature["inputs"]]
    output = returns(signature["output"])
    is_async = output.startswith(" -> std::pin::Pin<Box<dyn Future<Output = ")
    if is_async:
        output = " -> " + output.split("Output = ", 1)[1].rsplit("> + Send", 1)[0]
    return f"    {'async ' * is_async}fn {name}({', '.join(inputs)}){output} {{ loop {{}} }}"


def fields(shape: Json) -> list[tuple[str, str]]:
    """Returns the public fields of a struct or variant, with their types."""
    what, it = kind(shape)
    ids = it if what == "tuple" else it["fields"] if it else []
    return [(field["name"], ty(field["inner"]["struct_field"])) for field in map(item, ids) if field]


def is_open(thing: Json) -> bool:
    return "non_exhaustive" in thing["attrs"]


def shape(path: str, thing: Json, form: Json) -> Iterator[str]:
    """Reads the fields of a struct or variant, and builds it if a user can."""
    found, (what, it) = fields(form), kind(form)
    is_hidden = None in it if what == "tuple" else bool(it) and it["has_stripped_fields"]
    if is_open(thing) or is_hidden:
        for name, type in found:
            yield f"fn f(it: &{own}) {{ if let {path} {{ {name}: it, .. }} = it {{ let _: &{type} = it; }} }}"
        if not found and path != own:
            yield f"fn f(it: {own}) -> bool {{ matches!(it, {path} {{ .. }}) }}"
    else:
        inputs = ", ".join(f"_{name}: {type}" for name, type in found)
        yield f"fn f({inputs}) -> {own} {{ {path} {{ {', '.join(f'{name}: _{name}' for name, _ in found)} }} }}"


def impls(ids: list[int]) -> Iterator[str]:
    traits = []
    for block in (item(id)["inner"]["impl"] for id in ids):
        if block["blanket_impl"] or block["is_negative"]:
            continue
        if not block["trait"]:
            for member in map(item, block["items"]):
                what, it = kind(member["inner"])
                path = f"{own}::{member['name']}"
                if what == "assoc_const":
                    yield f"const C: {ty(it['type'])} = {path};"
                elif "::Mock" in own:  # The expectations' types are private.
                    yield f"fn f() {{ let _ = {path}; }}"
                else:
                    yield call(path, it)
        elif block["trait"]["path"].split("::")[-1] not in IGNORED and ty(block["for"]) == own:
            traits.append(named(block["trait"]).replace("<&", "<&'static "))
    yield f"fn is<T: {' + '.join(sorted(traits))}>() {{}} fn f() {{ is::<{own}>() }}"


def uses(path: str, thing: Json) -> Iterator[str]:
    what, it = kind(thing["inner"] if thing else "")
    match what:
        case "struct":
            yield from shape(path, thing, it["kind"])
            yield from impls(it["impls"])
        case "enum":
            variants = [item(id) for id in it["variants"]]
            for variant in variants:
                yield from shape(f"{path}::{variant['name']}", variant, variant["inner"]["variant"]["kind"])
            if not is_open(thing):
                arms = " | ".join(f"{path}::{variant['name']} {{ .. }}" for variant in variants)
                yield f"fn f(it: {path}) {{ match it {{ {arms} => {{}} }} }}"
            yield from impls(it["impls"])
        case "trait":
            methods = [method(m["name"], m["inner"]["function"]["sig"]) for m in map(item, it["items"])]
            yield f"struct Own; fn f(_: &dyn {path}) {{}} #[gcutil::async_trait] impl {path} for Own {{\n" + "\n".join(methods) + "\n}"
        case "function": yield call(path, it)
        case "constant": yield f"const C: {ty(it['type'])} = {path};"
        case _: yield f"use {path};"


found: dict[str, list[tuple[str, Json]]] = {}
for crate, doc in docs.items():
    found[crate] = sorted(exports(item(doc["root"]), crate), key=lambda export: export[0])
    public |= {origin(thing["id"]): path for path, thing in found[crate] if thing}

lines = [HEADER, "fn send<T: Send>(future: T) -> T { future }"]
for crate, doc in docs.items():
    for own, thing in found[crate]:
        lines += [f"\n// {own}"] + [f"const _: () = {{ {use} }};" for use in uses(own, thing)]
Path(__file__).with_name("api.rs").write_text("\n".join(lines) + "\n")
