"""Circle files that Samsung's converter makes from PyTorch, against PyTorch.

Needs `scripts/install-deps tico`, which brings PyTorch, and is skipped without it.
"""

import numpy as np
import pytest

tico = pytest.importorskip("tico")
torch = pytest.importorskip("torch")
nn = torch.nn


class Function(nn.Module):
    """A network given as a function of its layers and inputs."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def classifier():
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU6()),
        *(nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8), nn.PReLU(8), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(8, 12, 1, groups=2), nn.LeakyReLU(0.1), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(12 * 4 * 4, 10), nn.Softmax(-1)),
    )
    return network, [torch.randn(2, 3, 32, 32)]


def style_transfer():
    network = nn.Sequential(
        *(nn.Conv2d(3, 6, 3, 2, 1), nn.InstanceNorm2d(6, affine=True), nn.ELU()),
        *(nn.ConvTranspose2d(6, 4, 4, 2, 1), nn.InstanceNorm2d(4, eps=0.01, affine=True)),
        *(nn.Upsample(scale_factor=2), nn.Conv2d(4, 3, 3), nn.Tanh()),
    )
    return network, [torch.randn(2, 3, 12, 10)]


def decoder_block():
    steps, heads, width = 5, 2, 16

    def forward(embed, norm, project, merge, up, down, tokens, sine, cosine):
        def turned(x):
            first, second = x.split(width // heads // 2, -1)
            return x * cosine + torch.cat([-second, first], -1) * sine

        x = embed(tokens)
        parts = project(norm(x)).split(width, -1)
        q, k, v = (part.reshape(steps, heads, -1).transpose(0, 1) for part in parts)
        is_past = torch.arange(steps)[:, None] >= torch.arange(steps)
        scores = torch.where(is_past, turned(q) @ turned(k).transpose(1, 2) / 3, -1e9)
        x = x + merge((scores.softmax(-1) @ v).transpose(0, 1).reshape(steps, width))
        return x + down(nn.functional.silu(up(x)))

    layers = [nn.Embedding(50, width), nn.RMSNorm(width, 1e-5), nn.Linear(width, 3 * width)]
    layers += [nn.Linear(width, width), nn.Linear(width, 32, bias=False), nn.Linear(32, width)]
    angles = torch.rand(steps, width // heads)
    return Function(forward, *layers), [torch.randint(50, [steps]), angles.sin(), angles.cos()]


def encoder_block():
    def forward(norm, dense, x):
        return nn.functional.gelu(dense(norm(x))) + x

    return Function(forward, nn.LayerNorm(12), nn.Linear(12, 12)), [torch.randn(2, 7, 12)]


def tensor_operations():
    def forward(x, y):
        padded = nn.functional.pad(x.clamp(-1, 0.5), (1, 2))
        return (
            padded[:, 1::2].cumsum(1).mean(0),
            (x.abs() + 1).pow(1.5).log1p() / (y.exp() + 1).rsqrt(),
            torch.logical_and(x > y, x != 0).any(1),
            torch.maximum(x, y).repeat(2, 1, 1).argmax(-1),
            x.index_select(2, torch.tensor([3, 0])).to(torch.int32),
        )

    return Function(forward), [3 * torch.randn(3, 4, 5), torch.randn(4, 1)]


@pytest.mark.parametrize(
    "make", [classifier, style_transfer, decoder_block, encoder_block, tensor_operations]
)
def test_circle_model_gives_pytorch_answers(make, triga, tmp_path):
    torch.manual_seed(0)
    network, inputs = make()
    with torch.no_grad():
        # Norms start as the identity, which would hide a scale or offset that is ignored.
        for parameter in network.eval().parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        expected = network(*inputs)
    model = tmp_path / "model.circle"
    tico.convert(network, tuple(inputs)).save(str(model))
    assert model.read_bytes()[4:8] == b"CIR0"

    arguments = []
    for position, value in enumerate(inputs):
        np.save(tmp_path / f"{position}.npy", value.numpy())
        arguments += ["-i", tmp_path / f"{position}.npy"]
    for backends in ([], ["--backends", "reference"]):
        triga("run", model, *arguments, "-o", tmp_path / "out", *backends)
        for position, want in enumerate(expected if isinstance(expected, tuple) else [expected]):
            got = np.load(tmp_path / "out" / f"{position}.npy")
            np.testing.assert_allclose(got, want.numpy(), 1e-4, 1e-5, strict=True)
