"""Operators that work element by element."""

import numpy as np
from graphs import FLOATS, INTEGERS, KINDS, QUANTIZED, dtype_of, type_code
from recipes import all_but, recipe

# Most arithmetic in LiteRT takes narrow integers to be quantized, even if they have no scale.
SCALED = all_but("int8", "uint8", "int16")
REAL = (*FLOATS, *QUANTIZED)


def broadcast_shapes(g, count=2, most_rank=6):
    """Any operand may lack outer axes, and have 1 for any other."""
    full = g.shape(0, most_rank)
    if g.between(0, 3) == 0:
        return [full] * count
    shapes = [[g.pick(size, size, 1) for size in full] for _ in range(count)]
    return [shape[g.pick(0, g.between(0, len(full))) :] for shape in shapes]


@recipe("ABS CEIL FLOOR ROUND SIGN LOGICAL_NOT")
@recipe("NEG", all_but(*QUANTIZED))
def exact_unary(g, op, kind):
    halves = kind in FLOATS and g.coin()
    shape = g.shape(0, 8)
    x = g.input(kind, shape, (lambda: g.rng.integers(-9, 9, shape) / 2) if halves else None)
    g.op(op, [x], g.like(x))


@recipe("NEG", ["qint8", "qint16"])
def quantized_negation(g, op, kind):
    """LiteRT negates what is stored, which is right only if the zero point is negated too."""
    x = g.input(kind, g.shape(), (-2, 2))
    g.op(op, [x], g.fixed(kind, x.scales[0], -x.zero_points[0]))


@recipe("COS ELU EXP HARD_SWISH RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SIN SQUARE", REAL)
def unary(g, op, kind):
    x = g.input(kind, g.shape(0, 8))
    g.op(op, [x], g.like(x) if op == "ELU" else g.tensor(kind, reach=60 if op == "EXP" else 4))


@recipe("LOG RSQRT SQRT", REAL)
def positive_unary(g, op, kind):
    g.op(op, [g.input(kind, g.shape(), (0.1, 4))], g.tensor(kind))


@recipe("LEAKY_RELU GELU", REAL)
def unary_with_option(g, op, kind):
    option = {"approximate": g.coin()} if op == "GELU" else {"alpha": g.pick(0.01, 0.3, 1.5)}
    g.op(op, [g.input(kind, g.shape())], g.tensor(kind), **option)


@recipe("LOGISTIC TANH", REAL)
def squashing(g, op, kind):
    scale, zero_point = {
        "LOGISTIC": {"qint8": (2**-8, -128), "quint8": (2**-8, 0)},
        "TANH": {"qint8": (2**-7, 0), "quint8": (2**-7, 128)},
    }[op].get(kind, (2**-15, 0))
    x = g.fixed(kind, 2**-12, 0, g.shape()) if kind == "qint16" and g.coin() else None
    x = g.feed(x or g.tensor(kind, g.shape(), reach=g.pick(2, 8, 14)))
    g.op(op, [x], g.fixed(kind, scale, zero_point))


@recipe("FAKE_QUANT", ["float32"])
def fake_quant(g, op, kind):
    limits = {"min": g.pick(-3.0, -0.7, 0.0), "max": g.pick(0.9, 3.0), "num_bits": g.pick(4, 8)}
    g.op(op, [g.input(kind, g.shape())], g.tensor(kind), **limits)


@recipe("BUCKETIZE", (*FLOATS, *INTEGERS))
def bucketize(g, op, kind):
    edges = sorted(float(g.between(-4, 4)) for _ in range(g.between(1, 5)))
    g.op(op, [g.input(kind, g.shape())], g.tensor("int32"), boundaries=edges)


@recipe("CAST", all_but(*QUANTIZED))
def cast(g, op, kind):
    x = g.input(kind, g.shape(), (0, 100))
    # The table of operators asks about the last one.
    for target in sorted(all_but(*QUANTIZED), key=lambda target: target == "float32"):
        g.op(op, [x], g.tensor(target))


@recipe("REAL IMAG COMPLEX_ABS", ["complex64", "complex128"])
def complex_part(g, op, kind):
    g.op(op, [g.input(kind, g.shape())], g.tensor("float32" if kind == "complex64" else "float64"))


@recipe("QUANTIZE", ("float32", *QUANTIZED))
def quantize(g, op, kind):
    shape, target = g.shape(), g.pick(*QUANTIZED)
    output = g.tensor(target, shape)
    if kind == "float32" and g.coin():
        output.axis = g.between(0, len(shape) - 1)
        output.scales = [output.scales[0] * (1 + i / 7) for i in range(shape[output.axis])]
        output.zero_points *= shape[output.axis]
    g.op(op, [g.input(kind, shape)], output)


@recipe("DEQUANTIZE", ("float16", "qint4", *QUANTIZED))
def dequantize(g, op, kind):
    shape = g.shape()
    if kind == "qint4" or (kind == "qint8" and g.coin()):
        source = g.weights(kind, shape, 1, g.between(0, len(shape) - 1))
    else:
        source = g.input(kind, shape)
    g.op(op, [source], g.tensor("float32"))


