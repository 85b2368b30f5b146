import re
import subprocess
import sys
from pathlib import Path

from conftest import CHECKOUT


def test_the_programs_in_the_manual_run():
    """They are one program. A block with a title is saved under that name, and one that needs a GPU is left out."""
    program = []
    for info, body in re.findall(r"(?ms)^```(.*?)\n(.*?)^```", (CHECKOUT / "docs/python.md").read_text()):
        if "title=" in info:
            Path(info.split('"')[1]).write_text(body)
        elif info == "python" and "import cupy" not in body:
            program.append(body)
    assert len(program) > 4
    subprocess.run([sys.executable, "-c", "\n".join(program)], check=True, timeout=300)
