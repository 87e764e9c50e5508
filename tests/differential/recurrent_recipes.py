"""Recurrent operators, whose state carries over from one run to the next."""

from recipes import recipe

FLOAT_FORMS = ("float32", "hybrid int8")
TANH = 4


class Cells:
    """Makes the operands of the cells of one operator."""

    def __init__(self, g, kind, steps_axis=None):
        self.g, self.is_integer = g, kind.startswith("q")
        self.weight_kind = "float32" if kind == "float32" else "qint8"
        self.batch = g.between(1, 3)
        self.outer = [self.batch]
        if steps_axis is not None:
            self.outer.insert(steps_axis, g.between(1, 60 if self.is_integer else 4))
        self.x = g.input(kind if self.is_integer else "float32", [*self.outer, g.between(1, 9)])
        if kind.startswith("hybrid"):
            # An input that rounds the other way at a tie stays in the state.
            g.tolerance = 2e-2

    def matrix(self, rows, columns):
        return self.g.weights(self.weight_kind, [rows, columns], columns**-0.5)

    def floats(self, count):
        return self.g.weights("float32", [count], 1)

    def state(self, width):
        return self.g.tensor("float32", [self.batch, width], variable=True)

    def rnn(self, units, width=None):
        inputs = self.matrix(units, width or self.x.shape[-1])
        return [inputs, self.matrix(units, units), self.floats(units), self.state(units)]

    def lstm(self, units, width, gates, peeps, projects, norms=None):
        """The 17 parameters of an LSTM. `gates` says which of the four it has."""
        g = self.g
        weights = [self.matrix(units, self.x.shape[-1]) if has else None for has in gates]
        recurrent = [self.matrix(units, width) if has else None for has in gates]
        peephole_kind = "qint16" if self.is_integer else self.weight_kind
        peepholes = [
            g.weights(peephole_kind, [units], 0.5) if peeps and has else None for has in gates[:3]
        ]
        biases = [w and g.bias(units, self.x, w) for w in weights]
        if norms and self.is_integer:
            source = g.fixed("qint16", 2**-10)
            biases = [norm and g.bias(units, source, norm) for norm in norms]
        projection = self.matrix(width, units) if projects else None
        projection_bias = None
        if projects and g.coin():
            projection_bias = g.bias(width, self.x, projection)
        return [
            *weights,
            *recurrent,
            *peepholes,
            *biases,
            projection,
            projection_bias,
        ]

    def options(self):
        return {"asymmetric_quantize_inputs": self.g.coin()}


@recipe("RNN UNIDIRECTIONAL_SEQUENCE_RNN", FLOAT_FORMS)
def rnn(g, op, kind):
    order = {} if op == "RNN" else {"time_major": g.coin()}
    cells = Cells(g, kind, int(not order["time_major"]) if order else None)
    operands, activation = [cells.x, *cells.rnn(g.between(1, 9))], g.pick(0, 1, 3, TANH)
    g.op(
        op,
        operands,
        g.tensor("float32"),
        fused_activation_function=activation,
        **order,
        **cells.options(),
    )


@recipe("BIDIRECTIONAL_SEQUENCE_RNN", FLOAT_FORMS)
def bidirectional_rnn(g, op, kind):
    # LiteRT's hybrid kernel runs a time-major sequence once for each of its steps.
    time_major = kind == "float32" and g.coin()
    merges, units = g.coin(), [g.between(1, 9), g.between(1, 9)]
    cells = Cells(g, kind, int(not time_major))
    auxiliary = [None] * 3
    if g.coin():
        auxiliary[0] = g.input("float32", cells.x.shape)
        # Its batch-major kernels ignore an auxiliary input that has no weights.
        if g.coin() or not time_major:
            auxiliary[1:] = [cells.matrix(count, cells.x.shape[-1]) for count in units]
    g.op(
        op,
        [cells.x, *cells.rnn(units[0]), *cells.rnn(units[1]), *auxiliary],
        *(g.tensor("float32") for _ in range(1 if merges else 2)),
        time_major=time_major,
        merge_outputs=merges,
        fused_activation_function=g.pick(1, TANH),
        **cells.options(),
    )


def lstm_form(g):
    """Its units and output width, its gates, and whether it has peepholes and a projection."""
    units, projects = g.pick(4, 8, 16), g.coin()
    return (
        units,
        g.between(2, 9) if projects else units,
        [g.coin(), True, True, True],
        g.coin(),
        projects,
    )


def lstm_options(g):
    return {
        "fused_activation_function": TANH,
        "cell_clip": g.pick(0.0, 0.8),
        "proj_clip": g.pick(0.0, 0.3),
    }


