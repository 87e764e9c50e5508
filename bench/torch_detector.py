"""A small one-stage detector in PyTorch, built of the blocks that the YOLO family uses."""

from typing import Any

import torch
from torch import nn

CLASSES = 80
# A side of a box is the expected value of a distribution over this many distances.
DISTANCES = 16
MASK_PROTOTYPES = 32


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> Any:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, groups=groups)
    # Keeps the activations near unit scale, as batch normalization would.
    nn.init.kaiming_normal_(layer.weight)
    return layer


def conv_silu(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> Any:
    return nn.Sequential(conv(inputs, outputs, size, stride), nn.SiLU())


class Residual(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class Attention(nn.Module):
    """Self-attention over an image's pixels, with a depthwise convolution for their positions."""

    def __init__(self, channels: int, head_channels: int = 64) -> None:
        super().__init__()
        self.heads = channels // head_channels
        self.sizes = (head_channels // 2, head_channels // 2, head_channels)
        self.project = conv(channels, self.heads * sum(self.sizes))
        self.positions = conv(channels, channels, 3, groups=channels)
        self.mix = conv(channels, channels)

    def forward(self, x: Any) -> Any:
        projected = self.project(x).reshape(1, self.heads, sum(self.sizes), -1)
        queries, keys, values = projected.split(self.sizes, dim=2)
        weights = (queries.mT @ keys * self.sizes[0] ** -0.5).softmax(dim=-1)
        attended = (values @ weights.mT).reshape(x.shape)
        return self.mix(attended + self.positions(values.reshape(x.shape)))


class CrossStage(nn.Module):
    """Half of the channels go through `blocks`, and all that is made on the way is joined."""

    def __init__(self, inputs: int, outputs: int, blocks: list[Any]) -> None:
        super().__init__()
        self.enter = conv_silu(inputs, outputs)
        self.blocks = nn.ModuleList(blocks)
        self.leave = conv_silu(outputs + len(blocks) * outputs // 2, outputs)

    def forward(self, x: Any) -> Any:
        bypass, x = self.enter(x).chunk(2, dim=1)
        joined = [bypass, x]
        for block in self.blocks:
            x = block(x)
            joined.append(x)
        return self.leave(torch.cat(joined, dim=1))


def bottlenecks(inputs: int, outputs: int, count: int) -> CrossStage:
    half = outputs // 2
    blocks = [Residual(conv_silu(half, half, 3), conv_silu(half, half, 3)) for _ in range(count)]
    return CrossStage(inputs, outputs, blocks)


class PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv_silu(channels, channels // 2)
        self.leave = conv_silu(2 * channels, channels)

    def forward(self, x: Any) -> Any:
        pooled = [self.enter(x)]
        while len(pooled) < 4:
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return self.leave(torch.cat(pooled, dim=1))


class Detector(nn.Module):
    """Gives boxes and scores at three scales. If it `segments`, it gives mask prototypes too."""

    def __init__(self, attends: bool = False, segments: bool = False) -> None:
        super().__init__()
        self.to_8th = nn.Sequential(
            conv_silu(3, 16, 3, 2),
            conv_silu(16, 32, 3, 2),
            bottlenecks(32, 32, 1),
            conv_silu(32, 64, 3, 2),
            bottlenecks(64, 64, 2),
        )
        self.to_16th = nn.Sequential(conv_silu(64, 128, 3, 2), bottlenecks(128, 128, 2))
        self.to_32nd = nn.Sequential(
            conv_silu(128, 256, 3, 2), bottlenecks(256, 256, 1), PoolPyramid(256)
        )
        if attends:
            blocks = [Residual(Attention(128)), Residual(conv_silu(128, 256), conv(256, 128))]
            self.to_32nd.append(CrossStage(256, 256, [nn.Sequential(*blocks)]))
        self.merge_16th = bottlenecks(256 + 128, 128, 1)
        self.merge_8th = bottlenecks(128 + 64, 64, 1)
        predictions = 4 * DISTANCES + CLASSES
        self.heads = nn.ModuleList(
            nn.Sequential(conv_silu(channels, 64, 3), conv_silu(64, 64, 3), conv(64, predictions))
            for channels in (64, 128, 256)
        )
        self.prototypes = None
        if segments:
            self.prototypes = nn.Sequential(
                conv_silu(64, 64, 3),
                nn.ConvTranspose2d(64, 64, 2, stride=2),
                conv_silu(64, 64, 3),
                conv_silu(64, MASK_PROTOTYPES),
            )

    def forward(self, image: Any) -> Any:
        def joined(coarse: Any, fine: Any) -> Any:
            return torch.cat([nn.functional.interpolate(coarse, scale_factor=2), fine], dim=1)

        fine = self.to_8th(image)
        middle = self.to_16th(fine)
        coarse = self.to_32nd(middle)
        middle = self.merge_16th(joined(coarse, middle))
        fine = self.merge_8th(joined(middle, fine))
        scales = zip(self.heads, (fine, middle, coarse), strict=True)
        anchors = torch.cat([head(x).flatten(2) for head, x in scales], dim=2)
        odds = anchors[:, : 4 * DISTANCES].reshape(1, 4, DISTANCES, -1).softmax(dim=2)
        sides = (odds * torch.arange(float(DISTANCES)).reshape(-1, 1)).sum(dim=2)
        found = torch.cat([sides, anchors[:, 4 * DISTANCES :].sigmoid()], dim=1)
        return found if self.prototypes is None else (found, self.prototypes(fine))
