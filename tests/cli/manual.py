"""Runs the commands in the manual's console blocks.
Run this file to write their outputs and figures again."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "docs" / "tutorial.md", ROOT / "docs" / "quickstart.ja.md"]
FIGURES = ROOT / "docs" / "figures"


def with_real_outputs(text, folder):
    (folder / "sample_data").symlink_to(ROOT / "sample_data")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {
        "cwd": folder,
        "env": os.environ | {"PATH": path, "COLUMNS": "100"},
        "stderr": subprocess.STDOUT,
    }

    def block(match):
        commands = re.findall(r"^\$ ((?:.*\\\n)*.*\n)", match[1], re.MULTILINE)
        outputs = [subprocess.check_output(["bash", "-c", each], **settings).decode() for each in commands]
        return "```console\n" + "".join(map("$ {}{}".format, commands, outputs, strict=True)) + "```"

    return re.sub(r"```console\n(.*?)```", block, text, flags=re.DOTALL)


if __name__ == "__main__":
    FIGURES.mkdir(exist_ok=True)
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(text := with_real_outputs(page.read_text(), Path(folder)))
            for name in re.findall(r"figures/(\w+\.svg)", text):
                shutil.copy(Path(folder, name), FIGURES)
