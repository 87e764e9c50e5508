"""Answers a question with SmolLM2, in either of the forms that litert-torch exports.

    pip install tokenizers
    python bench/export_language_model.py FOLDER --weights dyn8
    python examples/generate_text.py FOLDER/smollm2_dyn8.tflite FOLDER/smollm2_tokenizer.json "Why?"

The model's cache of keys and values is carried from each run into the next, and from the prefill
signature into `decode`. It stays in one place, and a token writes only its own row.
"""

import argparse
from collections.abc import Collection, Iterator, Sequence
from importlib import import_module

import numpy as np

import triga
from triga.tensors import Array


class LanguageModel:
    def __init__(self, path: str, threads: int | None = None) -> None:
        self.session = triga.Session(path, threads=threads)
        model = self.session.model
        self.prefill = next(key for key in model.signatures if key.startswith("prefill"))
        self.inputs = {
            key: {info.signature_name: info for info in model.inputs(key)}
            for key in (self.prefill, "decode")
        }
        given = [info.signature_name for info in model.outputs("decode")]
        cache = [name for name in given if name in self.inputs["decode"]]
        self.session.carry({name: name for name in cache})
        self.logits = [name for name in given if name not in cache].index("logits")
        # Without a mask, a cache is [batch, length, heads, depth].
        mask = self.inputs["decode"].get("mask")
        self.length = mask.shape[-1] if mask else self.inputs["decode"][cache[0]].shape[1]

    def run(self, key: str, tokens: Sequence[int], start: int) -> list[Array]:
        """Pads `tokens` to what the signature takes. Later tokens overwrite what padding leaves."""
        count = self.inputs[key]["tokens"].shape[1]
        positions = np.arange(start, start + count, dtype=np.int32)
        padded = np.array([[*tokens, *[0] * (count - len(tokens))]], np.int32)
        feed: dict[str, Array] = {"tokens": padded, "input_pos": positions}
        # `generative` makes its own causal mask, and `export_hf` is given one.
        if mask := self.inputs[key].get("mask"):
            visible = (np.arange(self.length) <= positions[:, None]).reshape(mask.shape)
            hidden = np.where(visible, 0, -1e30)
            feed["mask"] = visible if mask.type == "bool" else hidden.astype(mask.dtype)
        return self.session.run(feed, signature=key)

    def generate(self, prompt: Sequence[int], stop: Collection[int], most: int) -> Iterator[int]:
        """Yields the likeliest token each time, until one in `stop` or the end of the cache."""
        self.session.reset_state()
        span = self.inputs[self.prefill]["tokens"].shape[1]
        known = prompt[:-1]
        if -(-len(known) // span) * span > self.length:
            raise ValueError(f"the prompt has {len(prompt)} tokens, and the cache {self.length}")
        for start in range(0, len(known), span):
            self.run(self.prefill, known[start : start + span], start)
        token = prompt[-1]
        for position in range(len(known), min(len(known) + most, self.length)):
            token = int(self.run("decode", [token], position)[self.logits].argmax())
            if token in stop:
                return
            yield token


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a .tflite or .litertlm file")
    parser.add_argument("tokenizer", help="the model's tokenizer.json")
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    tokenizer = import_module("tokenizers").Tokenizer.from_file(arguments.tokenizer)
    chat = f"<|im_start|>user\n{arguments.question}<|im_end|>\n<|im_start|>assistant\n"
    stop = {tokenizer.token_to_id("<|im_end|>")}
    stream = import_module("tokenizers.decoders").DecodeStream(skip_special_tokens=True)
    model = LanguageModel(arguments.model, arguments.threads)
    for token in model.generate(tokenizer.encode(chat).ids, stop, arguments.tokens):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
