"""The rules for tile shapes, and tuning them."""

import itertools

import pytest
import torch

import ptosim
import pypto
from pypto import Tensor


@pytest.mark.parametrize(
    ("tiles", "problem"),
    [
        (([16, 24], [16, 16], [16, 16]), "multiple of its L0"),
        (([16, 16], [24, 24], [16, 16]), "multiple of 16"),
        (([256, 256], [256, 256], [16, 16]), "L0A"),
        (([256, 256], [16, 16], [256, 256]), "L0C"),
        (([128, 128], [128, 2048], [128, 128]), "L1"),
    ],
)
def test_cube_tiles_that_pypto_refuses_are_a_warning(block, tiles, problem):
    a = torch.randint(-3, 3, (40, 40)).half()
    with (
        pypto.options(cube_tile_shapes=tiles),
        pytest.warns(ptosim.SimulationWarning, match=problem),
    ):
        block.exact(lambda a: a @ a, [a], a @ a)


def test_so_is_a_vector_tile_that_overflows_the_buffer(block):
    x = torch.randn(256, 256)
    with pypto.options(vec_tile_shapes=[256, 256]), pytest.warns(UserWarning, match="UB"):
        block.exact(lambda x: -x, [x], -x)


@pypto.jit
def scale(x: Tensor(), tile):
    pypto.set_vec_tile_shapes(*tile)
    x[:] = x.exp() * 0.5


def cold_time_us(kernel, *args, chip=None):
    with ptosim.Session(chip) as session:
        kernel(*args)
    return session.time_us


@pytest.mark.filterwarnings("error")
def test_tuning_finds_legal_tiles_close_to_the_best_and_leaves_tensors_alone():
    x = torch.randn(256, 512)
    before = x.clone()
    best = ptosim.tune(scale, x, tile=(1, 64), chip="910b4")
    assert torch.equal(x, before)
    ((site, tile),) = best.tiles.items()
    assert f"{site.position}: pypto.set_vec_tile_shapes{tile}" in str(best)
    assert best.default_time_us == cold_time_us(scale, x, (1, 64), chip="910b4")
    assert best.time_us == cold_time_us(scale, x, tile, chip="910b4") < best.default_time_us
    others = itertools.product([1, 2, 4, 8, 16, 32], [128, 256, 512])
    assert best.time_us <= 1.02 * min(cold_time_us(scale, x, t, chip="910b4") for t in others)


def test_a_block_with_cube_and_vector_tiles_is_tuned():
    def layer(a, c, cube=([16, 16],) * 3, vector=(1, 16)):
        x, y = pypto.from_torch(a), pypto.from_torch(c)
        with pypto.function("layer", x, y):
            pypto.set_cube_tile_shapes(*cube)
            pypto.set_vec_tile_shapes(*vector)
            y[:] = (x @ x).relu()
        pypto.runtime._device_run_once_data_from_host(x, y)

    a, c = torch.randn(2, 64, 64).half()
    best = ptosim.tune(layer, a, c)
    cube, vector = best.tiles.values()
    assert best.time_us == cold_time_us(layer, a, c, (cube[:2], cube[2:5], cube[5:]), vector)
    assert best.time_us < 0.9 * best.default_time_us


def test_there_must_be_something_to_tune():
    with pytest.raises(ptosim.InputError, match="nothing to tune"):
        ptosim.tune(scale, torch.ones(8), ())
