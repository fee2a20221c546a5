"""Finds the built parts that belong to this copy of the package."""

from pathlib import Path


def _find(part: str) -> Path:
    package = Path(__file__).resolve().parent
    # A wheel has them inside the package. Elsewhere the package is PREFIX/lib/fp4check/python/fp4check.
    for prefix in (package, *package.parents[3:4]):
        if (prefix / part).is_file():
            return prefix / part
    raise ImportError(
        f"the package in {package} has no {part}. Install it with pip, or build the project and put the build's "
        "lib/fp4check/python on PYTHONPATH"
    )


def program() -> Path:
    return _find("bin/fp4check")


def reference_library() -> Path:
    return _find("lib/fp4check/libfp4check_reference_api.so")


def kernel_library(name: str) -> Path:
    return _find(f"lib/fp4check/kernels/{name}.so")
