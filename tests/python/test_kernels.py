"""Calling kernels in each form: parameters, annotations, caching, options, errors and files."""

import inspect
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import ptosim
import pypto
import torch_npu
from pypto import DT_FP16, DT_FP32, DYNAMIC, STATIC, Tensor
from pypto.error import FeError, ParserError, PyptoRtError
from pypto.runtime import _device_run_once_data_from_host as run_block


def run_on(*tensors):
    run_block(*map(pypto.from_torch, tensors))


def test_a_block_binds_flat_buffers_by_position_and_writes_all_back():
    a, b = Tensor([2, 2, 2, 2], DT_FP32, "same"), Tensor([2, 2, 2, 2], DT_FP32, "same")
    with pypto.function("unused", a):
        a.move(a * 0)
    with pypto.function("unused", a, "not a tensor", b) as function:
        for _ in function:
            b[:] = a.sum(0, True) + b
            a[:] = a + 1
    pypto.runtime._device_init()
    x, y = np.arange(16, dtype=np.float32), np.zeros(64, np.uint8)
    assert run_on(torch.from_numpy(x), torch.from_numpy(y)) is None
    pypto.runtime._device_synchronize()
    pypto.runtime._device_fini()
    assert x.tolist() == list(range(1, 17))
    assert y.view(np.float32).tolist() == list(range(8, 24, 2)) * 2
    with pytest.raises(FeError, match="2 parameters"):
        run_on(torch.ones(16))


def test_a_block_needs_no_source_and_takes_dynamic_extents():
    x, y = torch.randn(5, 8), torch.empty(5, 8)
    arguments = [pypto.from_torch(t, dynamic_axis=[0]) for t in (x, y)]
    source = """with pypto.function("f", x, y):
        for i in pypto.loop(x.shape[0]):
            y[i] = -x[i]"""
    exec(source, {"pypto": pypto, "x": arguments[0], "y": arguments[1]})
    run_block(*arguments)
    assert torch.equal(y, -x)
    x, y = torch.randn(9, 8), torch.empty(9, 8)
    run_on(x, y)
    assert torch.equal(y, -x)


def test_an_exception_abandons_a_block_and_blocks_do_not_nest():
    x = Tensor([8])
    with pytest.raises(FeError, match="nest"), pypto.function("outer", x):
        for _ in pypto.loop(2):
            pypto.set_vec_tile_shapes(8)
            with pypto.function("inner"):
                pass
    assert pypto.get_vec_tile_shapes() == []
    with pytest.raises(FeError, match="nothing to run"):
        run_on(torch.ones(8))
    with pytest.raises(FeError, match="only inside"):
        x + 1
    with pypto.function("again", x):
        x[:] = x + 1
    run_on(data := torch.ones(8))
    assert data.tolist() == [2] * 8


def test_a_short_buffer_is_never_overrun():
    x, data = Tensor([16]), torch.zeros(16)
    with pypto.function("f", x):
        x[:] = pypto.ones(16)
    with pytest.warns(ptosim.SimulationWarning, match="64 bytes"):
        run_on(data[:8])
    assert data.tolist() == [1] * 8 + [0] * 8


def test_one_tensor_may_be_two_arguments_but_not_part_of_two(form):
    def body(x, y):
        for i in pypto.loop(1, 8):
            y[i : i + 1] = x[i - 1 : i] + 1

    data = torch.zeros(12)
    form(body, data[:8], data[:8])
    assert data[:8].tolist() == list(range(8))
    form.refuses(body, [data[:8], data[4:]], "overlap")


def copier(annotation, recorded):
    @pypto.frontend.jit
    def copy(x: annotation, y: annotation, scale=1, *, offset=0):
        recorded.append(x.shape)
        y.move(x * scale + offset)

    return copy


@pytest.mark.parametrize(
    ("annotation", "recordings"),
    [
        (Tensor([DYNAMIC, 8], DT_FP32), 1),
        (Tensor([pypto.DYN, STATIC]), 1),
        (Tensor([DYNAMIC, ...]), 1),
        (Tensor([DYNAMIC]), 1),
        (Tensor((pypto.frontend.dynamic("rows"), 8), DT_FP32), 1),
        (Tensor[[DYNAMIC, 8], DT_FP32], 1),
        (Tensor[{"shape": (DYNAMIC, 8), "dtype": DT_FP32}, "name"], 1),
        (Tensor([STATIC, 8]), 2),
        (Tensor([...], DT_FP32), 2),
        (Tensor([], DT_FP32), 2),
        (Tensor(dtype=DT_FP32), 2),
        (Tensor[...], 2),
        (Tensor(), 2),
        (Tensor, 2),
        ("pypto.Tensor([DYNAMIC, 8])", 1),
    ],
)
def test_annotations_say_which_extents_need_a_new_recording(annotation, recordings):
    recorded = []
    kernel = copier(annotation, recorded)
    assert recorded == []
    for rows in 3, 70, 3:
        x, y = torch.randn(rows, 8), torch.empty(rows, 8)
        assert kernel(x, y) is None
        assert torch.equal(x, y)
    assert len(recorded) == recordings
    assert isinstance(recorded[0][0], int if recordings == 2 else pypto.SymbolicScalar)


