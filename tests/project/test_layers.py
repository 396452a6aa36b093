import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BELOW_KERNELS = ["base/", "isa/", "models/", "traces/"]
# The longest prefix of a file's path decides what it may include.
MAY_INCLUDE = {
    "base/": [],
    "isa/": ["base/"],
    "models/": ["base/", "isa/"],
    "traces/": ["base/", "isa/"],
    "kernels/": BELOW_KERNELS,
    "kernels/golden/": ["base/", "isa/dtype.h", "traces/program.h"],
    "sim/": BELOW_KERNELS,
    **{
        f"sim/{part}/": [*BELOW_KERNELS, "kernels/", "sim/"]
        for part in ("cli", "explore", "validate")
    },
}


def test_includes_follow_the_layers():
    files = [f for layer in MAY_INCLUDE for f in (ROOT / layer).rglob("*.[ch]*")]
    assert len(files) > 100
    breaches = set()
    for file in files:
        name = str(file.relative_to(ROOT))
        layer = max((layer for layer in MAY_INCLUDE if name.startswith(layer)), key=len)
        for header in re.findall(r'#include "(\w+/[^"]+)"', file.read_text()):
            if not header.startswith((layer, *MAY_INCLUDE[layer])):
                breaches.add(f"{name} includes {header}")
    assert not breaches
