"""Random numbers and hash tables."""

import itertools
import struct

import numpy as np
from graphs import Graph, type_code
from recipes import recipe


def seeds(g):
    return {"seed": g.pick(0, 7, -3, 2**40 + 1), "seed2": g.pick(1, 2**35 + 5)}


@recipe("RANDOM_STANDARD_NORMAL RANDOM_UNIFORM", ["float32"])
def random_numbers(g, op, kind):
    # LiteRT makes normal numbers in pairs, and writes the last pair whole.
    shape = [*g.shape(0, 2), 2 * g.between(1, 5)]
    operand = g.constant(shape) if g.coin() else g.input("int32", [len(shape)], lambda: shape)
    g.op(op, [operand], g.tensor(kind), **seeds(g))


@recipe("MULTINOMIAL", ["float32"])
def multinomial(g, op, kind):
    logits = g.operand(g.tensor(kind, [g.between(1, 3), g.between(1, 9)]))
    g.op(op, [logits, g.constant(g.between(1, 9))], g.tensor(g.pick("int32", "int64")), **seeds(g))


def strings(g, texts):
    offsets = itertools.accumulate(map(len, texts), initial=4 * (len(texts) + 2))
    data = struct.pack(f"<{len(texts) + 2}i", len(texts), *offsets) + "".join(texts).encode()
    return g.tensor("string", [len(texts)], data=data)


def table(g, number, keys, values):
    types = {"key_dtype": type_code(keys), "value_dtype": type_code(values)}
    return g.op("HASHTABLE", [], g.tensor("resource", [1]), table_id=number, **types)


@recipe("HASHTABLE_FIND HASHTABLE_SIZE", ["int64"])
def hash_tables(g, op, kind):
    """A table of numbers, as converters write it: one from numbers to strings, and one back."""
    count, start = g.between(1, 9), Graph(0)
    # Both may repeat, and then the first counts.
    keys, names = g.rng.integers(-9, 9, count), [f"n{g.between(0, 12)}" for _ in range(count)]
    there, back = table(start, 5, kind, "string"), table(start, -2, "string", kind)
    start.op("HASHTABLE_IMPORT", [there, start.constant(keys, kind), strings(start, names)])
    numbers = start.constant(np.arange(count) + 100, kind)
    start.op("HASHTABLE_IMPORT", [back, strings(start, names[::-1]), numbers])
    g.subgraphs.append(start)
    g.op("CALL_ONCE", [], init_subgraph_index=1)
    there = table(g, 5, kind, "string")
    if op == "HASHTABLE_SIZE":
        g.op(op, [there], g.tensor(kind, [1]))
        return
    wanted = g.input(kind, g.shape(1, 2))
    found = g.op(op, [there, wanted, strings(g, [g.pick("", "n1")])], g.tensor("string"))
    g.op(op, [table(g, -2, "string", kind), found, g.constant([1], kind)], g.tensor(kind))


@recipe("HASHTABLE_LOOKUP", ["float32", "int32"])
def sorted_lookup(g, op, kind):
    keys = np.unique(g.rng.integers(-9, 9, 8))
    values = g.operand(g.tensor(kind, [len(keys), *g.shape(0, 2)]))
    operands = [g.input("int32", g.shape(1, 1)), g.constant(keys), values]
    g.op(op, operands, g.tensor(kind), g.tensor("uint8"))
