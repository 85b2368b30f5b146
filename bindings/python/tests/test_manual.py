import os
import subprocess
import sys
from pathlib import Path

from conftest import CHECKOUT


def test_the_examples_in_the_manual_run():
    page = CHECKOUT / "docs/python.md"
    assert page.read_text().count("```python\n") > 4
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "TEST_PYTHON": sys.executable}
    command = [CHECKOUT / "scripts/run-page", page]
    subprocess.run(command, env=environment, check=True, timeout=600)
