"""Times an ONNX text encoder on inputs whose length is new in every run, beside ONNX Runtime.

    PYTHONPATH=build/python python bench/lengths.py MODEL.onnx

Every input of the model must be [batch, tokens] of integers. Each round opens a fresh session of
each runtime, and they take turns at each length, so planning is counted and drift is shared. Then
the same lengths come again.
"""

import argparse
import time
from typing import Any

import numpy as np
import onnxruntime

from triga import onnxruntime as triga_runtime

#: Token ids that any vocabulary has.
TOKENS = (100, 1000)


def open_session(runtime: Any, path: str, threads: int) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    if runtime is onnxruntime:
        # Its idle threads would otherwise spin through the other runtime's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(path, options)


def feed_of(session: Any, length: int) -> dict[str, Any]:
    ids = np.random.default_rng(length).integers(*TOKENS, (1, length))
    return {
        port.name: ids if index == 0 else np.full_like(ids, "mask" in port.name)
        for index, port in enumerate(session.get_inputs())
    }


def time_pass(sessions: list[Any], lengths: list[int]) -> list[float]:
    """Each session's mean milliseconds."""
    seconds = np.zeros((len(lengths), len(sessions)))
    for row, length in enumerate(lengths):
        feed = feed_of(sessions[0], length)
        for column, session in enumerate(sessions):
            start = time.perf_counter()
            session.run(None, feed)
            seconds[row, column] = time.perf_counter() - start
            # Lets Triga's workers fall asleep.
            time.sleep(0.002)
    return [1e3 * float(mean) for mean in seconds.mean(axis=0)]


def time_round(path: str, threads: int, lengths: list[int]) -> list[list[float]]:
    sessions = [open_session(runtime, path, threads) for runtime in (triga_runtime, onnxruntime)]
    time_pass(sessions, lengths[:1])  # Packs the weights.
    return [time_pass(sessions, lengths[1:]) for _ in range(2)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--shortest", type=int, default=5, help="tokens (5)")
    parser.add_argument("--lengths", type=int, default=100, help="consecutive, shuffled (100)")
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    order = np.random.default_rng(0).permutation(args.lengths + 1)
    lengths = [args.shortest + int(step) for step in order]
    for threads in map(int, args.threads.split(",")):
        rounds = np.array([time_round(args.model, threads, lengths) for _ in range(args.rounds)])
        for label, times in zip(("new", "again"), rounds.swapaxes(0, 1), strict=True):
            ours, theirs = np.median(times, axis=0)
            print(
                f"threads {threads}, {label}: Triga {ours:.2f} ms a run, ONNX Runtime "
                f"{theirs:.2f} ms, {np.median(times[:, 1] / times[:, 0]):.2f}x"
            )


if __name__ == "__main__":
    main()