@recipe("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", (*FLOAT_FORMS, "qint8"))
def ordinary_lstm(g, op, kind):
    """As converters write it from Keras, and as the fast kernels take it."""
    units = g.pick(3, 16, 21)
    lstm(g, op, kind, (units, units, [True] * 4, False, False), has_norms=False)


@recipe("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", (*FLOAT_FORMS, "qint8"))
def lstm_with_options(g, op, kind):
    lstm(g, op, kind, lstm_form(g), has_norms=g.coin())


def lstm(g, op, kind, form, has_norms):
    order = {} if op == "LSTM" else {"time_major": g.coin()}
    cells = Cells(g, kind, int(not order["time_major"]) if order else None)
    units, width, gates, peeps, projects = form
    options, intermediates = lstm_options(g), []
    norm_kind = "qint16" if cells.is_integer else "float32"
    norms = (
        [g.weights(norm_kind, [units], 1) if has else None for has in gates] if has_norms else []
    )
    if cells.is_integer:
        # LiteRT's integer kernel reads the peepholes by the output's width.
        peeps, g.steps = peeps and not projects, 0
        state = g.tensor(kind, [cells.batch, width], reach=1, variable=True)
        cell_scale = 2 ** -g.between(9, 15)
        states = [state, g.fixed("qint16", cell_scale, 0, [cells.batch, units], variable=True)]
        intermediates = [g.fixed("qint16", 2**-11, 0, [0]) for _ in gates]
        intermediates.append(g.tensor(kind, [0], reach=1))
    else:
        states = [cells.state(width), cells.state(units)]
    operands = [cells.x, *cells.lstm(units, width, gates, peeps, projects, norms), *states, *norms]
    g.op(
        op,
        operands,
        g.like(states[0]),
        intermediates=intermediates,
        **order,
        **options,
        **cells.options(),
    )


@recipe("LSTM", ["basic float32", "basic quint8"])
def basic_lstm(g, op, kind):
    kind = kind.removeprefix("basic ")
    wide = "qint16" if kind == "quint8" else kind
    batch, depth, units = g.between(1, 3), g.between(1, 9), g.between(1, 9)
    narrow = lambda *shape: g.fixed(kind, 2**-7, 128, shape)  # noqa: E731
    x, previous = g.feed(narrow(batch, depth), (-1, 1)), g.feed(narrow(batch, units), (-1, 1))
    weights = g.weights(kind, [4 * units, depth + units], 0.5)
    state = g.feed(g.fixed(wide, 2**-11, 0, [batch, units]), (-2, 2))
    outputs = [narrow(), g.fixed(wide, 2**-11), narrow(), g.fixed(wide, 2**-12)]
    g.op(
        op,
        [x, previous, weights, g.bias(4 * units, x, weights), state],
        *outputs,
        kernel_type=1,
        fused_activation_function=TANH,
    )
    g.outputs = outputs[:2]


@recipe("BIDIRECTIONAL_SEQUENCE_LSTM", FLOAT_FORMS)
def bidirectional_lstm(g, op, kind):
    time_major = g.coin()
    # LiteRT misplaces the states of a batch-major batch whose outputs are merged.
    merges = time_major and g.coin()
    cells = Cells(g, kind, int(not time_major))
    form = units, width, gates, _, _ = lstm_form(g)
    states = [cells.state(size) for size in (width, units, width, units)]
    auxiliary = [None] * 9
    if g.coin():
        auxiliary[0] = g.input("float32", cells.x.shape)
        if g.coin():
            auxiliary[1:] = [
                cells.matrix(units, cells.x.shape[-1]) if has else None for has in gates * 2
            ]
    g.op(
        op,
        [cells.x, *cells.lstm(*form), *cells.lstm(*form), *states, *auxiliary],
        *(g.tensor("float32") for _ in range(1 if merges else 2)),
        time_major=time_major,
        merge_outputs=merges,
        **lstm_options(g),
        **cells.options(),
    )


@recipe("SVDF", (*FLOAT_FORMS, "qint8"))
def svdf(g, op, kind):
    cells = Cells(g, kind)
    rank, units, memory = g.between(1, 3), g.between(1, 6), g.between(1, 5)
    filters = rank * units
    features = cells.matrix(filters, cells.x.shape[-1])
    time = g.weights("qint16" if cells.is_integer else cells.weight_kind, [filters, memory], 0.5)
    state_kind = "qint16" if cells.is_integer else "float32"
    state = g.tensor(state_kind, [cells.batch, filters * memory], reach=8, variable=True)
    operands = [cells.x, features, time, g.bias(units, state, time), state]
    activation = 1 if cells.is_integer else g.between(0, 1)
    g.op(
        op,
        operands,
        g.tensor(cells.x.kind),
        rank=rank,
        fused_activation_function=activation,
        **cells.options(),
    )
