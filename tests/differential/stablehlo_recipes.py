"""StableHLO's gather, scatter and pad."""

from graphs import Graph
from recipes import recipe

NUMBERS = ("float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")


class Slices:
    """Random options for a gather or scatter, and the shapes that go with them."""

    def __init__(self, g):
        self.operand = g.shape(1, 3)
        axes = range(len(self.operand))
        # LiteRT crashes if all are.
        self.collapsed = [axis for axis in axes if g.coin()][: len(axes) - 1]
        self.sizes = [1 if a in self.collapsed else g.between(1, self.operand[a]) for a in axes]
        self.started = [int(a) for a in g.rng.permutation(len(axes))[: g.between(1, len(axes))]]
        batch = g.shape(1, 2)
        self.vector_axis = g.between(0, len(batch))
        self.indices = [*batch[: self.vector_axis], len(self.started), *batch[self.vector_axis :]]
        window = [self.sizes[axis] for axis in axes if axis not in self.collapsed]
        rank = len(batch) + len(window)
        self.window_axes = sorted(int(a) for a in g.rng.permutation(rank)[: len(window)])
        self.joined = [(window if a in self.window_axes else batch).pop(0) for a in range(rank)]


@recipe("STABLEHLO_GATHER", NUMBERS)
def stablehlo_gather(g, op, kind):
    slices = Slices(g)
    # Some lie beyond the end, and are moved back.
    indices = g.input(g.pick("int32", "int64"), slices.indices, (0, max(slices.operand)))
    g.op(
        op,
        [g.input(kind, slices.operand), indices],
        g.tensor(kind, slices.joined),
        offset_dims=slices.window_axes,
        collapsed_slice_dims=slices.collapsed,
        start_index_map=slices.started,
        index_vector_dim=slices.vector_axis,
        slice_sizes=slices.sizes,
    )


@recipe("STABLEHLO_SCATTER", NUMBERS)
def stablehlo_scatter(g, op, kind):
    slices, body = Slices(g), Graph(0)
    old, new = body.input(kind, []), body.input(kind, [])
    # Which of two updates to one element stays is not defined, so those that replace are equal.
    if combiner := g.pick(None, "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        body.op(f"STABLEHLO_{combiner}", [old, new], body.tensor(kind))
    else:
        body.outputs = [new]
    g.subgraphs.append(body)
    operands = [
        g.input(kind, slices.operand),
        # Some lie beyond the end, and are dropped.
        g.input(g.pick("int32", "int64"), slices.indices, (0, max(slices.operand))),
        g.input(kind, slices.joined, (-1, 1) if combiner else (7, 7)),
    ]
    g.op(
        op,
        operands,
        g.tensor(kind),
        update_window_dims=slices.window_axes,
        inserted_window_dims=slices.collapsed,
        scatter_dims_to_operand_dims=slices.started,
        index_vector_dim=slices.vector_axis,
        update_computation_subgraph_index=1,
    )


@recipe("STABLEHLO_PAD", NUMBERS)
def stablehlo_pad(g, op, kind):
    shape = [size + 2 for size in g.shape(1, 3)]
    low, high, interior = ([g.between(least, 2) for _ in shape] for least in (-1, -1, 0))
    g.op(
        op,
        [g.input(kind, shape), g.operand(g.tensor(kind))],
        g.tensor(kind),
        edge_padding_low=low,
        edge_padding_high=high,
        interior_padding=interior,
    )
