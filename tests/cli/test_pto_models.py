"""Whole kernels of language models, built as compilers build them, in each spelling of the format.

Each returns its functions, its options, and a check of the tensors afterwards.
"""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pto_writer import Function, from_bf16, listed, module, noise, pair, run_text, to_bf16


def rows_left(k, total, first, most):
    return k.arith("maxsi", k.arith("minsi", k.arith("subi", total, first), most), 0)


def norm_and_quantise(addresses):
    """RMS norm, then INT8 with a scale for each token. The last band of tokens is ragged."""
    tokens, width, band, chunk = 21, 1024, 8, 256
    x, gain = to_bf16(noise(tokens, width)), noise(1, width)
    k = Function(addresses=addresses)
    count = k.argument("tokens", "index", tokens)
    x_view = k.view(k.pointer("x", x), (count, width), (width, 1))
    y_view = k.view(k.pointer("y", np.zeros(x.shape, "i1")), (count, width), (width, 1))
    scales = k.view(k.pointer("scale", np.zeros((tokens, 1), "f4")), (count, 1), (1, count), "dn")
    gains = k.tensor("gain", gain)
    k.argument("context", "!pto.ptr<i64>")
    start, step = (k.arith("muli", k.launcher(name), band) for name in ("block_idx", "block_num"))
    with k.loop(start, count, step) as row:
        rows = rows_left(k, count, row, band)
        part = {"valid": (rows, chunk)}

        def widened(col):
            narrow = k.load(x_view, k.tile(band, chunk, "bf16", **part), (row, col), (rows, chunk))
            return k.convert(narrow, k.tile(band, chunk, **part))

        def as_row(reduction, tile):
            column = k.tile(band, 1, valid=(rows, 1))
            return k.over(k.op(reduction, [tile, k.tile(band, chunk)], column), 1, band)

        def normalised(col):
            wide, weights = widened(col), k.load(gains, k.tile(1, chunk), (0, col), (1, chunk))
            wide = k.op("trowexpandmul", [wide, k.over(inverse, band, 1)], k.over(wide, **part))
            return k.op("tcolexpandmul", [wide, weights], k.over(wide, **part))

        total, peak = (k.op("texpands", [first], k.tile(1, band)) for first in (0.0, 1e-4))
        with k.loop(0, width, chunk) as col:
            wide = widened(col)
            squares = k.op("tmul", [wide, wide], k.over(wide, **part))
            k.op("tadd", [total, as_row("trowsum", squares)], k.over(total))
        mean = k.op("tadds", [k.op("tmuls", [total, 1 / width], k.over(total)), 1e-6], total)
        inverse = k.op("trsqrt", [mean, k.tile(1, band)], k.tile(1, band))
        with k.loop(0, width, chunk) as col:
            wide = normalised(col)
            k.op("tmax", [peak, as_row("trowmax", k.op("tabs", [wide], wide))], k.over(peak))
        factor = k.op("tdiv", [k.op("texpands", [127.0], k.tile(1, band)), peak], k.over(peak))
        scale = k.op("trecip", [factor], k.tile(1, band))
        k.store(k.over(scale, band, 1, valid=(rows, 1)), scales, (row, 0), (rows, 1))
        with k.loop(0, width, chunk) as col:
            wide = normalised(col)
            wide = k.op("trowexpandmul", [wide, k.over(factor, band, 1)], wide)
            for dtype, mode in [("i32", "RINT"), ("f16", "ROUND"), ("i8", "TRUNC")]:
                wide = k.convert(wide, k.over(wide, dtype=dtype, **part), mode)
            k.store(wide, y_view, (row, col), (rows, chunk))

    def check(got):
        want = from_bf16(x) * gain / np.sqrt((from_bf16(x) ** 2).mean(1, keepdims=True) + 1e-6)
        assert_allclose(got["scale"], np.abs(want).max(1, keepdims=True) / 127, rtol=1e-5)
        assert_allclose(got["y"], want / got["scale"], atol=0.501)

    return [k], "--blocks 2", check