def test_other_arguments_and_dtypes_are_constants_of_a_recording():
    recorded = []
    kernel = copier(Tensor(), recorded)
    x, y = torch.ones(8), torch.empty(8)
    for args, keywords, expected in [((2,), {}, 2), ((), {"scale": 2}, 2), ((), {"offset": 4}, 5)]:
        kernel(x, y, *args, **keywords)
        assert y.tolist() == [expected] * 8
    kernel(x.half(), y.half(), 2)
    assert len(recorded) == 3


def test_a_changed_configuration_object_is_recorded_again():
    class Settings:
        value = None

    @pypto.jit()
    def fill(y: Tensor(), settings):
        y.fill_(settings.value)

    y, settings = torch.empty(4), Settings()
    for settings.value in 1.0, 2.0:
        fill(y, settings)
        assert y.tolist() == [settings.value] * 4


def test_arguments_must_match_their_annotations():
    kernel, x = copier(Tensor([4, 8], DT_FP32), []), torch.ones(4, 8)
    nz = copier(Tensor([], DT_FP32, format=pypto.TileOpFormat.TILEOP_NZ), [])
    for call, message in [
        (lambda: kernel(x), "2 tensors"),
        (lambda: kernel(x, x, 1, 2), "too many"),
        (lambda: kernel(x, x, x), "not annotated"),
        (lambda: kernel(x, x.numpy()), "torch.Tensor"),
        (lambda: kernel(x, torch.ones(8, 4).T), "contiguous"),
        (lambda: kernel(x, torch.ones(4, 9)), "does not match the shape"),
        (lambda: kernel(x, torch.ones(4, 8, 1)), "does not match the shape"),
        (lambda: kernel(x, x.half()), "does not match the dtype"),
        (lambda: nz(x, x), "does not match the format"),
    ]:
        with pytest.raises(FeError, match=message):
            call()


def test_uint8_satisfies_the_dtypes_that_torch_lacks():
    @pypto.jit
    def widen(x: Tensor([4], pypto.DT_FP4_E2M1), y: Tensor([4], DT_FP16)):
        y[:] = pypto.cast(x, DT_FP16)

    widen(torch.tensor([0x21, 0xF7], dtype=torch.uint8), y := torch.empty(4).half())
    assert y.tolist() == [0.5, 1, 6, -6]


def test_a_kernel_cannot_return_a_value():
    @pypto.jit
    def kernel(x: Tensor()):
        return x + 1

    with pytest.raises(ParserError, match="returns a value"):
        kernel(torch.ones(4))


