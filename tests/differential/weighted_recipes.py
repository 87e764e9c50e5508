"""Convolutions and matrix products."""

from recipes import recipe

# By kind: those of the activations and of the weights.
FORMS = {
    "float32": ("float32", "float32"),
    "qint8": ("qint8", "qint8"),
    "quint8": ("quint8", "quint8"),
    "qint16": ("qint16", "qint8"),
    "qint8 by int4": ("qint8", "qint4"),
    "qint16 by int4": ("qint16", "qint4"),
    "hybrid int8": ("float32", "qint8"),
    "hybrid int4": ("float32", "qint4"),
}
CHANNELS = (1, 2, 3, 8, 17, 32)


def parameters(g, kind, x, shape, axis, depth, per_channel=True, needs_bias=False):
    """Weights that keep the output about as large as the input, and perhaps a bias."""
    per_channel = per_channel and FORMS[kind][1] != "quint8"
    weights = g.weights(FORMS[kind][1], shape, depth**-0.5, axis if per_channel else None)
    g.is_hybrid_product = kind.startswith("hybrid")
    if not needs_bias and g.between(0, 3) == 0:
        return weights, None
    return weights, g.bias(shape[axis], x, weights, wide=x.kind == "qint16")


def window_options(g, axes, dilates=True):
    stride, dilation = g.pick(1, 1, 2, None), g.pick(1, 1, None)
    options = {"padding": g.between(0, 1), "fused_activation_function": g.between(0, 3)}
    for axis in axes:
        options[f"stride_{axis}"] = stride or g.between(1, 5)
        if dilates:
            options[f"dilation_{axis}_factor"] = dilation or g.between(1, 3)
    return options


def window_and_image(g, options, axes):
    square = g.pick(1, 3, 3, None)
    sizes = [square or g.between(1, 5) for _ in axes]
    dilations = [options.get(f"dilation_{axis}_factor", 1) for axis in axes]
    extents = [(size - 1) * step + 1 for size, step in zip(sizes, dilations, strict=True)]
    # With SAME padding the window may be larger than the image.
    least = extents if options["padding"] else [1] * len(axes)
    return sizes, [size + g.between(0, 24 // len(axes)) for size in least]


@recipe("CONV_2D", FORMS)
def convolution(g, op, kind):
    options = window_options(g, "hw")
    window, image = window_and_image(g, options, "hw")
    groups = 1 if kind.startswith("hybrid") else g.pick(1, 1, 1, 2, 3)
    channels = g.pick(*CHANNELS)
    x = g.input(FORMS[kind][0], [g.between(1, 2), *image, groups * channels])
    shape = [groups * g.pick(*CHANNELS), *window, channels]
    depth = window[0] * window[1] * channels
    weights, bias = parameters(g, kind, x, shape, 0, depth, g.coin(), needs_bias=True)
    g.op(op, [x, weights, bias], g.tensor(x.kind), **options)


# LiteRT's int16 kernel forgets to unpack int4 weights.
@recipe("DEPTHWISE_CONV_2D", [kind for kind in FORMS if kind != "qint16 by int4"])
def depthwise(g, op, kind):
    options = window_options(g, "hw")
    window, image = window_and_image(g, options, "hw")
    channels, multiplier = g.pick(*CHANNELS), g.pick(1, 1, 2, 3)
    x = g.input(FORMS[kind][0], [g.between(1, 2), *image, channels])
    shape = [1, *window, channels * multiplier]
    weights, bias = parameters(g, kind, x, shape, 3, window[0] * window[1], needs_bias=True)
    g.op(op, [x, weights, bias], g.tensor(x.kind), depth_multiplier=multiplier, **options)


@recipe("CONV_3D", ["float32"])
def convolution_3d(g, op, kind):
    options = window_options(g, "dhw")
    window, image = window_and_image(g, options, "dhw")
    x = g.input(kind, [g.between(1, 2), *image, g.between(1, 4)])
    weights, bias = parameters(g, kind, x, [*window, x.shape[4], g.between(1, 5)], 4, 27)
    g.op(op, [x, weights, bias], g.tensor(kind), **options)


def transposed_sizes(g, options, axes):
    """The window, the output, and the input that a convolution of that output would give."""
    window, output = window_and_image(g, options, axes)
    image = []
    for axis, size, length in zip(axes, window, output, strict=True):
        extent = (size - 1) * options.get(f"dilation_{axis}_factor", 1) + 1
        positions = length - extent + 1 if options["padding"] else length
        image.append(-(-positions // options[f"stride_{axis}"]))
    return window, output, image


@recipe("TRANSPOSE_CONV", FORMS)
def transposed(g, op, kind):
    options = window_options(g, "hw", dilates=False)
    window, output, image = transposed_sizes(g, options, "hw")
    batch, channels, filters = g.between(1, 2), g.pick(*CHANNELS), g.pick(*CHANNELS)
    x = g.input(FORMS[kind][0], [batch, *image, channels])
    weights, bias = parameters(g, kind, x, [filters, *window, channels], 0, 4 * channels)
    operands = [g.constant([batch, *output, filters]), weights, x] + [bias] * (bias is not None)
    g.op(op, operands, g.tensor(x.kind), **options)


@recipe("CONV_3D_TRANSPOSE", ["float32"])
def transposed_3d(g, op, kind):
    options = window_options(g, "dhw")
    window, output, image = transposed_sizes(g, options, "dhw")
    batch, channels, filters = g.between(1, 2), g.between(1, 4), g.between(1, 4)
    x = g.input(kind, [batch, *image, channels])
    weights, bias = parameters(g, kind, x, [*window, filters, channels], 3, 27)
    g.op(op, [g.constant([batch, *output, filters]), weights, x, bias], g.tensor(kind), **options)


@recipe("FULLY_CONNECTED", FORMS)
def fully_connected(g, op, kind):
    depth, units = 2 * g.pick(*CHANNELS, 65), g.pick(*CHANNELS, 65)
    depth -= "int4" not in kind and g.coin()
    x = g.input(FORMS[kind][0], [*g.shape(0, g.pick(2, 7)), depth])
    weights, bias = parameters(g, kind, x, [units, depth], 0, depth, g.coin())
    options = {"keep_num_dims": g.coin(), "asymmetric_quantize_inputs": g.coin()}
    activation = g.between(0, 3)
    g.op(op, [x, weights, bias], g.tensor(x.kind), fused_activation_function=activation, **options)


@recipe("BATCH_MATMUL", ["float32", "qint8", "qint16", "hybrid int8"])
def batch_matmul(g, op, kind):
    rows, depth, columns = (g.pick(*CHANNELS, 35) for _ in range(3))
    batch, adj_x, adj_y = [g.between(1, 3) for _ in range(g.between(0, 3))], g.coin(), g.coin()
    left, right = ([g.pick(n, n, 1) for n in batch][g.between(0, len(batch)) :] for _ in range(2))
    x = g.input(FORMS[kind][0], left + ([depth, rows] if adj_x else [rows, depth]))
    right += [columns, depth] if adj_y else [depth, columns]
    if kind.startswith("hybrid"):
        y, g.is_hybrid_product = g.weights("qint8", right, 1), True
    else:
        y = g.operand(g.tensor(kind, right))
    options = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": g.coin()}
    g.op(op, [x, y], g.tensor(x.kind, reach=16 * depth**0.5), **options)