def projection(addresses):
    """One layer of stacked, transposed weights. Blocks split K, and two buffers fill all of L0B."""
    tokens, n, depth, step = 5, 256, 2048, 256
    x, weights = to_bf16(noise(tokens, depth)), to_bf16(noise(2, n, depth))
    k = Function("cube", addresses=addresses)
    x_view, w_view, y_view = (
        k.tensor("x", x),
        k.tensor("w", weights),
        k.tensor("y", noise(tokens, n)),
    )
    layer, rows = k.cast(k.argument("layer", "i32", 1)), k.argument("tokens", "index", tokens)
    first = k.arith("muli", k.launcher("block_idx"), 2 * step)
    whole = k.tile(16, n, loc="acc")
    with k.loop(0, 2 * step, step) as offset:
        at = k.arith("addi", first, offset)
        a = k.load(x_view, k.tile(16, step, "bf16", "mat", (rows, step)), (0, at), (rows, step))
        w = k.load(w_view, k.tile(n, step, "bf16", "mat"), (layer, 0, at), (1, n, step))
        turned = k.over(w, step, n, layout="ZN")
        for inner in (0, 128):
            left = k.tile(16, 128, "bf16", "left", (rows, 128), layout="NZ", more=", compact=1")
            k.op("textract", [a, 0, inner], left)
            for col in (0, 128):
                right = k.tile(128, 128, "bf16", "right", addr=col * 256)
                k.op("textract", [turned, inner, col], right)
                with k.when("eq", k.arith("addi", offset, inner), 0):
                    k.op("tmatmul", [left, right], k.subview(whole, (0, col), (16, 128)))
                with k.otherwise():
                    total = k.subview(k.over(whole), (0, col), (16, 128))
                    k.op("tmatmul.acc", [total, left, right], total)
    k.set_valid(whole, rows, n)
    k.store(whole, y_view, sizes=(rows, n), after="{atomicType = #pto<atomic_type atomic_add>}")

    def check(got):
        want = k.inputs["y"] + from_bf16(x) @ from_bf16(weights[1]).T
        assert_allclose(got["y"], want, atol=1e-3)

    return [k], "--blocks 4", check