def test_errors_point_at_the_users_line(form):
    def wrong_axis(x):
        x.sum(3)

    def wrong_index(x, index):
        x[:] = pypto.scatter(x, 0, index, 1.0)

    def divides_by_zero(x, index):
        for _ in pypto.loop(8 // (index[0] - 99)):
            pass

    x, index = torch.ones(8), torch.tensor([99], dtype=torch.int32)
    for body, inputs, kind in [
        (wrong_axis, [x], FeError),
        (wrong_index, [x, index], PyptoRtError),
        (divides_by_zero, [x, index], PyptoRtError),
    ]:
        form.refuses(
            body, inputs, re.escape(f"{__file__}:{body.__code__.co_firstlineno + 1}:"), kind
        )


def test_a_traceback_shows_the_kernels_own_line(jit):
    def body(x):
        for i in pypto.loop(2):
            if i > 0:
                x.missing()

    with pytest.raises(AttributeError) as caught:
        jit(body, torch.ones(8))
    assert str(caught.traceback[-1].statement).strip() == "x.missing()"


def test_reading_a_local_before_writing_it_is_reported(form):
    def body(y):
        y[:] = Tensor([8], DT_FP32) + 1

    with pytest.warns(ptosim.SimulationWarning, match="test_kernels.py"):
        form(body, torch.ones(8))


def test_no_argument_crashes_an_operator(block):
    import random

    from pypto._operators import table

    rng = random.Random(0)

    def body(x, i, h):
        for n in pypto.loop(2):
            pool = [x, x, i, h, x[0], Tensor(), n, 0, 1, -1, 2**62, -(2**63), 1e300, None, "add"]
            pool += [[], [4, 8], [0, n], [-1] * 9, [2**40] * 2, [x, h], [[x, [0, 0]]], DT_FP16, ...]
            for name, function in sorted(table.items()) * 30:
                count = rng.randint(1, len(inspect.signature(function).parameters))
                try:
                    function(rng.choice(pool[:5]), *rng.choices(pool, k=count - 1))
                    accepted.add(name)
                except (FeError, NotImplementedError):
                    pass
        raise StopAsyncIteration

    accepted = set()
    with pytest.raises(StopAsyncIteration):
        block(body, torch.ones(4, 8), torch.zeros(4, 8).int(), torch.ones(8, 8).half())
    assert len(accepted) > len(table) / 2


def test_tile_shapes_change_the_time_and_not_the_values(form):
    x, cycles = torch.randn(32, 512), []
    for tile in (1, 8), (8, 512), (999, 999, 3):
        with pypto.options(vec_tile_shapes=tile):
            form.check(lambda x: x.exp(), [x], x.exp())
        cycles.append(ptosim.last_launch().cycles)
    assert cycles[0] > 2 * cycles[1]
    for tile, problem in ((8,), "too short"), ((8, 3), "32 bytes"):
        with pypto.options(vec_tile_shapes=tile), pytest.warns(UserWarning, match=problem):
            form.exact(lambda x: x.amax(1), [x], x.amax(1))


def test_options_are_scoped():
    @pypto.options(pass_options={"enable_slice": True, "unknown": 3})
    def decorated(argument=1):
        pypto.set_pass_options(vec_nbuffer_setting={-1: 2})
        return pypto.get_pass_options()

    assert decorated() == {"enable_slice": True, "unknown": 3, "vec_nbuffer_setting": {-1: 2}}
    assert list(inspect.signature(decorated).parameters) == ["argument"]
    assert pypto.get_pass_options() == {}
    with pypto.options("scope"):
        pypto.set_cube_tile_shapes([16, 32], [16, 64], [16, 16])
        assert pypto.get_cube_tile_shapes() == ([16, 32], [16, 64, 64], [16, 16], False)
        for group in "host", "codegen", "verify", "debug":
            getattr(pypto, f"set_{group}_options")(key=group)
            assert getattr(pypto, f"get_{group}_options")()["key"] == group
        pypto.experimental.set_operation_options(combine_axis=True)
        pypto.set_global_config("key", 1)
        pypto.reset_options()
        assert "key" not in pypto.get_host_options()
    for wrong in lambda: pypto.set_vec_tile_shapes(0), lambda: pypto.set_cube_tile_shapes(1, 2, 3):
        with pytest.raises(FeError):
            wrong()


def doubler(**options):
    @pypto.jit(**options)
    def double(x: Tensor()):
        pypto.set_vec_tile_shapes(1, 64)
        pypto.set_semantic_label('twice "x"')
        x[:] = x * 2

    return double


def test_a_compile_stage_skips_the_run_and_a_run_mode_is_checked():
    doubler(host_options={"compile_stage": pypto.CompStage.TILE_GRAPH})(x := torch.ones(1, 8))
    assert x.tolist() == [[1] * 8] and not os.listdir()
    with pytest.raises(FeError, match="run_mode"):
        doubler(runtime_options={"run_mode": 2})


def test_sim_mode_computes_values_and_writes_a_swimlane():
    doubler(runtime_options={"run_mode": 1})(x := torch.ones(200, 64))
    assert x.unique().tolist() == [2]
    (folder,) = Path("output").iterdir()
    assert re.fullmatch(rf"output_\d{{8}}_\d{{6}}_\d+_{os.getpid()}_.+", folder.name)
    text = (folder / "CostModelSimulationOutput" / "merged_swimlane.json").read_text()
    events = json.loads(text)["traceEvents"]
    tasks, launch = [event for event in events if event["ph"] == "X"], ptosim.last_launch()
    assert {task["name"] for task in tasks} == {'twice "x"'}
    assert len(tasks) == launch.stats["tasks"]
    end_us = max(task["ts"] + task["dur"] for task in tasks)
    assert end_us == pytest.approx(launch.cycles / launch.chip["clock_mhz"], abs=1e-3)
    assert {"Machine View", "AIV_0"} < {e["args"]["name"] for e in events if e["ph"] == "M"}
    assert [e for e in events if e["name"] == "ReadyCount_Total"][-1]["args"] == {"size": 0}


def test_debug_mode_writes_where_the_environment_says(monkeypatch):
    monkeypatch.setenv("TILE_FWK_OUTPUT_DIR", "elsewhere")
    doubler(debug_options={"runtime_debug_mode": 1})(torch.ones(4, 64))
    files = {path.name: path for path in Path("elsewhere").glob("*/*")}
    assert sorted(files) == [
        "dyn_topo.txt",
        "merged_swimlane.json",
        "program.json",
        "tilefwk_L1_prof_data.json",
    ]
    assert json.loads(files["program.json"].read_text())["functions"][0]["name"] == "double"


def test_a_graph_repeats_the_calls_that_it_captured():
    double, x, graph = doubler(), torch.ones(1, 8).npu(), torch_npu.npu.NPUGraph()
    with torch.npu.graph(graph):
        assert torch.npu.is_current_stream_capturing()
        double(x)
    x.fill_(3)
    graph.replay()
    graph.replay()
    assert x.cpu().tolist() == [[12] * 8]


def test_a_kernel_runs_under_torch_compile():
    from torch._subclasses.fake_tensor import FakeTensor

    double = doubler()

    @torch._dynamo.allow_in_graph
    def doubled(x):
        result = torch.zeros(x.shape, dtype=x.dtype, device=f"{x.device}") + x
        if not isinstance(x, FakeTensor):
            double(result)
        return result

    model = torch.compile(lambda x: doubled(x + 1).to("npu"), backend="eager", fullgraph=True)
    assert model(torch.ones(2, 8, device="npu:0")).cpu().unique().tolist() == [4]
