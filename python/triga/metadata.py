"""What a model's author has written into its file."""

from typing import NamedTuple


class TensorMetadata(NamedTuple):
    """What is not said is empty, or 0."""

    name: str
    description: str
    mean: list[float]
    """A pixel p, from 0 to 255, stands for (p - mean) / std. One value, or one per channel."""
    std: list[float]
    sample_rate: int
    channels: int
    labels: list[str]
    """A name for each index of the last axis; or, if `labels_name_values`, for each value."""
    labels_name_values: bool
    dimension_names: list[str]


class Metadata(NamedTuple):
    name: str
    description: str
    version: str
    author: str
    license: str
    properties: dict[str, str]
    inputs: list[TensorMetadata]
    """One for each input of the main graph."""
    outputs: list[TensorMetadata]
