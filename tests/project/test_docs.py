import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/*.md")])


def commands(page):
    return re.findall(r"(?ms)^```sh\n(.*?)^```$", page.read_text())


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_shown_work(page, tmp_path):
    for folder in ("build", "examples", "models", "scripts"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = os.pathsep.join(
        [str(ROOT / "build"), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    # The README's test command is what is running now.
    script = re.sub(r"(?m)^scripts/test\b.*$", "", "".join(commands(page)))
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!http|#)([^)#]+)", re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
