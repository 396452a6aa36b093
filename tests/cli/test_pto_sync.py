"""Flags, barriers and FIFOs in .pto files."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pto_writer import Function, command, faults, line_of, module, noise, pair, run

X = noise(32, 64)
WORK = {"MTE2": "TLOAD", "V": "TVEC", "MTE3": "TSTORE_VEC"}


def plain(k, op, source, target, event):
    k.line(f"pto.{op}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID{event}>]")


def prefixed(k, op, source, target, event):
    k.line(
        f'pto.{op}_flag [#pto.pipe<PIPE_{source}>, "PIPE_{target}", #pto.event<EVENT_ID{event}>]'
    )


def dynamic(k, op, source, target, event):
    k.line(f"pto.{op}_flag_dyn[<PIPE_{source}>, <PIPE_{target}>, {k.constant(event)}]")


def by_work(k, op, source, target, event):
    kinds = f"#pto.pipe_event_type<{WORK[source]}>, #pto.sync_op_type<{WORK[target]}>"
    k.line(f"pto.{'record' if op == 'set' else op}_event [{kinds}, #pto.event<EVENT_ID{event}>]")


def flagged(flag=plain, barrier="pto.barrier <PIPE_V>"):
    """y = -|x|, with every flag that it needs and no other."""
    k = Function()
    x, y, a, b = k.tensor("x", X), k.tensor("y", 0 * X), k.tile(8, 64), k.tile(8, 64)
    flag(k, "set", "V", "MTE2", 0)
    flag(k, "set", "MTE3", "V", 1)
    with k.loop(0, 32, 8) as row:
        flag(k, "wait", "V", "MTE2", 0)
        k.load(x, a, (row, 0), (8, 64))
        flag(k, "set", "MTE2", "V", 2)
        flag(k, "wait", "MTE2", "V", 2)
        flag(k, "wait", "MTE3", "V", 1)
        k.op("tabs", [a], b)
        flag(k, "set", "V", "MTE2", 0)
        k.line(barrier)
        k.op("tneg", [b], b)
        flag(k, "set", "V", "MTE3", 7)
        flag(k, "wait", "V", "MTE3", 7)
        k.store(b, y, (row, 0), (8, 64))
        flag(k, "set", "MTE3", "V", 1)
    flag(k, "wait", "V", "MTE2", 0)
    flag(k, "wait", "MTE3", "V", 1)
    return k


def without(k, part):
    """Blanks lines, so that the others keep their numbers."""
    k.body = ["" if part in line else line for line in k.body]
    return k


@pytest.mark.parametrize(
    ("flag", "barrier"),
    [
        (prefixed, "pto.barrier #pto.pipe<PIPE_V>"),
        (dynamic, "pto.barrier <PIPE_V>"),
        (by_work, "pto.barrier_sync [<TVEC>]"),
    ],
)
def test_each_spelling_of_a_flag_means_the_same(ptosim, flag, barrier):
    got = run(ptosim, flagged(flag, barrier))
    assert_array_equal(got["y"], -np.abs(X))
    assert got["report"]["cycles"] == run(ptosim, flagged())["report"]["cycles"]


@pytest.mark.parametrize(
    ("work", "pipe"),
    [("TSTORE_ACC", "FIX"), ("TMOV_M2S", "FIX"), ("TMOV_V2M", "FIX"), ("TMOV_M2L", "MTE1")]
    + [("TMOV_M2B", "MTE1"), ("TMATMUL", "M"), ("TMOV_M2V", "V"), ("TVECWAIT_EVENT", "V")],
)
def test_a_kind_of_work_names_its_pipe(ptosim, work, pipe):
    k = Function("vector" if pipe == "V" else "cube")
    k.line(f"pto.record_event [<{work}>, <TLOAD>, <EVENT_ID0>]")
    plain(k, "wait", pipe, "MTE2", 0)
    assert run(ptosim, k)["report"]["instructions"] == 2


@pytest.mark.parametrize(
    ("deleted", "first", "second"),
    [
        ("EVENT_ID2", "tload", "tabs"),
        ("EVENT_ID7", "tneg", "tstore"),
        ("EVENT_ID0", "tabs", "tload"),
        ("EVENT_ID1", "tstore", "tabs"),
        ("barrier", "tabs", "tneg"),
    ],
)
def test_a_deleted_flag_is_a_race_between_the_lines_that_it_ordered(ptosim, deleted, first, second):
    k = without(flagged(), deleted)
    races = [
        re.findall(r"k\.pto:\d+", text)[:2] for kind, text in faults(ptosim, k) if kind == "race"
    ]
    assert [line_of(ptosim, f"pto.{first}"), line_of(ptosim, f"pto.{second}")] in races
    assert_array_equal(run(ptosim, k, options="--sync auto")["y"], -np.abs(X))


def test_a_deleted_set_is_a_deadlock_at_its_wait(ptosim):
    found = dict(faults(ptosim, without(flagged(), "set_flag[<PIPE_MTE2>")))
    assert line_of(ptosim, "wait_flag[<PIPE_MTE2>") in found["deadlock"]


def test_a_deleted_last_wait_leaves_its_flag_raised(ptosim):
    k = flagged()
    k.body.pop()
    [(kind, message)] = faults(ptosim, k)
    assert kind == "flag" and line_of(ptosim, "set_flag[<PIPE_MTE3>", 1) in message


def test_an_event_beyond_the_last_is_a_fault(ptosim):
    k = Function()
    dynamic(k, "set", "V", "MTE2", 8)
    [(kind, message)] = faults(ptosim, k)
    assert kind == "flag" and line_of(ptosim, "set_flag_dyn") in message


def test_the_summary_says_how_the_file_was_synchronised(ptosim):
    assert "sync as-written" in ptosim(*command(ptosim, module(flagged()))).stdout
    assert "sync auto" in ptosim("run k.pto --sync auto").stdout
    bare = without(without(flagged(), "_flag"), "barrier")
    bare.line("pto.fence.barrier_all #pto.fence_scope<all>")
    assert "sync auto" in ptosim(*command(ptosim, module(bare))).stdout
    assert "race" in dict(faults(ptosim, bare, options="--sync as-written"))


@pytest.mark.parametrize(
    "barrier", ["pto.barrier <PIPE_ALL>", "pto.fence.barrier_all #pto.fence_scope<local_memory>"]
)
def test_a_full_barrier_orders_every_pipe(ptosim, barrier):
    k = Function()
    tile = k.loaded("x", X)
    k.line(f"pto.cmo.cacheinvalid {k.window(k.tensor('z', X))} single_cache_line : <32x64xf32>")
    k.line(barrier)
    k.output("y", tile)
    assert_array_equal(run(ptosim, k, options="--sync as-written")["y"], X)


def test_added_flags_give_program_order_however_tiles_overlap(ptosim):
    """Random work on four pipes, through a few bytes of UB and of global memory."""
    for seed in range(10):
        rng, k = np.random.default_rng(seed), Function()
        memory, ub = np.round(noise(1, 512) * 9), np.zeros(512, "f4")
        view, pointer = k.tensor("x", memory.copy()), k.arguments[0]
        k.op("texpands", [0.0], k.tile(1, 512))
        for _ in range(300):
            size = 8 * int(rng.integers(1, 17))
            i, j = (8 * int(rng.integers(0, 48)) for _ in range(2))
            a, b = (k.tile(1, size, addr=4 * at) for at in (i, j))
            match rng.integers(7):
                case 0:
                    k.load(view, a, (0, j), (1, size))
                    ub[i : i + size] = memory[0, j : j + size]
                case 1:
                    k.store(a, view, (0, j), (1, size))
                    memory[0, j : j + size] = ub[i : i + size]
                case 2:
                    k.store(
                        a, view, (0, j), (1, size), "{atomicType = #pto<atomic_type atomic_add>}"
                    )
                    memory[0, j : j + size] += ub[i : i + size]
                case 3:
                    k.op("tadds", [a, 1.0], a)
                    ub[i : i + size] += 1
                case 4:
                    k.op("tmov", [a], b)
                    ub[j : j + size] = ub[i : i + size]
                case 5:
                    k.op("tsetval", [3, k.load_scalar(pointer, j)], a)
                    ub[i + 3] = memory[0, j]
                case 6:
                    ins = f"{a}, {k.constant(5)} : {a.type}, index"
                    k.store_scalar(
                        k.define(f"pto.tgetval ins({ins}) outs : f32", "f32"), pointer, j
                    )
                    memory[0, j] = ub[i + 5]
        assert_array_equal(run(ptosim, k)["x"], memory)


def exchange(k, meet, me, count):
    """Each core writes its row, meets the others, and copies the next core's."""
    rows, y = k.tensor("rows", 0 * X), k.tensor("y", 0 * X)
    tile = k.load(k.tensor("x", X), k.tile(1, 64), (me, 0), (1, 64))
    k.store(tile, rows, (me, 0), (1, 64))
    meet()
    k.load(rows, tile, (k.arith("remsi", k.arith("addi", me, 1), count), 0), (1, 64))
    k.store(tile, y, (me, 0), (1, 64))


