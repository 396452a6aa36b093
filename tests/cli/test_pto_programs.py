"""The scalar part of a .pto file: literals, control flow, calls, arguments and placement."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pto_writer import DTYPES, Function, command, faults, line_of, module, noise, run, run_text

X = noise(8, 64)


def evaluate(ptosim, body, type="i64"):
    """What `body` leaves in %r."""
    text = f"""func.func @f(%y: !pto.ptr<{type}, gm>) {{
      %0 = arith.constant 0 : index  %1 = arith.constant 1 : index  %7 = arith.constant 7 : index
      %a = arith.constant -7 : i64  %b = arith.constant 2 : i64
      %u = arith.constant -2.5 : f32  %v = arith.constant 4.0e-01 : f32
      {body}
      pto.store_scalar %r, %y[%0] : <{type}>, {type}
      func.return }}"""
    return run_text(ptosim, text, {"y": np.zeros(1, DTYPES[type])})["y"][0]


@pytest.mark.parametrize(
    ("literal", "type", "want"),
    [
        ("-0x7f", "i8", -127),
        ("255", "i8", -1),
        ("40000", "i16", 40000 - 2**16),
        ("4294967295", "ui32", 2**32 - 1),
        ("-9223372036854775808", "i64", -(2**63)),
        ("-3.40282346638528860e+38", "f32", np.finfo("f4").min),
        ("0xFF800000", "f32", -np.inf),
        ("1.000488281251", "f16", 1 + 2**-10),  # by way of f32 it would be a tie, and go down
        ("1.5", "bf16", 0x3FC0),
    ],
)
def test_a_literal(ptosim, literal, type, want):
    assert evaluate(ptosim, f"%r = arith.constant {literal} : {type}", type) == want


INTEGER_RESULTS = {"addi": -5, "subi": -9, "muli": -14, "divsi": -3, "remsi": -1, "maxsi": 2}
INTEGER_RESULTS |= {"minsi": -7, "andi": 0, "ori": -5, "xori": -5, "shli": -28, "shrsi": -2}
INTEGER_RESULTS |= {"shrui": 2**62 - 2, "divui": 2**63 - 4, "remui": 1, "maxui": -7, "minui": 2}
INTEGER_RESULTS |= {"ceildivsi": -3, "floordivsi": -4}


@pytest.mark.parametrize(("op", "want"), INTEGER_RESULTS.items())
def test_integer_arithmetic(ptosim, op, want):
    assert evaluate(ptosim, f"%r = arith.{op} %a, %b : i64") == want


@pytest.mark.parametrize(
    ("op", "function"),
    [("addf", np.add), ("subf", np.subtract), ("mulf", np.multiply), ("divf", np.divide)]
    + [("remf", np.fmod), ("maximumf", max), ("minimumf", min), ("maxnumf", max), ("minnumf", min)],
)
def test_real_arithmetic(ptosim, op, function):
    want = function(np.float32(-2.5), np.float32(0.4))
    assert evaluate(ptosim, f"%r = arith.{op} %u, %v : f32", "f32") == want


@pytest.mark.parametrize(
    ("predicate", "want"),
    [("eq", "010"), ("ne", "101"), ("slt", "100"), ("sle", "110"), ("sgt", "001"), ("sge", "011")]
    + [("ult", "001"), ("ule", "011"), ("ugt", "100"), ("uge", "110")],
)
def test_a_comparison(ptosim, predicate, want):
    k = Function()
    y = k.pointer("y", np.zeros(3, "i4"))
    for i, (a, b) in enumerate([(-1, 1), (1, 1), (1, -1)]):
        holds = k.arith(f"cmpi {predicate},", k.constant(a, "i32"), b)
        k.store_scalar(k.cast(holds, "i32", "extui"), y, i)
    assert "".join(map(str, run(ptosim, k)["y"])) == want


PROGRAMS = {
    "wrapping": (
        "%m = arith.constant 2147483647 : i32 %s = arith.addi %m, %m : i32 "
        "%i = arith.index_cast %s : i32 to index %r = arith.index_cast %i : index to i64",
        -2,
    ),
    "narrowing": (
        "%w = arith.constant 0x1000000ff : index %n = arith.index_cast %w : index to i32 "
        "%t = arith.trunci %n : i32 to i8 %r = arith.extsi %t : i8 to i64",
        -1,
    ),
    "casts of reals": (
        "%f = arith.sitofp %a : i64 to f32 %p = arith.mulf %f, %u : f32 "
        "%h = arith.truncf %p : f32 to f16 %r = arith.fptosi %h : f16 to i64",
        17,
    ),
    "select": ("%t = arith.constant true %r = arith.select %t, %a, %b : i64", -7),
    "cmpf": ("%t = arith.cmpf ogt, %u, %v : f32 %r = arith.select %t, %a, %b : i64", 2),
    "odd names": ("%c-1_$.x = arith.constant -1 : i64 %r = arith.muli %c-1_$.x,%a:i64", 7),
    "yields all at once": (
        "%p, %r = scf.for %i = %0 to %7 step %1 iter_args(%x = %b, %z = %b) -> (i64, i64) {"
        "%s = arith.addi %x, %z : i64 scf.yield %s, %x : i64, i64 }",
        42,
    ),
    "no trips": (
        "%p:2 = scf.for %i = %7 to %0 step %1 iter_args(%x = %a, %z = %b) -> (i64, i64) {"
        "scf.yield %z, %x : i64, i64 } %r = arith.subi %p#0, %p#1 : i64",
        -9,
    ),
    "negative bounds": (
        "%s = arith.subi %0, %7 : index %t = arith.constant 3 : index "
        "%r = scf.for %i = %s to %1 step %t iter_args(%x = %a) -> (i64) {"
        "%n = arith.index_cast %i : index to i64 scf.yield %n : i64 }",
        -1,
    ),
    "siblings reuse a name": (
        "%t = arith.constant false scf.if %t { scf.yield } %r = scf.if %t -> (i64) {"
        "%n = arith.addi %a, %a : i64 scf.yield %n : i64 } else {"
        "%n = arith.muli %a, %a : i64 scf.yield %n : i64 }",
        49,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_scalar_program(ptosim, name):
    body, want = PROGRAMS[name]
    assert evaluate(ptosim, body) == want


@pytest.mark.parametrize(
    ("step", "kind", "culprit"), [(0, "shape", "scf.for"), (1, "undefined", "divsi")]
)
def test_a_scalar_fault_names_its_line(ptosim, step, kind, culprit):
    k = Function()
    with k.loop(0, 4, step) as i:
        k.arith("divsi", i, i)
    [(found, message)] = faults(ptosim, k)
    assert found == kind and line_of(ptosim, culprit) in message


def test_scalar_work_takes_time_unless_it_is_constant(ptosim):
    def cycles(trips, varies):
        k = Function()
        with k.loop(0, trips) as i:
            k.arith("muli", i if varies else k.constant(3), 5)
        return run(ptosim, k)["report"]["cycles"]

    assert cycles(10, False) < cycles(10000, False) < cycles(10000, True)


OLDEST = r"""
!tile = !pto.tile_buf<loc=vec, dtype=f32, rows=8, cols=32, blayout=row_major, v_row=8, v_col=32,
                      slayout=none_box, fractal=512, pad=0>
