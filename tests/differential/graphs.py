"""Builds small seeded .tflite models, and inputs for them."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

# A kind is a NumPy type, or "q" and an integer type for one that is quantized.
FLOATS = ("float32", "float16", "float64")
QUANTIZED = ("qint8", "quint8", "qint16")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
KINDS = (*FLOATS, *QUANTIZED, *INTEGERS, "bool", "complex64")

# The options tables that are not named after their operator.
TABLES = {
    "AVERAGE_POOL_2D": "Pool2D",
    "BATCH_MATMUL": "BatchMatMul",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "L2_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    **dict.fromkeys(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"], "Random"),
    **dict.fromkeys(["MEAN", "SUM"], "Reducer"),
    **{f"REDUCE_{name}": "Reducer" for name in ["ALL", "ANY", "MAX", "MIN", "PROD"]},
}
CIRCLE_CODES = {"INSTANCE_NORM": -2, "GRU": -5, "RMS_NORM": -6, "ROPE": -7}
# The operators that LiteRT does not know at version 1.
VERSIONS = {"BROADCAST_TO": 2}


def dtype_of(kind):
    return np.dtype(kind.removeprefix("q"))


def type_code(kind):
    return getattr(schema.TensorType, kind.removeprefix("q").upper())


@dataclass(eq=False)
class Tensor:
    kind: str
    shape: tuple = ()
    scales: list = field(default_factory=list)
    zero_points: list = field(default_factory=list)
    axis: int = 0
    data: bytes | None = None
    variable: bool = False
    # For an input: the range of its real values, or a function that gives its stored ones.
    values: object = None


class Graph:
    """One model under construction. All its choices come from one seeded generator."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.tensors, self.inputs, self.outputs, self.operators = [], [], [], []
        # How far from LiteRT's answer a float may be, relative to the largest, and a quantized one.
        self.tolerance, self.steps = 2e-5, 1
        self.trusts_reference = True
        # Graphs 1, 2, ... of the model.
        self.subgraphs = []
        # Whether it is one product of a float input and quantized weights.
        self.is_hybrid_product = False

    def between(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def coin(self):
        return self.pick(False, True)

    def shape(self, least_rank=1, most_rank=4):
        rank = self.between(least_rank, most_rank)
        sizes = (1, 2, 3, 5, 8, 17) if rank <= 3 else (1, 2, 3, 5) if rank <= 5 else (1, 2, 3)
        return [self.pick(*sizes) for _ in range(rank)]

    def tensor(self, kind, shape=(), reach=4.0, **more):
        """If it is quantized, its values span about -reach to reach."""
        tensor = Tensor(kind, tuple(shape), **more)
        if kind in QUANTIZED and not tensor.scales:
            limits = np.iinfo(dtype_of(kind))
            middle = (limits.min + limits.max + 1) // 2
            tensor.scales = [self.rng.uniform(0.8, 1.25) * reach / (limits.max - middle)]
            tensor.zero_points = [0 if kind == "qint16" else middle + self.between(-20, 20)]
        self.tensors.append(tensor)
        return tensor

    def like(self, other, shape=()):
        """A tensor with the type and quantization of another."""
        return self.tensor(other.kind, shape, scales=other.scales, zero_points=other.zero_points)

    def fixed(self, kind, scale, zero_point=0, shape=(), **more):
        """A tensor with the quantization that an operator demands, if its kind has any."""
        if not kind.startswith("q"):
            return self.tensor(kind, shape, **more)
        return self.tensor(kind, shape, scales=[scale], zero_points=[zero_point], **more)

    def feed(self, tensor, values=None):
        tensor.values = values
        self.inputs.append(tensor)
        return tensor

    def input(self, kind, shape, values=None):
        return self.feed(self.tensor(kind, shape), values)

    def fill(self, tensor, values=None):
        """Makes a tensor constant, with random values."""
        tensor.values = values
        tensor.data = self.sample(tensor).tobytes()
        return tensor

    def operand(self, tensor, values=None):
        """Makes a tensor an input or a constant, by chance."""
        return self.pick(self.feed, self.fill)(tensor, values)

    def constant(self, values, kind="int32"):
        array = np.asarray(values, dtype_of(kind))
        return self.tensor(kind, array.shape, data=array.tobytes())

    def weights(self, kind, shape, reach, axis=None):
        """Quantized ones are symmetric but for quint8, and per channel if given an axis."""
        if kind not in ("qint4", "qint8", "qint16"):
            return self.fill(self.tensor(kind, shape, reach), (-reach, reach))
        most = 2 ** (int(kind[4:]) - 1) - 1
        count = 1 if axis is None else shape[axis]
        stored = self.rng.integers(-most, most + 1, shape)
        if kind == "qint4":
            nibbles = np.append(stored.ravel(), [0] * (stored.size % 2)).astype(np.int64) & 15
            data = (nibbles[0::2] | nibbles[1::2] << 4).astype(np.uint8)
        else:
            data = stored.astype(dtype_of(kind))
        scales = list(self.rng.uniform(0.5, 1.5, count) * reach / most)
        quantization = {"scales": scales, "zero_points": [0] * count, "axis": axis or 0}
        return self.tensor(kind, shape, data=data.tobytes(), **quantization)

    def bias(self, count, source, weights, wide=False):
        """A bias of about 1, in the scale of the sums that it is added to."""
        if source.kind not in QUANTIZED:
            return self.fill(self.tensor(source.kind, [count]), (-1, 1))
        scales = np.float32(source.scales[0]) * np.float32(weights.scales)
        bias = self.constant(self.rng.uniform(-1, 1, count) / scales, "int64" if wide else "int32")
        bias.scales, bias.zero_points = list(scales), [0] * len(scales)
        return bias

    def op(self, name, inputs, *outputs, intermediates=(), **options):
        """Adds an operator and returns its first output. None is an input that is left out."""
        self.operators.append((name, inputs, outputs, intermediates, options))
        self.outputs = [t for t in self.outputs if t not in inputs] + list(outputs)
        return outputs[0] if outputs else None

    def sample(self, tensor):
        dtype, shape = dtype_of(tensor.kind), tensor.shape
        if callable(tensor.values):
            return np.asarray(tensor.values(), dtype).reshape(shape)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "fc":
            real, imaginary = self.rng.uniform(*(tensor.values or (-4, 4)), (2, *shape))
            return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real, dtype)
        limits = np.iinfo(dtype)
        least, most = tensor.values or ((-np.inf, np.inf) if tensor.scales else (-9, 9))
        if tensor.scales:
            least, most = (v / tensor.scales[0] + tensor.zero_points[0] for v in (least, most))
        least, most = np.ceil(max(least, limits.min)), np.floor(min(most, limits.max))
        return np.asarray(self.rng.integers(int(least), int(most) + 1, shape), dtype)

    def sample_inputs(self):
        return [self.sample(tensor) for tensor in self.inputs]

    def serialize(self):
        model = schema.ModelT()
        model.version, model.buffers, model.operatorCodes = 3, [schema.BufferT()], []
        model.subgraphs = [graph.pack(model) for graph in [self, *self.subgraphs]]
        builder = flatbuffers.Builder(4096)
        is_circle = any(operator[0] in CIRCLE_CODES for operator in self.operators)
        builder.Finish(model.Pack(builder), b"CIR0" if is_circle else b"TFL3")
        return bytes(builder.Output())

    def pack(self, model):
        graph = schema.SubGraphT()
        graph.tensors = [pack_tensor(t, f"t{i}", model) for i, t in enumerate(self.tensors)]
        graph.inputs, graph.outputs = self.indices(self.inputs), self.indices(self.outputs)
        graph.operators = []
        for name, inputs, outputs, intermediates, options in self.operators:
            operator = pack_operator(name, options, model)
            operator.inputs, operator.outputs = self.indices(inputs), self.indices(outputs)
            operator.intermediates = self.indices(intermediates)
            graph.operators.append(operator)
        return graph

    def indices(self, tensors):
        return [-1 if tensor is None else self.tensors.index(tensor) for tensor in tensors]