@pytest.mark.parametrize("way", ["hard", "soft", "flags"])
def test_blocks_meet(ptosim, way):
    k = Function()
    spare = k.pointer("spare", np.zeros(8, "i4"))
    workspace = k.window(k.view(spare, (8,), (1,)))
    text = {
        "hard": "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = <aiv_only>",
        "soft": f"pto.syncall({workspace} : {workspace.type}) mode = <soft>, core_type = <mix>",
        "flags": f"pto.set_ffts {spare} : {spare.type} pto.sync.set <PIPE_MTE3>, 15 "
        f"{{ffts_mode = 0 : i32}} pto.sync.wait <PIPE_MTE2>, {k.constant(15)}",
    }[way]
    exchange(k, lambda: k.line(text), k.launcher("block_idx"), k.launcher("block_num"))
    assert_array_equal(run(ptosim, k, options="--blocks 32")["y"], np.roll(X, -1, 0))
    assert "32" in ptosim.refuses("run k.pto --blocks 32 --set cube_cores=4")
    assert "race" in dict(faults(ptosim, without(k, "pto.sync"), options="--blocks 32"))


@pytest.mark.parametrize("options", ["--threads 1", "--threads 2"])
def test_a_sum_over_all_blocks_is_read_after_a_barrier(ptosim, options):
    cube, k = pair()
    for function in (cube, k):
        total, y = (function.tensor(name, np.full((8, 8), 9, "i4")) for name in ("total", "y"))
    for _ in range(4):
        cube.sync_all()
    me = k.arith("addi", k.arith("muli", k.launcher("block_idx"), 2), k.launcher("subblock_idx"))
    with k.when("eq", me, 7):
        k.store(k.op("texpands", [k.constant(0, "i32")], k.tile(8, 8, "i32")), total)
    with k.loop(0, 2):
        k.sync_all()
        seen = k.arith("addi", k.load_scalar(k.arguments[0], 0), k.cast(me, "i32"))
        k.sync_all()
        part = k.op("texpands", [seen], k.tile(8, 8, "i32"))
        k.store(part, total, after="{atomicType = #pto<atomic_type atomic_add>}")
        k.store(k.over(part, 1, 8), y, (me, 0), (1, 8))
    got = run(ptosim, cube, k, options=f"--blocks 4 {options}")
    assert_array_equal(got["y"][:, 0], 28 + np.arange(8))
    assert (got["total"] == 28 * 10).all()
    timed = ptosim.json(f"run k.pto --blocks 4 --timing-only {options}")
    assert timed["cycles"] == got["report"]["cycles"]


