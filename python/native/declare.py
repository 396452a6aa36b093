"""Writes the cffi declarations of everything in binding.h: declare.py COMPILER OUTPUT DEPFILE."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import cffi

HEADER = Path(__file__).resolve().with_name("binding.h")
ROOT = HEADER.parents[2]
# cffi knows the types that these declare, so empty files stand in for them.
SYSTEM_HEADERS = "float limits math stdarg stdbool stddef stdint stdio stdlib string".split()
BEYOND_CFFI = [
    r"^static .*?^}$",  # inline functions
    r"^enum \{[^}]*\(1U <<[^}]*\};",  # sets, as bit masks
    r"^\w[^;{}]*\bva_list\b[^;]*;",
    r"^_Static_assert.*?\);",
]


def declarations(compiler: str, output: str, depfile: str) -> str:
    with tempfile.TemporaryDirectory() as stubs:
        for name in SYSTEM_HEADERS:
            Path(stubs, f"{name}.h").touch()
        options = ["-E", "-P", "-nostdinc", "-isystem", stubs, f"-I{ROOT}", "-D__attribute__(x)="]
        dependencies = ["-MMD", "-MF", depfile, "-MQ", output]
        text = subprocess.check_output([compiler, *options, *dependencies, HEADER], text=True)
    for pattern in BEYOND_CFFI:
        text = re.sub(pattern, "", text, flags=re.MULTILINE | re.DOTALL)
    return text


def main(compiler: str, output: str, depfile: str) -> None:
    ffi = cffi.FFI()
    ffi.cdef(declarations(compiler, output, depfile))
    ffi.set_source("_ptosim", None)
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    Path(output).unlink(missing_ok=True)  # cffi would leave an unchanged file looking out of date
    with contextlib.redirect_stdout(None):
        ffi.emit_python_code(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