!half = !pto.tile_view<8x32xf32>
#kind = #pto.kernel_kind<vector>
module @m attributes {"pto.device-spec" = "Ascend910B1", note = "a \"b\" // c", n = [1, [2.0]]} {
  func.func @f(%flip: i1, %x: !pto.ptr<f32> {llvm.noalias}, %y: !pto.ptr<f32> loc("a":1:2))
      attributes {hacc.entry, pto.kernel_kind = #kind, pto.auto_sync_tail_hint = "all", peer = @f} {
    %0 = arith.constant 0 : index
    %v = pto.make_tensor_view %x, shape = [8, 64] strides = [64, 1] : !pto.tensor_view<2xf32>
    %w = pto.make_tensor_view %y, shape = [8, 32], strides = [32, 1] : !pto.tensor_view<8x32xf32>
    %a = pto.alloc_tile : !tile
    %b = pto.alloc_tile : <vec, 8x32xf32> loc(#there)
    %left = pto.subview %v, offsets = [%0, %0], sizes = [8, 32] : !pto.tensor_view<2xf32> -> !half
    %right = pto.subview %v, offsets = [%0, 32], sizes = [8, 32] : !pto.tensor_view<2xf32> -> !half
    %from, %in = scf.if %flip -> (!half, !tile) { scf.yield %right, %a : !half, !tile }
                 else { scf.yield %left, %b : !half, !tile }
    pto.tload ins(%from : !half) outs(%in : <loc=vec, dtype=f32, rows=8, cols=32>)
    %out = arith.select %flip, %a, %b : !tile
    %to = pto.subview %w, offsets = [%0, %0], sizes = [8, 32] : !pto.tensor_view<8x32xf32> -> !half
    pto.tstore ins(%out : !tile) outs(%to : !half)
    return loc(fused["a", callsite("b" at "c")])
  }
}
#there = loc("k.py":3:4)
"""


@pytest.mark.parametrize("flip", [0, 1])
def test_aliases_locations_and_the_oldest_views(ptosim, flip):
    got = run_text(ptosim, OLDEST, {"x": X, "y": np.zeros((8, 32), "f4")}, {"flip": flip})
    assert_array_equal(got["y"], X[:, 32 * flip :][:, :32])


def copier(name="kernel", **options):
    k = Function(name=name, **options)
    k.output("y", k.loaded("x", X))
    return k


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "// größe\r" + text.replace("\n", "\r"),
        lambda text: "\n\n" + text.replace(" ", "\t").replace("\n", " \n\n") + "// the end",
        lambda text: text.replace("a2a3", "a3"),
    ],
)
def test_a_file_as_editors_save_it(ptosim, save):
    k = copier()
    assert_array_equal(run_text(ptosim, save(module(k)), k.inputs)["y"], X)


@pytest.mark.parametrize("mark", ["pto.entry", "pto.kernel", "hacc.entry", "pto.aicore"])
def test_the_entry_is_marked_or_chosen(ptosim, mark):
    idle, k = Function(name="idle"), copier(kind=None)
    assert "--entry: idle, kernel" in ptosim.refuses(*command(ptosim, module(idle, k)))
    assert_array_equal(
        run_text(ptosim, module(idle, k), k.inputs, options="--entry kernel")["y"], X
    )
    marked = module(idle, k).replace("f32>) {", f"f32>) attributes {{{mark}}} {{")
    assert_array_equal(run_text(ptosim, marked, k.inputs)["y"], X)


def sized_by_arguments():
    k = Function()
    x, y = (k.argument(name, "!pto.ptr<f32>", dtype="f32") for name in "xy")
    rows, gain = k.cast(k.argument("rows", "i32")), k.argument("gain", "f32")
    mine = k.arith("muli", k.launcher("block_idx"), k.arith("muli", rows, 64))
    x, y = (
        k.define(f"pto.addptr {p}, {mine} : {p.type} -> {p.type}", p.type, dtype="f32")
        for p in (x, y)
    )
    tile = k.load(k.view(x, (rows, 64), (64, 1)), k.tile(8, 64, valid=(rows, 64)))
    k.store(k.op("tmuls", [tile, gain], tile), k.view(y, (rows, 64), (64, 1)))
    return module(k)


def test_tensors_grow_with_the_arguments_and_the_blocks(ptosim):
    got = run_text(
        ptosim,
        sized_by_arguments(),
        {"x": X.ravel(), "y": 0 * X},
        {"rows": 3, "%gain": 0.5},
        "--blocks 2",
    )
    assert_array_equal(got["y"], X[:6] / 2)
    assert "512" in ptosim.refuses("run k.pto rows=3 gain=1 --blocks 3 --in x=x.npy")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gain=1", "missing scalar arguments, to be given as NAME=VALUE: rows; @kernel takes x: "),
        ("", "y: !pto.ptr<f32>, rows: i32, gain: f32"),
        ("rows=1 gain=1 cols=2", "unknown argument 'cols'"),
        ("rows=1 gain=1 rows=2", "rows is given twice"),
        ("rows=1.5 gain=1", "rows must be a value of type i32, not '1.5'"),
        ("rows=4294967296 gain=1", "rows must be a value of type i32"),
        ("rows=1 gain=1 x=x.npy", "its contents come from --in"),
        ("rows=1 gain=1 __pypto_spmd_block_idx=1", "filled from --blocks"),
        ("rows=1 gain=1 --blocks 65536", "from 1 to 65535"),
        ("rows=1 gain=1 --sync never", "auto, as-written"),
        ("rows=1 gain=1 --entry main", "no function 'main'"),
        ("rows=1 gain=1 x=99999999999x99999999999", "tensor x"),
    ],
)
def test_a_bad_launch(ptosim, words, message):
    assert message in ptosim.refuses(*command(ptosim, sized_by_arguments()), *words.split())


def test_shapes_and_first_contents(ptosim):
    k = Function()
    real, whole, bare, turned = (
        k.argument(name, f"!pto.ptr<{dtype}>", dtype=dtype)
        for name, dtype in [("real", "f32"), ("whole", "i32"), ("bare", "i64"), ("turned", "bf16")]
    )
    k.argument("unused", "!pto.ptr<i64>")
    k.view(real, (2, 3, 8), (24, 8, 1))
    k.view(real, (96,), (1,))
    k.view(whole, (3, 4), (10, 1))
    k.view(turned, (16, 48), (1, 16), "dn")
    with k.loop(0, 5) as i:
        k.load_scalar(bare, k.arith("muli", i, 3))
    shapes = {"real": (4, 3, 8), "whole": (24,), "bare": (13,), "turned": (48, 16), "unused": (0,)}
    outs = [word for name in shapes for word in ("--out", f"{name}={name}.npy")]
    ptosim(*command(ptosim, module(k)), *outs)
    got = {name: np.load(ptosim.folder / f"{name}.npy") for name in shapes}
    assert {name: array.shape for name, array in got.items()} == shapes
    assert not got["whole"].any() and got["turned"].itemsize == 2
    assert 0.9 < np.abs(got["real"]).max() <= 1
    ptosim("run k.pto bare=2x10 --seed 9 --out bare=bare.npy --out real=real.npy")
    assert np.load(ptosim.folder / "bare.npy").shape == (2, 10)
    assert (np.load(ptosim.folder / "real.npy") != got["real"]).any()


def test_an_index_from_memory_is_checked(ptosim):
    k = Function()
    row = k.cast(k.load_scalar(k.pointer("pick", np.array([8], "i4")), 0))
    k.load(k.tensor("x", X), k.tile(1, 64), (row, 0), (1, 64))
    [(kind, message)] = faults(ptosim, k)
    assert kind == "bounds" and line_of(ptosim, "tload") in message and "tensor x" in message


def test_expect_gives_the_golden_result(ptosim):
    words = command(ptosim, module(copier()), {"x": X, "y": X + 1})
    assert ptosim.json(*words, "--expect", "y=x.npy")["golden"] == "pass"
    assert ptosim.json(*words, "--expect", "y=y.npy", status=1)["golden"] == "fail"


def chain(kept):
    """Tiles of a quarter of UB: a chain of sums, of `kept` that every trip of a loop reads."""
    k, x = Function(addresses=False), np.round(noise(96, 128) * 9)
    terms = [k.loaded(f"x{i}", x) for i in range(kept)]
    y = k.tensor("y", np.zeros((2, 96, 128), "f4"))
    with k.loop(0, 2) as trip:
        total = terms[0]
        for term in terms[1:] + terms[:1] * 3:
            total = k.op("tadd", [total, term], k.tile(96, 128))
        k.store(k.op("tneg", [total], k.tile(96, 128)), y, (trip, 0, 0), (1, 96, 128))
    return k, x


def test_placement_reuses_only_tiles_that_are_dead(ptosim):
    k, x = chain(kept=2)
    assert_array_equal(run(ptosim, k)["y"], [-5 * x] * 2)
    message = ptosim.refuses(*command(ptosim, module(chain(kept=3)[0])))
    assert "does not fit in UB" in message and line_of(ptosim, "alloc_tile", 4) in message


def test_the_example(ptosim):
    text, x = (Path(__file__).parents[2] / "examples/center_rows.pto").read_text(), noise(100, 256)
    got = run_text(ptosim, text, {"x": x, "y": 0 * x}, {"rows": 100, "gain": 0.5}, "--blocks 4")
    assert_allclose(got["y"], (x - x.mean(1, keepdims=True)) / 2, atol=1e-6)