def test_sections_and_flags_between_the_cores_of_a_block(ptosim):
    k = Function(kind=None)
    with k.region("pto.section.cube"):
        k.line("pto.sync.set <PIPE_FIX>, 4")
    with k.region("pto.section.vector"):
        k.line("pto.sync.wait <PIPE_V>, 4")
        lane, lanes = (
            k.cast(k.define(f"pto.get_subblock_{what}", "i64")) for what in ("idx", "num")
        )
        meet = "pto.sync.set <PIPE_MTE3>, 0 {ffts_mode = 1 : i32} pto.sync.wait <PIPE_MTE2>, 0"
        exchange(k, lambda: k.line(meet), lane, lanes)
    assert_array_equal(run(ptosim, k)["y"][:2], X[1::-1])


def echo(count, split=1, separate=False, **ring):
    """The lanes send tiles to the cube, which squares each, and store what comes back."""
    x = np.round(noise(count + 1, 16, 16) * 4).astype("f2")
    cube, vector = pair()
    there, back = ({"split": split, "id": id if separate else None} for id in (0, 5))
    for k, peer in [(cube, vector), (vector, cube)]:
        x_view, y_view = k.tensor("x", x), k.tensor("y", np.zeros(x.shape, "f4"))
        for directions, id in [(2, 0), (1, 5)] if separate else [(3, None)]:
            k.fifo(peer, directions, 1024, id=id, **ring)
    with cube.loop(0, count):
        tile = cube.pop(16, 16, "f16", **there)
        both = [cube.op("tmov", [tile], cube.tile(16, 16, "f16", loc)) for loc in ("left", "right")]
        cube.free(**there)
        cube.push(cube.op("tmatmul", both, cube.tile(16, 16, loc="acc")), **back)
    k, first = vector, vector.arith("muli", vector.launcher("subblock_idx"), 8)
    corner, sizes = ((first, 0), (8, 16)) if split == 1 else ((0, first), (16, 8))
    with k.loop(0, count) as i:
        at = (i, *corner), (1, *sizes)
        k.push(k.load(x_view, k.tile(16, 16, "f16", valid=sizes), *at), **there)
        k.store(k.pop(*sizes, **back), y_view, *at)
        k.free(**back)
    return cube, vector, x[:count].astype("f4") @ x[:count]