def nonzero(g, tensor):
    """Draws values that are not near 0."""
    least = 1 if tensor.kind in INTEGERS else 0.5
    is_signed = not tensor.kind.startswith("u")
    return g.operand(tensor, g.pick((least, 4), (-4, -least) if is_signed else (least, 4)))


@recipe("ADD MUL", (*SCALED, "int16"))
@recipe("SUB DIV", SCALED)
def arithmetic(g, op, kind):
    left, right = broadcast_shapes(g, most_rank=g.pick(4, 5, 6))
    a = g.input(kind, left, (0, 9) if kind.startswith("u") else None)
    if op == "DIV" and kind in QUANTIZED:
        # LiteRT's fixed-point division overflows a shift on dividends near 0.
        a.values = g.pick((0.5, 4), (-4, -0.5))
    b = nonzero(g, g.tensor(kind, right)) if op == "DIV" else g.operand(g.tensor(kind, right))
    activation = g.between(0, 3) if kind in (*REAL, "int32", "int64") else 0
    scaling = {"pot_scale_int16": False} if op in ("ADD", "SUB") else {}
    operands = [a, b] if op == "DIV" else g.pick([a, b], [b, a])
    g.op(op, operands, g.tensor(kind, reach=8), fused_activation_function=activation, **scaling)


@recipe("SQUARED_DIFFERENCE PRELU", (*REAL, "int32"))
def scaled_binary(g, op, kind):
    left, right = broadcast_shapes(g, most_rank=4)
    if op == "PRELU":
        left = np.broadcast_shapes(left, right)
    other = g.operand(g.tensor("qint8" if (op, kind) == ("PRELU", "qint16") else kind, right))
    g.op(op, [g.input(kind, left), other], g.tensor(kind, reach=30))


@recipe("MAXIMUM MINIMUM BITWISE_XOR LOGICAL_AND LOGICAL_OR")
def binary(g, op, kind):
    left, right = broadcast_shapes(g, most_rank=4)
    a = g.input(kind, left)
    g.op(op, [a, g.operand(g.like(a, right))], g.like(a))


@recipe("FLOOR_DIV FLOOR_MOD", (*FLOATS, *INTEGERS))
def division(g, op, kind):
    left, right = broadcast_shapes(g, most_rank=4)
    g.op(op, [g.input(kind, left), nonzero(g, g.tensor(kind, right))], g.tensor(kind))


@recipe("POW RIGHT_SHIFT", (*FLOATS, *INTEGERS))
def power(g, op, kind):
    left, right = broadcast_shapes(g, most_rank=4)
    base = g.input(kind, left, (0.1, 4) if kind in FLOATS else (-9, 9))
    exponents = (0, 4) if op == "POW" else (-2, 40)
    g.op(op, [base, g.operand(g.tensor(kind, right), exponents)], g.tensor(kind))


@recipe("ATAN2 ADD_N", (*FLOATS, *INTEGERS))
def same_shapes(g, op, kind):
    shape, count = g.shape(), 2 if op == "ATAN2" else g.between(2, 5)
    g.op(op, [g.input(kind, shape) for _ in range(count)], g.tensor(kind))


@recipe(
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    all_but("int8", "uint8", "int16", "qint16"),
)
def comparison(g, op, kind):
    left, right = broadcast_shapes(g, most_rank=4)
    a = g.input(kind, left, lambda: g.rng.integers(0, 3, left))
    b = g.operand(g.like(a, right), lambda: g.rng.integers(0, 3, right))
    g.op(op, [a, b], g.tensor("bool"))


@recipe("SELECT SELECT_V2", KINDS)
def select(g, op, kind):
    shape = g.shape()
    shapes = [g.pick(shape, shape[:1], []), shape, shape]
    condition, left, right = shapes if op == "SELECT" else broadcast_shapes(g, 3, 5)
    a = g.input(kind, left)
    # Where all have one element, LiteRT keeps the output's declared shape.
    output = g.like(a, shape if op == "SELECT" else np.broadcast_shapes(condition, left, right))
    g.op(op, [g.input("bool", condition), a, g.operand(g.like(a, right))], output)


@recipe("BITCAST", (*INTEGERS, "float32"))
def bitcast(g, op, kind):
    target = g.pick(*INTEGERS)
    ratio = dtype_of(target).itemsize // dtype_of(kind).itemsize
    g.op(op, [g.input(kind, g.shape() + [ratio] * (ratio > 1))], g.tensor(target))


@recipe("SHAPE RANK")
def shape_of(g, op, kind):
    target = g.pick("int32", "int64") if op == "SHAPE" else "int32"
    options = {"out_type": type_code(target)} if op == "SHAPE" else {}
    g.op(op, [g.input(kind, g.shape(1, 8))], g.tensor(target), **options)


@recipe("ZEROS_LIKE", all_but(*QUANTIZED))
def zeros_like(g, op, kind):
    g.op(op, [g.input(kind, g.shape())], g.tensor(kind))
