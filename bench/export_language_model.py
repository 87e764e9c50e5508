"""Exports SmolLM2-135M in both of litert-torch's forms, for language_model.py to time.

    pip install litert-torch transformers
    python bench/export_language_model.py FOLDER [--forms generative,export_hf] [--weights dyn8]

`generative` is the model as litert-torch's authors rewrote it, in FOLDER/smollm2_WEIGHTS.tflite.
`export_hf` is the Hugging Face module itself, in FOLDER/smollm2_hf_WEIGHTS.tflite. Each has the
signatures `prefill_128` and `decode` and a cache of 1,280 tokens. The tokenizer is written beside
them, as smollm2_tokenizer.json.
"""

import argparse
import os
import shutil
import sys
import tempfile
import types
from importlib import import_module
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PREFILL_TOKENS, CACHE_TOKENS = 128, 1280
# What each form's exporter calls a kind of weights.
RECIPES = {
    "f32": {"generative": "none", "export_hf": ""},
    "dyn8": {"generative": "dynamic_int8", "export_hf": "dynamic_wi8_afp32"},
    "dyn4": {"generative": "dynamic_int4_block32", "export_hf": "dynamic_wi4b32_afp32"},
}


def do_without_tensorflow() -> None:
    """The generative API imports TensorFlow for the model schema alone, which LiteRT has too."""
    import_module("litert_torch")  # First: it would take the empty module for the real one.
    import_module("transformers.modeling_utils")
    for name in ("tensorflow", "tensorflow.lite", "tensorflow.lite.python"):
        sys.modules[name] = types.ModuleType(name)
    schema = import_module("ai_edge_litert.schema_py_generated")
    vars(sys.modules["tensorflow.lite.python"])["schema_py_generated"] = schema


def export_generative(checkpoint: str, recipe: str, scratch: Path) -> Path:
    smollm = import_module("litert_torch.generative.examples.smollm.smollm")
    converter = import_module("litert_torch.generative.utilities.converter")
    configs = import_module("litert_torch.generative.utilities.export_config")
    converter.convert_to_tflite(
        smollm.build_model_v2(checkpoint, mask_cache_size=CACHE_TOKENS),
        output_path=str(scratch),
        output_name_prefix="model",
        prefill_seq_len=[PREFILL_TOKENS],
        kv_cache_max_len=CACHE_TOKENS,
        quantize=recipe,
        export_config=configs.ExportConfig(),
    )
    return next(scratch.glob("*.tflite"))


def export_hf(checkpoint: str, recipe: str, scratch: Path) -> Path:
    import_module("litert_torch.generative.export_hf.export").export(
        checkpoint,
        str(scratch),
        prefill_lengths=[PREFILL_TOKENS],
        cache_length=CACHE_TOKENS,
        quantization_recipe=recipe,
        keep_temporary_files=True,
    )
    return scratch / ("model_quantized.tflite" if recipe else "model.tflite")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--forms", default="generative,export_hf")
    parser.add_argument("--weights", default=",".join(RECIPES))
    arguments = parser.parse_args()

    folder: Path = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = import_module("huggingface_hub").snapshot_download(
        REPOSITORY, allow_patterns=["*.json", "model.safetensors"]
    )
    shutil.copyfile(Path(checkpoint, "tokenizer.json"), folder / "smollm2_tokenizer.json")
    # With transformers' downloadable kernels, litert-torch's patches of its models fail to import.
    os.environ["USE_HUB_KERNELS"] = "NO"
    sys.modules["kernels"] = None  # type: ignore[assignment]
    do_without_tensorflow()
    forms = {"generative": (export_generative, "smollm2"), "export_hf": (export_hf, "smollm2_hf")}
    for form in arguments.forms.split(","):
        export, stem = forms[form]
        for weights in arguments.weights.split(","):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                model = export(checkpoint, RECIPES[weights][form], Path(scratch))
                print("wrote", model.replace(folder / f"{stem}_{weights}.tflite"), flush=True)
                for bundle in Path(scratch).glob("*.litertlm"):
                    bundle.replace(folder / f"{stem}_{weights}.litertlm")


if __name__ == "__main__":
    main()