@pytest.mark.parametrize("count", range(6))
@pytest.mark.parametrize("slots", [1, 2, 3])
def test_a_fifo_ends_without_credit_left_over(ptosim, count, slots):
    cube, vector, want = echo(count, slots=slots)
    assert_array_equal(run(ptosim, cube, vector)["y"][:count], want)


@pytest.mark.parametrize(
    "options", [{}, {"split": 2}, {"separate": True}, {"slots": 8, "local_slots": 1}]
)
def test_a_fifo_goes_round_its_ring(ptosim, options):
    cube, vector, want = echo(37, **options)
    assert_array_equal(run(ptosim, vector, cube)["y"][:37], want)


def test_a_pop_without_a_push_is_a_deadlock_at_its_line(ptosim):
    cube, vector, _ = echo(3)
    vector.pop(8, 16, split=1)
    found = dict(faults(ptosim, cube, vector))
    assert line_of(ptosim, "tpop_from_aic", 1) in found["deadlock"]


def test_a_tile_larger_than_its_slot_is_a_fault(ptosim):
    cube, vector, _ = echo(1)
    words = command(ptosim, module(cube, vector).replace("slot_size = 1024", "slot_size = 512"))
    assert "1024 bytes, but slot_size is 512" in ptosim(*words, status=1).stderr


def test_rows_that_nothing_wrote_are_followed_through_a_fifo(ptosim):
    cube, vector, _ = echo(2)
    cube.body = [
        re.sub(r"valid_row = \S+(?=.*loc=left)", f"valid_row = {cube.constant(9)}", line)
        for line in cube.body
    ]
    [warning] = ptosim.json(*command(ptosim, module(cube, vector)))["warnings"]
    assert "reaches tensor y" in warning["message"]
    assert line_of(ptosim, "tpop_from_aic") in warning["message"]
