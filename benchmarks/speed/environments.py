"""An environment for each peer, since they conflict. MLCI_PEERS names their folder."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOME = Path(os.environ.get("MLCI_PEERS", ROOT / ".venv-peers"))
PACKAGES = {
    "pandera": ["pandera[pandas,polars]", "pyarrow"],
    "cuallee": ["cuallee", "polars", "pandas", "pyarrow"],
    "dataframely": ["dataframely"],
    "Aequitas": ["aequitas", "pyarrow"],
    "whylogs": ["whylogs", "pandas", "numpy<2", "pyarrow<21"],
    "sliceline": ["sliceline", "numba", "pandas", "pyarrow"],
    "SystemDS": ["systemds", "pandas", "pyarrow"],  # it also needs Java
}
VARIABLES = {
    **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
    "PYTHONPATH": str(ROOT),
    "DO_NOT_TRACK": "1",
    "WHYLOGS_NO_ANALYTICS": "True",
}


def python_of(tool: str) -> Path:
    """SciPy and scikit-learn come with mlci, and share its environment."""
    if tool not in PACKAGES:
        return Path(sys.executable)
    folder = HOME / tool.lower()
    python, ready = folder / "bin/python", folder / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *PACKAGES[tool]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        ready.touch()
    return python
