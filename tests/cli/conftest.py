import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Ptosim:
    """Runs the built command in a test's own folder. PTOSIM_BINARY picks another build."""

    def __init__(self, folder):
        self.folder = folder
        self.binary = os.environ.get("PTOSIM_BINARY", str(ROOT / "build" / "ptosim"))

    def __call__(self, *args, status=0, **options):
        """A single string is split at spaces."""
        words = args[0].split() if len(args) == 1 else [str(arg) for arg in args]
        done = subprocess.run(
            [self.binary, *words], cwd=self.folder, capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *args, status=0):
        words = args[0].split() if len(args) == 1 else args
        return json.loads(self(*words, "--json", status=status).stdout)

    def refuses(self, *args):
        """The message of a command that must exit with status 2."""
        return self(*args, status=2).stderr


@pytest.fixture
def ptosim(tmp_path):
    return Ptosim(tmp_path)
