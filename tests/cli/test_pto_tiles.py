"""Each tile operation of a .pto file against NumPy, and the ways that tiles share bytes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pto_writer import Function, faults, from_bf16, line_of, noise, run, tile_type, to_bf16

A, B, C = (noise(8, 72, seed=seed) for seed in range(3))
POSITIVE = np.abs(A) + 0.5
COLUMN, ROW = noise(8, 1), noise(1, 72)
INTEGERS, SHIFTS = (A * 1000).astype(np.int32), (np.abs(B) * 4).astype(np.int32)
BLOCKS_REVERSED = ROW[0, :64].reshape(8, 8)[::-1].reshape(1, 64)
TMP = "tmp"
BY_NAME = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
REDUCTIONS = {"sum": np.sum, "max": np.max, "min": np.min, "prod": np.prod}

OPERATIONS = [
    *((f"t{name}", [A, B], f(A, B)) for name, f in BY_NAME.items()),
    *((f"t{name}s", [A, 0.75], f(A, 0.75)) for name, f in BY_NAME.items()),
    *((f"trowexpand{name}", [A, COLUMN], f(A, COLUMN)) for name, f in BY_NAME.items()),
    *((f"tcolexpand{name}", [A, ROW], f(A, ROW)) for name, f in BY_NAME.items()),
    *((f"trow{name}", [A, TMP], f(A, 1, keepdims=True)) for name, f in REDUCTIONS.items()),
    *((f"tcol{name}", [A], f(A, 0, keepdims=True)) for name, f in REDUCTIONS.items()),
    *((f"t{name}", [INTEGERS, SHIFTS], f(INTEGERS, SHIFTS)) for name, f in BITWISE.items()),
    *((f"t{name}s", [INTEGERS, 85], f(INTEGERS, 85)) for name, f in BITWISE.items()),
    *((f"tpart{name}", [A, B], BY_NAME[name](A, B)) for name in ("add", "mul", "max", "min")),
    ("tadd", [A.astype("f2")[:, :64]] * 2, 2 * A.astype("f2")[:, :64]),
    ("tmul", [INTEGERS, SHIFTS], INTEGERS * SHIFTS),
    ("tdivs", [3.0, A], 3 / A),
    ("tabs", [A], np.abs(A)),
    ("tneg", [A], -A),
    ("trelu", [A], np.maximum(A, 0)),
    ("texp", [A], np.exp(A)),
    ("tlog", [POSITIVE], np.log(POSITIVE)),
    ("tsqrt", [POSITIVE], np.sqrt(POSITIVE)),
    ("trecip", [A], 1 / A),
    ("trsqrt", [POSITIVE], POSITIVE**-0.5),
    ("trsqrt", [POSITIVE, TMP], POSITIVE**-0.5),
    ("tmov", [A], A),
    ("trowsum", [A], A.sum(1, keepdims=True)),
    ("trowexpand", [COLUMN], COLUMN + 0 * A),
    ("tcolexpand", [ROW], ROW + 0 * A),
    ("trowexpandmul", [A, COLUMN, TMP], A * COLUMN),
    ("trowexpandmul", [A, B[:, :8]], A * np.tile(B[:, :8], 9)),
    ("trowexpandexpdif", [A, COLUMN], np.exp(A - COLUMN)),
    ("tcolexpandexpdif", [A, ROW], np.exp(A - ROW)),
    ("tconcat", [A[:, :24], B], np.hstack([A[:, :24], B])),
    ("ttrans", [A, TMP], A.T),
    ("ttrans", [A], A.T),
    ("ttrans", [ROW], ROW.T),
    ("tgather", [A, SHIFTS * 70, TMP], A.ravel()[SHIFTS * 70]),
    ("tmuls", [COLUMN, 2.0], COLUMN * 2),
    ("texpands", [1.5], np.full((8, 1), 1.5, "f4")),
    ("texpands", [1.5], np.full((2, 16), 1.5, "f2")),
    ("texpands", [1.5], to_bf16(np.full((2, 16), 1.5))),
    ("texpands", [-7], np.full((2, 8), -7, "i4")),
    ("tnot", [INTEGERS], ~INTEGERS),
    ("tshl", [INTEGERS, SHIFTS], INTEGERS << SHIFTS),
    ("tshr", [INTEGERS, SHIFTS], INTEGERS >> SHIFTS),
    ("tshls", [INTEGERS, 3], INTEGERS << 3),
    ("tshrs", [INTEGERS, 3], INTEGERS >> 3),
    ("tfmod", [A, POSITIVE], np.fmod(A, POSITIVE)),
    ("tfmods", [A, 0.75], np.fmod(A, 0.75)),
    ("trem", [B, POSITIVE, TMP], B % POSITIVE),
    ("trems", [A, 0.75, TMP], A % 0.75),
    ("tpow", [POSITIVE, B, TMP], POSITIVE**B),
    ("tpows", [POSITIVE, 1.5, TMP], POSITIVE**1.5),
    ("tprelu", [A, B, TMP], np.where(A > 0, A, A * B)),
    ("tlrelu", [A, 0.125], np.where(A > 0, A, A / 8)),
    ("taddc", [A, B, C], A + B + C),
    ("tsubc", [A, B, C], A - B + C),
    ("taddsc", [A, 0.5, B], A + 0.5 + B),
    ("tsubsc", [A, 0.5, B], A - 0.5 + B),
    ("tsubrelu", [A, B], np.maximum(A - B, 0)),
    ("taddreluconv", [A[:, :64], B[:, :64]], np.maximum(A + B, 0)[:, :64].astype("f2")),
    ("tsubreluconv", [A[:, :64], B[:, :64]], np.maximum(A - B, 0)[:, :64].astype("f2")),
    ("trowargmax", [A, TMP], A.argmax(1, keepdims=True).astype("i4")),
    ("trowargmin", [A, TMP], A.argmin(1, keepdims=True).astype("i4")),
    ("tcolargmax", [A, TMP], A.argmax(0, keepdims=True).astype("i4")),
    ("tcolargmin", [A, TMP], A.argmin(0, keepdims=True).astype("i4")),
    ("tpairreducesum", [A[:, :64]], A[:, 0:64:2] + A[:, 1:64:2]),
    ("ttri", [1], np.tri(8, 8, 1, "f4")),
    ("tscatter", [ROW, np.arange(72, dtype="i4")[None, ::-1]], ROW[:, ::-1]),
    ("tgatherb", [ROW, np.arange(224, -1, -32, "i4")[None]], BLOCKS_REVERSED),
]


def operand(k, number, given):
    if isinstance(given, np.ndarray):
        return k.loaded(f"x{number}", np.ascontiguousarray(given))
    if given is TMP:
        return k.tile(8, 128)
    return k.constant(given, "i32") if isinstance(given, int) else given


def apply(ptosim, name, ins, like, **attributes):
    k = Function()
    ins = [operand(k, i, given) for i, given in enumerate(ins)]
    k.output("y", k.op(name, ins, k.loaded("before", np.ones_like(like)), **attributes))
    return run(ptosim, k)["y"]


@pytest.mark.parametrize(("name", "ins", "want"), OPERATIONS, ids=[row[0] for row in OPERATIONS])
def test_operation(ptosim, name, ins, want):
    assert_allclose(apply(ptosim, name, ins, want), want, rtol=2e-5, atol=1e-5)


UPDATES = [
    ("taxpy", [A, 0.5], 1 + A / 2),
    ("tmuladddst", [A, B], 1 + A * B),
    ("tfusedmuladd", [A, B], A + B),
    ("tfusedmuladdrelu", [A, B], np.maximum(A + B, 0)),
]


@pytest.mark.parametrize(("name", "ins", "want"), UPDATES, ids=[row[0] for row in UPDATES])
def test_an_operation_that_reads_its_destination(ptosim, name, ins, want):
    assert_allclose(apply(ptosim, name, ins, want), want, atol=1e-6)


@pytest.mark.parametrize("ins", [[5], [5, TMP]])
@pytest.mark.parametrize(("descending", "step"), [("false", 1), ("true", -1)])
def test_tci(ptosim, ins, descending, step):
    want = (5 + step * np.arange(24, dtype="i4"))[None]
    got = apply(ptosim, "tci", ins, want, after=f"{{descending = {descending}}}")
    assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("pattern", "first", "step"),
    [("0101", 0, 2), ("1010", 1, 2), ("0001", 0, 4), ("0010", 1, 4)]
    + [("0100", 2, 4), ("1000", 3, 4), ("1111", 0, 1)],
)
def test_tgather_by_pattern(ptosim, pattern, first, step):
    k, want = Function(), A[:, :64][:, first::step]
    inside = f", {{maskPattern = #pto.mask_pattern<P{pattern}>}}"
    picked = k.op("tgather", [k.loaded("x", A[:, :64].copy())], k.tile(*want.shape), inside=inside)
    k.body[-1] = k.body[-1].replace(") outs", ', "row") outs' if first % 2 else ") outs")
    k.output("y", picked)
    assert_array_equal(run(ptosim, k)["y"], want)


@pytest.mark.parametrize("mode", ["eq", "ne", "lt", "le", "gt", "ge", None])
def test_compare_and_select(ptosim, mode):
    k, x, other = Function(), np.round(A[:, :64]), np.round(B[:, :64])
    a, b = k.loaded("a", x), k.loaded("b", other)
    inside = f" {{cmpMode = #pto<cmp {mode}>}}" if mode else ""
    mask = k.op("tcmp", [a, b], k.tile(8, 32, "ui8", valid=(8, 8)), inside=inside)
    k.output("bits", mask, (8, 8))
    k.output("y", k.op("tsel", [mask, a, b, k.tile(1, 8)], k.tile(8, 64)))
    k.op("tcmps", [a, k.constant(1.0, "f32")], mask, inside=inside)
    k.output("z", k.op("tsels", [mask, b, k.tile(1, 8), 9.0], k.tile(8, 64)))
    got, compare = run(ptosim, k), getattr(x, f"__{mode or 'eq'}__")
    assert_array_equal(got["bits"], np.packbits(compare(other), 1, bitorder="little"))
    assert_array_equal(got["y"], np.where(compare(other), x, other))
    assert_array_equal(got["z"], np.where(compare(1), other, 9))


def test_attributes_that_only_choose_a_method_are_accepted(ptosim):
    want = A.sum(0, keepdims=True)
    got = apply(ptosim, "tcolsum", [A, TMP], want, inside=" {isBinary = true}")
    assert_allclose(got, want, atol=1e-5)
    after = "{precisionType = #pto<div_precision high_precision>}"
    assert_allclose(apply(ptosim, "tdiv", [A, B], A, after=after), A / B, rtol=1e-6)


TIES = [2.5, -2.5, 3.5, 1.25, -1.75, 0.5, 7, -0.25]
BF16_TIES = np.array([0x3F808000, 0x3F818000, 0xBF808000, 0x3F808001] * 2, "u4").view("f4")
CONVERSIONS = [
    ("RINT", TIES, "f4", [2, -2, 4, 1, -2, 0, 7, 0], "i4"),
    ("CAST_RINT", TIES, "f4", [2, -2, 4, 1, -2, 0, 7, 0], "i4"),
    ("NONE", TIES, "f4", [2, -2, 4, 1, -2, 0, 7, 0], "i4"),
    (None, TIES, "f4", [2, -2, 4, 1, -2, 0, 7, 0], "i4"),
    ("ROUND", TIES, "f4", [3, -3, 4, 1, -2, 1, 7, 0], "i4"),
    ("FLOOR", TIES, "f4", [2, -3, 3, 1, -2, 0, 7, -1], "i4"),
    ("CEIL", TIES, "f4", [3, -2, 4, 2, -1, 1, 7, 0], "i4"),
    ("TRUNC", TIES, "f4", [2, -2, 3, 1, -1, 0, 7, 0], "i4"),
    ("ODD", [2048.5, 2050, 2051, 4] * 2, "f4", [2050, 2050, 2050, 4] * 2, "f2"),
    ("RINT", BF16_TIES, "f4", [0x3F80, 0x3F82, 0xBF80, 0x3F81] * 2, "u2"),
    ("ROUND", BF16_TIES, "f4", [0x3F81, 0x3F82, 0xBF81, 0x3F81] * 2, "u2"),
    ("ROUND", to_bf16(np.array(TIES)), "u2", TIES, "f4"),
    ("ROUND", [2**24 + 1, -3] * 4, "i4", [2**24 + 2, -3] * 4, "f4"),
    ("NONE", [2**24 + 1, -3] * 4, "i4", [2**24, -3] * 4, "f4"),
    ("ROUND", [2049, -127] * 4, "i4", [2050, -127] * 4, "f2"),
    ("TRUNC", [200.7, -3.9] * 4, "f2", [-56, -3] * 4, "i1"),
    ("TRUNC>, satmode = #pto<saturation_mode OFF", [200.7] * 8, "f2", [-56] * 8, "i1"),
    ("TRUNC>, satmode = #pto<saturation_mode ON", [200.7, -300] * 4, "f2", [127, -128] * 4, "i1"),
]


@pytest.mark.parametrize(("mode", "given", "source", "want", "target"), CONVERSIONS)
def test_tcvt(ptosim, mode, given, source, want, target):
    given, want = np.tile(np.array(given, source), (2, 4)), np.tile(np.array(want, target), (2, 4))
    inside = f"{{rmode = #pto<round_mode {mode}>}}" if mode else ""
    ins = [given, TMP] if mode == "FLOOR" else [given]
    assert_array_equal(apply(ptosim, "tcvt", ins, want, inside=inside), want)


def test_quantise_and_back(ptosim):
    k, scale, offset = Function(), np.abs(COLUMN) * 20 + 1, np.round(COLUMN * 3)
    by_row = [k.loaded("scale", scale), k.loaded("offset", offset)]
    small = k.op("tquant", [k.loaded("x", A[:, :64].copy()), *by_row], k.tile(8, 64, "i8"))
    k.output("y", k.op("tdequant", [small, *by_row], k.tile(8, 64)))
    assert_allclose(run(ptosim, k)["y"], (np.rint(A[:, :64] * scale + offset) - offset) * scale)


def test_operations_with_several_results(ptosim):
    k = Function()
    a, b, i, j = map(k.loaded, "abij", [A, B, INTEGERS, SHIFTS])
    low, high, even, odd, best = (k.tile(8, 72) for _ in range(5))
    where = k.tile(8, 72, "i32")
    k.op("tinterleave", [a, b], low, high)
    k.op("tdeinterleave", [low, high], even, odd)
    k.op("tpartargmax", [a, b, i, j], best, where)
    for name, tile in {"low": low, "odd": odd, "best": best, "where": where}.items():
        k.output(name, tile)
    got = run(ptosim, k)
    assert_array_equal(got["low"], np.stack([A, B], 2).reshape(8, -1)[:, :72])
    assert_array_equal(got["odd"], B)
    assert_array_equal(got["best"], np.maximum(A, B))
    assert_array_equal(got["where"], np.where(A >= B, INTEGERS, SHIFTS))


def test_a_sort_from_runs_and_merges(ptosim):
    k, x = Function(), noise(1, 256)
    index = k.op("tci", [k.constant(0, "i32")], k.tile(1, 256, "ui32"))
    runs = k.op("tsort32", [k.loaded("x", x), index], k.tile(1, 512))
    halves = k.op("tmrgsort", [runs, k.constant(64, "i32")], k.tile(1, 512))
    lists = [k.subview(halves, (0, start), (1, 256)) for start in (0, 256)]
    counts = k.constant("dense<0>", "vector<4xi16>")
    merged = k.tile(1, 512)
    k.op("tmrgsort", [*lists, k.tile(1, 512)], merged, counts, inside=" {exhausted = false}")
    k.output("y", merged)
    records = run(ptosim, k)["y"][0]
    assert_array_equal(records[::2], np.sort(x[0])[::-1])
    assert_array_equal(records[1::2].view("i4"), np.argsort(-x[0]))


def test_trandom_and_thistogram(ptosim):
    k = Function()
    words = k.op("trandom", [k.constant(0, "i32")] * 6, k.tile(1, 64, "ui32"))
    k.output("words", words)
    k.output("counts", k.op("thistogram", [words], k.tile(1, 256, "i32"), after="{byte = 3}"))
    got = run(ptosim, k)
    assert got["words"][0, 0] == 0x6627E8D5  # Philox4x32-10 of zeros
    assert_array_equal(got["counts"][0], np.bincount(got["words"][0] >> 24, minlength=256))


def test_rows_gathered_and_scattered_by_index(ptosim):
    k, picks = Function(), np.array([[6, 0, 3, 7, 1, 2, 5, 4]], "i4")
    index = k.loaded("picks", picks)
    rows = k.op("mgather", [k.window(k.tensor("x", A)), index], k.tile(8, 72))
    k.op("mscatter", [rows, index], k.window(k.tensor("z", 0 * A)))
    k.output("y", rows)
    got = run(ptosim, k)
    assert_array_equal(got["y"], A[picks[0]])
    assert_array_equal(got["z"], A)


@pytest.mark.parametrize("name", ["tfillpad", "tfillpad_inplace"])
@pytest.mark.parametrize(("pad", "value"), [(1, 0), (2, np.inf), (3, -np.inf)])
@pytest.mark.parametrize(("rows", "cols"), [(5, 19), (8, 0), (0, 0)])
def test_tfillpad_in_place_after_set_validshape(ptosim, name, pad, value, rows, cols):
    k = Function()
    x = k.loaded("x", A)
    k.set_valid(x, rows, cols)
    k.output("y", k.op(name, [x], k.over(x, pad=pad)))
    want = np.full_like(A, value)
    want[:rows, :cols] = A[:rows, :cols]
    assert_array_equal(run(ptosim, k)["y"], want)


def test_a_padded_load_fills_its_last_block(ptosim):
    k = Function()
    tile = k.load(k.tensor("x", A), k.tile(8, 8, valid=(8, 3), pad=3), sizes=(8, 3))
    k.output("y", k.op("trowmax", [k.over(tile)], k.tile(8, 1)))
    assert_array_equal(run(ptosim, k)["y"], A[:, :3].max(1, keepdims=True))


def test_windows_of_each_rank(ptosim):
    k, x = Function(), noise(2, 3, 2, 4, 24)
    tile = k.load(k.tensor("x", x), k.tile(8, 16), (0, 1, 1, 0, 8), (2, 1, 1, 4, 16))
    k.store(tile, k.tensor("y", np.zeros((2, 5, 16), "f4")), (0, 1, 0), (2, 4, 16))
    k.store(k.over(tile, 1, 16), k.tensor("z", np.zeros(20, "f4")), (4,), (16,))
    k.store(k.over(tile, 1, 8, valid=(1, 1)), k.tensor("w", np.zeros((4, 1), "f4")), (2, 0), (1, 1))
    got = run(ptosim, k)
    assert_array_equal(got["y"][:, 1:], x[:, 1, 1, :, 8:])
    assert not got["y"][:, 0].any()
    assert_array_equal(got["z"][4:], x[0, 1, 1, 0, 8:])
    assert_array_equal(got["w"][:, 0], [0, 0, x[0, 1, 1, 0, 8], 0])


@pytest.mark.parametrize(("kind", "want"), [("add", B + A + A + A), ("max", np.maximum(A, B))])
def test_blocks_may_store_atomically_to_one_place(ptosim, kind, want):
    k = Function()
    after = f"{{atomicType = #pto<atomic_type atomic_{kind}>}}"
    k.store(k.loaded("x", A), k.tensor("y", B), after=after)
    assert_array_equal(run(ptosim, k, options="--blocks 3")["y"], want)


def test_a_subview_keeps_its_parents_pitch_but_not_its_valid_size(ptosim):
    k = Function()
    x = k.loaded("x", A)
    left, right = k.subview(x, (0, 0), (4, 32)), k.subview(x, (4, 40), (4, 32))
    k.set_valid(x, 1, 1)
    k.op("tadd", [left, right], k.subview(x, (4, 40), (4, 32), valid=(3, 20)))
    k.op("tmov", [k.subview(left, (1, 8), (2, 8))], k.subview(x, (0, 64), (4, 8)))
    k.output("y", k.over(x))
    want = A.copy()
    want[4:7, 40:60] += A[:3, :20]
    want[:2, 64:] = A[1:3, 8:16]
    assert_array_equal(run(ptosim, k)["y"], want)


def test_a_source_is_read_beyond_its_own_valid_region(ptosim):
    k = Function()
    x = k.loaded("x", A)
    k.output("y", k.op("tneg", [k.over(x, valid=(2, 3))], k.tile(8, 72)))
    assert_array_equal(run(ptosim, k)["y"], -A)


def test_work_in_place(ptosim):
    k, x = Function(), from_bf16(to_bf16(A[:, :64]))
    wide = k.loaded("x", x)
    part = k.op("textract", [wide, 2, 16], k.over(wide, 6, 48))
    k.output("y", k.convert(part, k.over(part, dtype="bf16")))
    assert_array_equal(from_bf16(run(ptosim, k)["y"]), x[2:, 16:])


def test_tinsert(ptosim):
    k, want = Function(), A.copy()
    k.output("y", k.op("tinsert", [k.loaded("b", B[:2, :16].copy()), 3, 8], k.loaded("a", A)))
    want[3:5, 8:24] = B[:2, :16]
    assert_array_equal(run(ptosim, k)["y"], want)


def test_treshape_bitcast_and_tassign(ptosim):
    k = Function()
    x = k.loaded("x", A)
    flat, bits = tile_type(1, 576, valid=(1, 576)), tile_type(1, 576, "i32", valid=(1, 100))
    row = k.define(f"pto.treshape {x} : {x.type} -> {flat}", flat)
    k.output("y", k.define(f"pto.bitcast {row} : {flat} -> {bits}", bits, dtype="i32"), (1, 100))
    moved = f"pto.tassign {k.tile(1, 72)}, {k.constant(288, 'i64')}"
    k.output(
        "z",
        k.define(
            f"{moved} : {tile_type(1, 72)} -> {tile_type(1, 72)}", tile_type(1, 72), dtype="f32"
        ),
        (1, 72),
    )
    got = run(ptosim, k)
    assert_array_equal(got["y"][0], A.ravel()[:100].view("i4"))
    assert_array_equal(got["z"][0], A[1])


def test_tgetval_and_tsetval_count_through_the_storage(ptosim):
    k = Function()
    x, column = k.loaded("x", A), k.loaded("column", COLUMN)
    for source, position in [(k.subview(x, (2, 8), (4, 8)), 73), (column, 5)]:
        ins = f"{source}, {k.constant(position)} : {source.type}, index"
        value = k.define(f"pto.tgetval ins({ins}) outs : f32", "f32")
        k.op("tsetval", [position + 72, k.arith("addf", value, 1.0)], x)
    k.line(f"pto.tprint ins({x} : {x.type})")
    k.output("y", k.op("tneg", [x], k.over(x)))
    want = A.copy()
    want[2, 1], want[1, 5] = A[3, 9] + 1, COLUMN[5, 0] + 1
    assert_array_equal(run(ptosim, k)["y"], -want)


def test_empty_tiles_do_nothing_wherever_their_windows_lie(ptosim):
    k = Function()
    x = k.load(k.tensor("x", A), k.tile(8, 72, valid=(0, 0)), (100, 0), (8, 72))
    k.op("trowmax", [x, k.tile(8, 72)], k.tile(8, 1, valid=(0, 0)))
    k.op("trecip", [x], x)
    k.op("trowsum", [k.subview(x, (0, 8), (8, 8))], k.tile(8, 1, valid=(0, 1)))
    k.store(x, k.tensor("y", B), sizes=(0, 72))
    got = run(ptosim, k)
    assert_array_equal(got["y"], B)
    assert got["report"]["instructions"] == 0


def to_l0(k, name, contents, loc, **options):
    staged = k.loaded(name, contents, loc="mat")
    return k.op("tmov", [staged], k.tile(*contents.shape, staged.dtype, loc, **options))


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "i8"])
def test_tmatmul_of_each_dtype(ptosim, dtype):
    k, a, b = Function("cube"), np.round(noise(32, 64) * 9), np.round(noise(64, 96) * 9)
    pack = (
        to_bf16
        if dtype == "bf16"
        else lambda x: x.astype({"f32": "f4", "f16": "f2"}.get(dtype, "i1"))
    )
    left, right = to_l0(k, "a", pack(a), "left", layout="NZ"), to_l0(k, "b", pack(b), "right")
    total = k.op("tmatmul", [left, right], k.tile(32, 96, "i32" if dtype == "i8" else "f32", "acc"))
    k.output("y", k.op("tmatmul.acc", [total, left, right], k.over(total)))
    assert_array_equal(run(ptosim, k)["y"], 2 * a @ b)


SMALL_A, SMALL_B = (np.round(noise(32, 32, seed=seed) * 4).astype("f2") for seed in range(2))
PRODUCT = SMALL_A.astype("f4") @ SMALL_B


def small_product(k, name="tmatmul"):
    operands = [to_l0(k, "a", SMALL_A, "left"), to_l0(k, "b", SMALL_B, "right")]
    return k.op(name, operands, k.tile(32, 32, loc="acc"))


def test_tmatmul_takes_its_sizes_from_its_sources_and_fills_a_subview(ptosim):
    k = Function("cube")
    left = to_l0(k, "a", SMALL_A[:16], "left", valid=(5, 20), more=", compact=1")
    right = to_l0(k, "b", SMALL_B, "right", valid=(32, 24))
    whole = k.tile(16, 64, loc="acc", valid=(0, 0))
    k.op("tmatmul", [left, right], k.subview(whole, (0, 32), (16, 32)))
    k.output("y", k.subview(whole, (0, 32), (16, 32), valid=(5, 24)), (5, 24))
    assert_array_equal(run(ptosim, k)["y"], SMALL_A[:5, :20].astype("f4") @ SMALL_B[:20, :24])


def test_a_tail_may_be_extracted_into_a_tile_that_overhangs_the_source(ptosim):
    k = Function("cube")
    staged = k.loaded("a", SMALL_A, loc="mat")
    left = k.op("textract", [staged, 0, 16], k.tile(32, 32, "f16", "left", (32, 16)))
    k.output(
        "y", k.op("tmatmul", [left, to_l0(k, "b", SMALL_B, "right")], k.tile(32, 32, loc="acc"))
    )
    assert_array_equal(run(ptosim, k)["y"], SMALL_A[:, 16:].astype("f4") @ SMALL_B[:16])
    k.op("textract", [staged, 0, 16], k.over(left))
    assert faults(ptosim, k)[0][0] == "bounds"


def test_an_nz_tile_is_the_transpose_of_a_zn_tile_at_its_address(ptosim):
    k, weight = Function("cube"), np.round(noise(48, 64) * 4).astype("f2")
    turned = k.over(k.loaded("w", weight, loc="mat"), 64, 48, layout="ZN")
    right = k.op("textract", [turned, 32, 16], k.tile(32, 32, "f16", "right"))
    left = to_l0(k, "a", SMALL_A, "left")
    k.output("y", k.op("tmatmul", [left, right], k.tile(32, 32, loc="acc")))
    assert_array_equal(run(ptosim, k)["y"], SMALL_A.astype("f4") @ weight.T[32:, 16:])


@pytest.mark.parametrize(("name", "rows"), [("tmatmul", 32), ("tgemv", 1)])
def test_bias_and_accumulation(ptosim, name, rows):
    k, bias = Function("cube"), np.round(ROW[:, :32] * 9)
    left, right = to_l0(k, "a", SMALL_A, "left", valid=(rows, 32)), to_l0(k, "b", SMALL_B, "right")
    table = k.op("tmov", [k.loaded("c", bias, loc="mat", layout="ND")], k.tile(1, 32, loc="bias"))
    total = k.op(f"{name}.bias", [left, right, table], k.tile(32, 32, loc="acc", valid=(rows, 32)))
    k.output("y", k.op(f"{name}.acc", [total, left, right], total), (rows, 32))
    assert_array_equal(run(ptosim, k)["y"], 2 * PRODUCT[:rows] + bias)


def test_the_accumulator_leaves_narrowed_clamped_or_scaled(ptosim):
    k = Function("cube")
    total = small_product(k)
    relu = "{reluPreMode = #pto<relu_pre_mode normal_relu>}"
    k.store(total, k.tensor("half", 0 * SMALL_A), after=relu)
    k.store(total, k.tensor("brain", to_bf16(0 * SMALL_A)))
    words = np.full((1, 32), np.float32(0.125).view("i4"), "i8")
    staged = k.loaded("words", words, loc="mat", layout="ND")
    scales = k.op("tmov", [staged], k.tile(1, 32, "i64", "scaling"))
    k.op("tstore_fp", [total, scales], k.window(k.tensor("each", np.zeros((32, 32), "i1"))))
    word = k.constant(int(words[0, 0]), "i64")
    k.op("tstore", [total, word], k.window(k.tensor("all", np.zeros((32, 32), "i1"))))
    again = k.op("tmov", [total], k.tile(32, 32, "f16", "mat"))
    k.output("y", again)
    got = run(ptosim, k)
    assert_array_equal(got["half"], np.maximum(PRODUCT, 0))
    assert_allclose(from_bf16(got["brain"]), PRODUCT, rtol=2**-8)
    assert_array_equal(got["each"], np.rint(PRODUCT / 8))
    assert_array_equal(got["all"], got["each"])
    assert_array_equal(got["y"], PRODUCT)


def test_timg2col(ptosim):
    k, image = Function("cube"), SMALL_A[:16, :16].copy()  # 4 x 4 pixels of 16 channels
    geometry = [4, 4, 1, 2, 1, 1, 1, 1, 0, 0, 0, 1]  # a 1 x 2 kernel, padded on the right
    ins = [k.loaded("x", image, loc="mat"), 0, 0, 0.0, *geometry]
    patches = k.op("timg2col", ins, k.tile(16, 32, "f16", "left"))
    right = to_l0(k, "b", SMALL_B, "right")
    k.output("y", k.op("tmatmul", [patches, right], k.tile(16, 32, loc="acc")))
    padded = np.pad(image.reshape(4, 4, 16), [(0, 0), (0, 1), (0, 0)]).astype("f4")
    want = np.dstack([padded[:, :4], padded[:, 1:]]).reshape(16, 32) @ SMALL_B
    assert_array_equal(run(ptosim, k)["y"], want)


MISUSES = [
    ("alias", "trecip", lambda k, x: k.op("trecip", [x], k.over(x))),
    ("scratch", "trowmax", lambda k, x: k.op("trowmax", [x, k.tile(8, 1)], k.tile(8, 1))),
    ("shape", "tneg", lambda k, x: k.op("tneg", [x], k.tile(8, 72, valid=(-12, 72)))),
    ("shape", "tneg", lambda k, x: k.op("tneg", [x], k.tile(8, 72, valid=(2**40, 72)))),
    ("shape", "tstore", lambda k, x: k.output("y", x, (8, 64))),
    ("bounds", "tneg", lambda k, x: k.op("tneg", [x], k.tile(8, 72, addr=196000))),
    ("bounds", "tstore", lambda k, x: k.store(x, k.tensor("y", A), (1, 0))),
    ("bounds", "subview", lambda k, x: k.subview(x, (6, 0), (4, 8))),
    ("bounds", "tsetval", lambda k, x: k.op("tsetval", [8 * 72, 1.0], x)),
    ("alignment", "tneg", lambda k, x: k.op("tneg", [k.subview(x, (0, 4), (8, 8))], k.tile(8, 8))),
]


@pytest.mark.parametrize(("kind", "culprit", "misuse"), MISUSES)
def test_a_misuse_is_a_fault_at_its_line(ptosim, kind, culprit, misuse):
    k = Function()
    misuse(k, k.loaded("x", A))
    [(found, message)] = faults(ptosim, k)
    assert found == kind and line_of(ptosim, f"pto.{culprit}") in message


def test_the_cube_cannot_add_to_another_accumulator(ptosim):
    k = Function("cube")
    total = small_product(k)
    operands = [k.tile(32, 32, "f16", loc, addr=0) for loc in ("left", "right")]
    k.op("tmatmul.acc", [total, *operands], k.tile(32, 32, loc="acc"))
    [(kind, message)] = faults(ptosim, k)
    assert kind == "alias" and line_of(ptosim, "tmatmul.acc") in message
