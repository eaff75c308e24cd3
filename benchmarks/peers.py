"""An environment for each peer, since they conflict: python benchmarks/peers.py NAME"""

import os
import subprocess
import sys
from pathlib import Path

PACKAGES = {
    "pandera": ["pandera[pandas,polars]", "pyarrow"],
    "cuallee": ["cuallee", "polars", "pandas", "pyarrow"],
    "aequitas": ["aequitas", "pyarrow"],
    "whylogs": ["whylogs", "pandas", "numpy<2"],
    "slices": ["sliceline", "numba", "systemds"],
}
HOME = Path(os.environ.get("MLCI_PEERS", Path(__file__).parents[1] / ".venv-peers"))


def python_of(peer: str) -> Path:
    python, ready = HOME / peer / "bin/python", HOME / peer / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", HOME / peer], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *PACKAGES[peer]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        ready.touch()
    return python


if __name__ == "__main__":
    print(python_of(sys.argv[1]))
