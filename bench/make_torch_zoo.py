#!/usr/bin/env python3
"""Exports networks from PyTorch with litert-torch, with seeded weights, for timing.

Needs scripts/install-deps torch. Downloads nothing. A file is named ARCHITECTURE_ARITHMETIC:

    make_torch_zoo.py build/zoo                            # the usual set
    make_torch_zoo.py build/zoo --only whisper_dyn8 swin_tiny_patch4_window7_224_f32

An architecture that is not defined here is looked up in timm. The arithmetic is f32, dyn8 (8-bit
weights) or int8 (8-bit activations too).
"""

import argparse
from pathlib import Path
from typing import Any

import litert_torch
import timm
import torch
import transformers
from ai_edge_quantizer import quantizer, recipe

from torch_detector import Detector

SEED = 0
RECIPES = {"f32": None, "dyn8": recipe.dynamic_wi8_afp32, "int8": recipe.static_wi8_ai8}
USUAL = [
    *(f"{name}_{kind}" for name in ("minilm", "dinov2", "whisper") for kind in ("f32", "dyn8")),
    *(f"{name}_{kind}" for name in ("resnet18", "detector") for kind in ("f32", "int8")),
    "convnext_tiny_f32",
    "attention_detector_dyn8",
]


class SentenceEmbedder(torch.nn.Module):
    """Six layers of BERT, averaged over the tokens that are not padding, at unit length."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        self.bert = transformers.BertModel(config)

    def forward(self, tokens: Any, mask: Any) -> Any:
        features = self.bert(tokens, attention_mask=mask).last_hidden_state
        kept = mask[..., None].to(features.dtype)
        return torch.nn.functional.normalize((features * kept).sum(dim=1) / kept.sum(dim=1))


class LastLayer(torch.nn.Module):
    """The features of one of the encoders in `transformers`, as a plain tensor."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, x: Any) -> Any:
        return self.encoder(x).last_hidden_state


def build(architecture: str) -> tuple[Any, list[Any]]:
    """The network, and inputs to trace and calibrate it with."""
    torch.manual_seed(SEED)
    match architecture:
        case "minilm":
            tokens = torch.randint(transformers.BertConfig().vocab_size, (1, 128))
            return SentenceEmbedder(), [tokens, torch.ones_like(tokens)]
        case "dinov2":
            small = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6)
            return LastLayer(transformers.Dinov2Model(small)), [torch.randn(1, 3, 224, 224)]
        case "whisper":
            tiny = transformers.WhisperModel(transformers.WhisperConfig())
            thirty_seconds = torch.randn(1, 80, 3000)
            return LastLayer(tiny.encoder), [thirty_seconds]
        case "detector" | "attention_detector":
            extras = architecture != "detector"
            return Detector(attends=extras, segments=extras), [torch.rand(1, 3, 640, 640)]
    network = timm.create_model(architecture)
    # timm starts the scale of a residual branch at or near 0, which would hide the branch's errors.
    for scale in network.parameters():
        if scale.ndim == 1 and scale.abs().max() < 1e-3:
            torch.nn.init.constant_(scale, 0.1)
    return network, [torch.randn(1, *network.pretrained_cfg["input_size"])]


def write(architecture: str, arithmetics: list[str], out: Path) -> None:
    """The float file is always written, since the others are made from it."""
    network, inputs = build(architecture)
    source = out / f"{architecture}_f32.tflite"
    litert_torch.convert(network.eval(), tuple(inputs)).export(str(source))
    samples = {"serving_default": [{f"args_{i}": x.numpy() for i, x in enumerate(inputs)}]}
    for arithmetic in arithmetics:
        path = out / f"{architecture}_{arithmetic}.tflite"
        if make_recipe := RECIPES[arithmetic]:
            converter = quantizer.Quantizer(str(source), make_recipe())
            statistics = converter.calibrate(samples) if converter.need_calibration else None
            converter.quantize(statistics).export_model(str(path), overwrite=True)
        print(f"wrote {path.name} ({path.stat().st_size / 1e6:.1f} MB)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", default=USUAL)
    args = parser.parse_args()
    wanted: dict[str, list[str]] = {}
    for name in args.only:
        architecture, _, arithmetic = name.rpartition("_")
        if arithmetic not in RECIPES:
            parser.error(f"{name} does not end in one of _{', _'.join(RECIPES)}")
        wanted.setdefault(architecture, []).append(arithmetic)
    args.output_dir.mkdir(parents=True, exist_ok=True)
    for architecture, arithmetics in wanted.items():
        write(architecture, arithmetics, args.output_dir)


if __name__ == "__main__":
    main()