def rotate_into_cache(addresses):
    """Interleaved rotary embedding of the last columns, written to the slots that a table names."""
    heads, plain, rotary = 4, 64, 64
    x, angles = noise(6, heads, plain + rotary), noise(40, rotary // 2).repeat(2, 1)
    positions, slots = np.array([3, 0, 39, 7, 7, 20], "i4"), np.array([9, -1, 0, 4, 11, 2], "i8")
    k = Function(addresses=addresses)
    x_view, cache = k.tensor("x", x), k.tensor("cache", np.ones((12, heads, plain + rotary), "u2"))
    tables = [k.tensor(f.__name__, f(angles)) for f in (np.cos, np.sin)]
    position_of, slot_of = k.pointer("positions", positions), k.pointer("slots", slots)
    for pointer in (position_of, slot_of):
        k.view(pointer, (6,), (1,))
    count = k.op(
        "tci", [k.constant(0, "i32")], k.tile(1, rotary, "i32"), after="{descending = false}"
    )
    column = k.convert(count, k.over(count, dtype="f32"))
    half = k.op("tmuls", [column, 0.5], k.tile(1, rotary))
    half = k.convert(k.convert(half, k.over(half, dtype="i32"), "TRUNC"), half, "NONE")
    odd = k.op("tsub", [column, k.op("tmuls", [half, 2.0], half)], k.over(half))
    sign = k.op("tsubs", [k.op("tmuls", [odd, 2.0], odd), 1.0], k.over(odd))
    partner = k.convert(k.op("tsub", [column, sign], column), k.over(column, dtype="i32"))
    with k.loop(k.launcher("block_idx"), 6, k.launcher("block_num")) as token:
        slot = k.cast(k.load_scalar(slot_of, token))
        position = k.arith("maxsi", k.cast(k.load_scalar(position_of, token)), 0)
        with k.when("sle", k.constant(0), slot):
            cos, sin = (k.load(t, k.tile(1, rotary), (position, 0), (1, rotary)) for t in tables)
            both = k.load(x_view, k.tile(heads, 128), (token, 0, 0), (1, heads, 128))
            tail, swapped = k.subview(both, (0, plain), (heads, rotary)), k.tile(heads, rotary)
            with k.loop(0, heads) as head:
                source, row = (k.subview(t, (head, 0), (1, rotary)) for t in (tail, swapped))
                k.op("tgather", [source, partner, k.tile(1, rotary, "i32")], row)
            k.op("tcolexpandmul", [swapped, k.op("tmul", [sin, sign], sin)], swapped)
            k.op("tmul", [tail, k.op("tcolexpand", [cos], k.tile(heads, rotary))], tail)
            k.op("tadd", [tail, swapped], swapped)
            front = k.op("textract", [both, 0, 0], k.tile(heads, plain))
            halves = [k.convert(t, k.over(t, dtype="bf16"), "RINT") for t in (front, swapped)]
            joined = k.op("tconcat", halves, k.tile(heads, 128, "bf16"))
            k.store(joined, cache, (slot, 0, 0), (1, heads, 128))

    def check(got):
        turned = x[..., plain:].copy().view("c8") * np.exp(1j * angles[positions, None, ::2])
        want = np.dstack([x[..., :plain], turned.astype("c8").view("f4")])
        kept = slots >= 0
        assert_allclose(from_bf16(got["cache"][slots[kept]]), want[kept], rtol=2**-8, atol=1e-6)
        assert (np.delete(got["cache"], slots[kept], 0) == 1).all()

    return [k], "--blocks 3", check


def route_tokens(addresses):
    """No tile at all: a counting sort through a table that it reads back."""
    experts = np.random.default_rng(0).integers(0, 8, 100, "i4")
    k = Function(addresses=addresses)
    given = {"experts": experts, "counts": np.full(8, 99, "i4"), "places": np.zeros(100, "i8")}
    chosen, counts, places = (k.pointer(name, contents) for name, contents in given.items())
    for pointer, contents in zip((chosen, counts, places), given.values(), strict=True):
        k.view(pointer, contents.shape, (1,))
    with k.loop(0, 8) as expert:
        k.store_scalar(k.constant(0, "i32"), counts, expert)
    with k.loop(0, 100) as token:
        expert = k.cast(k.load_scalar(chosen, token))
        seen = k.load_scalar(counts, expert)
        k.store_scalar(k.arith("addi", seen, 1), counts, expert)
        place = k.arith("addi", k.arith("muli", expert, 100), k.cast(seen))
        k.store_scalar(k.cast(place, "i64"), places, token)
    k.line("pto.cmo.cacheinvalid all #pto.address_space<gm>")
    k.line("pto.fence.barrier_all #pto.fence_scope<gm>")

    def check(got):
        assert_array_equal(got["counts"], np.bincount(experts))
        assert_array_equal(
            got["places"], [e * 100 + sum(experts[:i] == e) for i, e in enumerate(experts)]
        )

    return [k], "", check


def paged_attention(addresses, split):
    """Online softmax over pages, with a FIFO in both directions. The heads fill part of a tile,
    so rows that nothing wrote travel through it. Without a split, the second lane only keeps count.
    """
    heads, page, dim, lengths = 11, 64, 128, np.array([333, 64, 1, 700], "i4")
    q, keys, values = (to_bf16(noise(n, dim, seed=i)) for i, n in enumerate([44, 3072, 3072]))
    table = np.random.default_rng(0).permutation(48).astype("i4")
    cube, vector = pair(addresses)
    share = 8 if split else 16

    def open_end(k, peer):
        given = {"q": q, "keys": keys, "values": values, "o": 0 * q}
        views = [k.tensor(name, contents) for name, contents in given.items()]
        pointers = k.pointer("lengths", lengths), k.pointer("table", table)
        k.view(pointers[0], (4,), (1,))
        k.view(pointers[1], (48,), (1,))
        k.fifo(peer, 3, 16 * dim * 4)
        return *views, *pointers, k.launcher("block_idx"), k.launcher("block_num")

    def pages_of(k, pointer, request):
        length = k.cast(k.load_scalar(pointer, request))
        return length, k.arith("divsi", k.arith("addi", length, page - 1), page)

    k = cube
    q_view, key_view, value_view, _, length_of, page_of, block, blocks = open_end(k, vector)
    with k.loop(block, 4, blocks) as request:
        query = k.tile(16, dim, "bf16", "mat", (heads, dim))
        k.load(q_view, query, (k.arith("muli", request, heads), 0), (heads, dim))
        with k.loop(0, pages_of(k, length_of, request)[1]) as number:
            entry = k.load_scalar(page_of, k.arith("addi", k.arith("muli", request, 12), number))
            at = (k.arith("muli", k.cast(entry), page), 0), (page, dim)
            key = k.over(
                k.load(key_view, k.tile(page, dim, "bf16", "mat"), *at), dim, page, layout="ZN"
            )
            left = k.op("tmov", [query], k.tile(16, dim, "bf16", "left", (heads, dim)))
            right = k.op("tmov", [key], k.tile(dim, page, "bf16", "right"))
            k.push(k.op("tmatmul", [left, right], k.tile(16, page, loc="acc")), split=split)
            value = k.load(value_view, k.tile(page, dim, "bf16", "mat"), *at)
            weights = k.pop(16, page, "bf16", split=split)
            left = k.op("tmov", [weights], k.tile(16, page, "bf16", "left", addr=0))
            k.free(split=split)
            right = k.op("tmov", [value], k.tile(page, dim, "bf16", "right", addr=0))
            k.push(k.op("tmatmul", [left, right], k.tile(16, dim, loc="acc", addr=0)), split=split)

    def soften(k, idle):
        def size(rows, cols):
            return {"valid": (0, 0) if idle else (rows, cols)}

        def new(rows, cols, **options):
            return k.tile(rows, cols, **size(rows, cols), **options)

        def turned(tile):
            return k.over(tile, *tile.shape[::-1], **size(*tile.shape[::-1]))

        with k.loop(block, 4, blocks) as request:
            length, pages = pages_of(k, length_of, request)
            peak = k.op("texpands", [k.constant("0xFF800000", "f32")], new(1, share))
            total, out = (
                k.op("texpands", [0.0], new(*shape)) for shape in [(1, share), (share, dim)]
            )
            with k.loop(0, pages) as number:
                raw = k.pop(share, page, split=split, **size(share, page))
                scores = k.op("tmuls", [raw, dim**-0.5], new(share, page))
                k.free(split=split)
                if not idle:
                    k.set_valid(
                        scores, share, rows_left(k, length, k.arith("muli", number, page), page)
                    )
                scores = k.op("tfillpad", [scores], k.over(scores, pad=3, **size(share, page)))
                best = turned(k.op("trowmax", [scores, new(share, 128)], new(share, 1)))
                k.op("tmax", [best, peak], best)
                k.op("texp", [k.op("trowexpandsub", [scores, turned(best)], scores)], scores)
                k.push(k.convert(scores, new(share, page, dtype="bf16")), split=split)
                fade = k.op("texp", [k.op("tsub", [peak, best], peak)], new(1, share))
                k.op("tmov", [best], peak)
                added = turned(k.op("trowsum", [scores, new(share, 128)], new(share, 1)))
                k.op("tadd", [k.op("tmul", [total, fade], total), added], total)
                k.op("trowexpandmul", [out, turned(fade)], out)
                k.op("tadd", [out, k.pop(share, dim, split=split, **size(share, dim))], out)
                k.free(split=split)
            k.op("trowexpanddiv", [out, turned(total)], out)
            skipped = k.arith("muli", lane, share)
            rows = rows_left(k, k.constant(heads), skipped, share)
            result = k.convert(out, k.over(out, dtype="bf16", **size(rows, dim)))
            first = k.arith("addi", k.arith("muli", request, heads), skipped)
            k.store(result, o_view, (first, 0), (rows, dim))

    *_, o_view, length_of, _, block, blocks = open_end(vector, cube)
    lane = vector.launcher("subblock_idx")
    if split:
        soften(vector, idle=False)
    else:
        with vector.when("eq", lane, 0):
            soften(vector, idle=False)
        with vector.otherwise():
            soften(vector, idle=True)

    def check(got):
        for request, length in enumerate(lengths):
            rows = (table[request * 12 :][:12, None] * page + np.arange(page)).ravel()[:length]
            mine = slice(request * heads, (request + 1) * heads)
            weights = np.exp(from_bf16(q[mine]) @ from_bf16(keys[rows]).T / dim**0.5)
            want = weights @ from_bf16(values[rows]) / weights.sum(1, keepdims=True)
            assert_allclose(from_bf16(got["o"][mine]), want, atol=0.01)

    return [cube, vector], "--blocks 3", check


def attention_on_one_lane(addresses):
    return paged_attention(addresses, split=0)


def attention_on_both_lanes(addresses):
    return paged_attention(addresses, split=1)


def gated_layer_in_phases(addresses):
    """Each block's vectors write their columns of an activation; after a barrier every cube reads
    all of them, and hands its INT32 product back to be scaled."""
    blocks, x, weights = 4, noise(16, 256), (noise(256, 256, seed=1) * 60).astype("i1")
    cube, vector = pair(addresses)
    for k, peer in [(cube, vector), (vector, cube)]:
        given = {"x": x, "w": weights, "hidden": np.zeros(x.shape, "i1"), "y": 0 * x}
        x_view, w_view, hidden, y_view = (k.tensor(name, data) for name, data in given.items())
        k.fifo(peer, 1, 16 * 64 * 4, local_slots=1)
        col = k.arith("muli", k.launcher("block_idx"), 64)
        if k is cube:
            w = k.load(w_view, k.tile(256, 64, "i8", "mat"), (0, col), (256, 64))
            k.sync_all()
            left = k.op(
                "tmov",
                [k.load(hidden, k.tile(16, 256, "i8", "mat"))],
                k.tile(16, 256, "i8", "left"),
            )
            right = k.op("tmov", [w], k.tile(256, 64, "i8", "right"))
            k.push(k.op("tmatmul", [left, right], k.tile(16, 64, "i32", "acc")), split=2)
    at = (0, k.arith("addi", col, k.arith("muli", k.launcher("subblock_idx"), 32))), (16, 32)
    gate = k.load(x_view, k.tile(16, 32), *at)
    below = k.op("tneg", [gate], k.tile(16, 32))
    below = k.op("tadds", [k.op("texp", [below], below), 1.0], below)
    k.op("tmul", [gate, k.op("trecip", [below], k.tile(16, 32))], gate)
    k.op("tmins", [k.op("tmaxs", [k.op("tmuls", [gate, 100.0], gate), -20.0], gate), 127.0], gate)
    for dtype, mode in [("i32", "RINT"), ("f16", "ROUND"), ("i8", "TRUNC")]:
        gate = k.convert(gate, k.over(gate, dtype=dtype), mode)
    k.store(gate, hidden, *at)
    k.sync_all()
    product = k.convert(k.pop(16, 32, "i32", split=2), k.tile(16, 32), "NONE")
    k.free(split=2)
    k.store(k.op("tmuls", [product, 0.5], product), y_view, *at)

    def check(got):
        assert_allclose(got["hidden"], np.clip(100 * x / (1 + np.exp(-x)), -20, 127), atol=0.501)
        assert_array_equal(got["y"], got["hidden"].astype("i4") @ weights / 2)

    return [cube, vector], f"--blocks {blocks}", check


LONG_TYPE = re.compile(
    r"loc=(\w+), dtype=(\w+), rows=(\d+), cols=(\d+), v_row=(\S+), v_col=(\S+), "
    r"(blayout=\w+, )(slayout=\w+, )"
)


def with_short_types(functions):
    text = LONG_TYPE.sub(r"\1, \3x\4x\2, valid=\5x\6, \7\8", module(*functions))
    text = re.sub(r", (blayout=row_major|slayout=none_box|fractal=512|pad=0)", "", text)
    return re.sub(r"(?m)^(.*pto\.t\w+ ins.*)$", r'\1 loc("model.py":7:1)', text)


def with_lines_broken_anywhere(functions):
    text = re.sub(r" ?(->|[(),:=\[\]{}]) ?", r"\1", module(*functions))
    return re.sub(r"\(|outs|:|->|,", " // a note\r\n\t\\g<0>", text)


def as_in_old_files(functions):
    """An entry that calls private functions, with operations that ask for the block and lane."""
    calls = []
    for k in functions:
        for argument in [a for a in k.arguments if "spmd" in a.name]:
            k.arguments.remove(argument)
            query = f"{argument}_64 = pto.get_{argument.name.removeprefix('%__pypto_spmd_')}"
            k.body.insert(0, f"{query} {argument} = arith.trunci {argument}_64 : i64 to i32")
        types = listed(argument.type for argument in k.arguments)
        calls.append(f"func.call @{k.name}({listed(k.arguments)}) : ({types}) -> ()")
    arguments = listed(f"{argument}: {argument.type}" for argument in functions[0].arguments)
    entry = f"func.func @main({arguments}) attributes {{pto.entry}} {{ {' '.join(calls)} return }}"
    text = "".join(map(str, functions)).replace("func.func", "func.func private")
    text = re.sub(r" \{layout = #pto.layout<nd>\}|gm_slot_buffer = .*?>, ", "", text)
    text = LONG_TYPE.sub(r"loc=\1, dtype=\2, rows=\3, cols=\4, \7v_row=\5, v_col=\6, \8", text)
    return f'module attributes {{"pto.device-spec" = "Ascend910B1"}} {{\n{entry}\n{text}}}'


def untagged(functions):
    return re.sub(r" attributes \{pto.*?\}", "", module(*functions))


KERNELS = [
    norm_and_quantise,
    projection,
    rotate_into_cache,
    route_tokens,
    attention_on_one_lane,
    attention_on_both_lanes,
    gated_layer_in_phases,
]


def run_kernel(ptosim, kernel, addresses=True, spell=lambda functions: module(*functions), more=""):
    functions, options, check = kernel(addresses)
    first = functions[0]
    got = run_text(ptosim, spell(functions), first.inputs, first.scalars, f"{options} {more}")
    check(got)
    return got["report"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_spelling_changes_neither_values_nor_cycles(ptosim, kernel):
    cycles = run_kernel(ptosim, kernel, more="--threads 1")["cycles"]
    for spell in (with_short_types, with_lines_broken_anywhere, untagged):
        assert run_kernel(ptosim, kernel, spell=spell)["cycles"] == cycles


@pytest.mark.parametrize("kernel", KERNELS)
def test_old_files_without_addresses(ptosim, kernel):
    run_kernel(ptosim, kernel, addresses=False, spell=as_in_old_files)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_recording_and_a_timing_only_run_give_the_same_cycles(ptosim, kernel):
    cycles = run_kernel(ptosim, kernel, more="--record k.ptt")["cycles"]
    functions, options, _ = kernel(True)
    words = [f"{name}={value}" for name, value in functions[0].scalars.items()]
    words += [f"--in {name}={name}.npy" for name in functions[0].inputs]
    assert ptosim.json(f"run k.pto {' '.join(words)} {options} --timing-only")["cycles"] == cycles
    assert ptosim.json("replay k.ptt")["cycles"] == cycles
