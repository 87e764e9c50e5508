"""Finds the libraries that Triga loads, and says how to get one that is missing."""

import re
from importlib.util import find_spec
from pathlib import Path

# By backend: the package that its wheel installs, and the library within that.
_WHEELS = {
    "litert": ("ai_edge_litert", "libLiteRt.so"),
    "openvino": ("openvino", "libs/libopenvino_c.so*"),
}


def find_vendor_libraries() -> dict[str, Path]:
    """Those of the wheels that are installed, by backend. No package is imported."""
    found = {}
    for backend, (package, pattern) in _WHEELS.items():
        try:
            spec = find_spec(package)
        except ValueError:  # The program has put a module of its own under that name.
            continue
        for folder in (spec and spec.submodule_search_locations) or []:
            for library in sorted(Path(folder).glob(pattern)):
                found[backend] = library
    return found


def explain_missing_library(complaint: str) -> str | None:
    """Turns the dynamic loader's complaint into the command that installs the library."""
    found = re.search(r"(lib[\w+-]+)\.so\.(\d+): cannot open shared object", complaint)
    if found is None:
        return None
    name, version = found.groups()
    # Debian's rule for naming the package of a shared library.
    package = f"{name}{'-' if name[-1].isdigit() else ''}{version}".lower().replace("_", "-")
    return (
        f"Triga needs the system library {name}.so.{version}. On Debian or Ubuntu: "
        f"sudo apt-get install {package}"
    )