def pack_tensor(tensor, name, model):
    packed = schema.TensorT()
    packed.name, packed.type, packed.shape = name, type_code(tensor.kind), list(tensor.shape)
    packed.isVariable = tensor.variable
    if tensor.scales:
        packed.quantization = schema.QuantizationParametersT()
        packed.quantization.scale = [float(scale) for scale in tensor.scales]
        packed.quantization.zeroPoint = tensor.zero_points
        packed.quantization.quantizedDimension = tensor.axis
    if tensor.data is not None:
        packed.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(tensor.data, np.uint8)
    return packed


def pack_operator(name, options, model):
    operator, code = schema.OperatorT(), schema.OperatorCodeT()
    operator.opcodeIndex = len(model.operatorCodes)
    model.operatorCodes.append(code)
    code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    code.builtinCode = CIRCLE_CODES.get(name, code.builtinCode)
    code.deprecatedBuiltinCode, code.version = min(code.builtinCode, 127), VERSIONS.get(name, 1)
    if code.builtinCode == schema.BuiltinOperator.CUSTOM:
        code.customCode = name
        raw = options.get("raw") or flexbuffers.Dumps(options)
        operator.customOptions = np.frombuffer(raw, np.uint8)
    elif options:
        pack_options(operator, TABLES.get(name, name).replace("_", "").lower() + "options", options)
    return operator


def pack_options(operator, wanted, options):
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        for name, tag in vars(getattr(schema, union)).items():
            if name.lower() == wanted:
                table = getattr(schema, name + "T")()
                fields = {known.lower(): known for known in vars(table)}
                for key, value in options.items():
                    setattr(table, fields[key.replace("_", "")], value)
                setattr(operator, "b" + union[1:], table)
                setattr(operator, "b" + union[1:] + "Type", tag)
                return
    raise KeyError(wanted)
