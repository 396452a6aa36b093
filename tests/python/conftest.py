import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ptosim

ROOT = Path(__file__).resolve().parents[2]

ptosim.install()


@pytest.fixture(autouse=True)
def _own_folder_and_seed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


class Form:
    """Runs a kernel's body as a pypto.function block or under jit."""

    def __init__(self, name):
        self.is_jit = name == "jit"

    def __call__(self, body, *tensors):
        """Calls body with a parameter for each torch tensor, and runs it in place on them."""
        import pypto

        def kernel(*parameters):
            body(*parameters)

        if self.is_jit:
            only = inspect.Parameter.POSITIONAL_ONLY
            kernel.__signature__ = inspect.Signature(
                inspect.Parameter(f"t{i}", only, annotation=pypto.Tensor())
                for i in range(len(tensors))
            )
            return pypto.frontend.jit(kernel)(*tensors)
        arguments = [pypto.from_torch(tensor) for tensor in tensors]
        parameters = [argument.copy() for argument in arguments]
        with pypto.function("kernel", *parameters):
            kernel(*parameters)
        pypto.runtime._device_run_once_data_from_host(*arguments)

    def check(self, expression, inputs, expected, **tolerance):
        """Compares the shape, dtype and values of expression(*inputs), a tensor or several."""
        import torch

        import pypto

        expected = list(expected) if isinstance(expected, list | tuple) else [expected]
        expected = [torch.atleast_1d(tensor) for tensor in expected]
        outputs = [torch.empty(tensor.shape, dtype=tensor.dtype) for tensor in expected]
        for output in outputs:
            output.view(torch.uint8).fill_(0x55)

        def body(*parameters):
            results = expression(*parameters[: len(inputs)])
            results = [results] if isinstance(results, pypto.Tensor) else results
            for parameter, result in zip(parameters[len(inputs) :], results, strict=True):
                assert (result.shape, result.dtype) == (parameter.shape, parameter.dtype)
                parameter.move(result)

        self(body, *(tensor.contiguous().clone() for tensor in inputs), *outputs)
        torch.testing.assert_close(outputs, expected, equal_nan=True, **tolerance)

    def exact(self, expression, inputs, expected):
        self.check(expression, inputs, expected, rtol=0, atol=0)

    def refuses(self, expression, inputs, message, kind=None):
        import pypto

        with pytest.raises(kind or pypto.error.FeError, match=message):
            self(expression, *inputs)


@pytest.fixture(params=["block", "jit"])
def form(request):
    return Form(request.param)


@pytest.fixture
def jit():
    return Form("jit")


@pytest.fixture
def block():
    return Form("block")


@pytest.fixture
def launcher():
    """Runs python -m ptosim, as from a shell that knows nothing of the stand-ins."""
    paths = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if "standins" not in path]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    del environment["TILE_FWK_DEVICE_ID"]

    def launch(*words, status=0, **variables):
        command = [sys.executable, "-m", "ptosim", *map(str, words)]
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return launch
