"""LiteRT's Python API, on Triga. A program changes `ai_edge_litert` to `triga.litert`:

from triga.litert.interpreter import Interpreter
from triga.litert.compiled_model import CompiledModel
"""

from triga.litert.compiled_model import CompiledModel
from triga.litert.delegate import load_delegate
from triga.litert.interpreter import Interpreter, OpResolverType, SignatureRunner
from triga.litert.tensor_buffer import TensorBuffer

__all__ = [
    "CompiledModel",
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "TensorBuffer",
    "load_delegate",
]
