"""A .pto file that cannot run is refused, at the line and column that ^ marks here."""

import pytest
from pto_writer import command

PRELUDE = """!t = !pto.tile_buf<vec, 8x8xf32>
!h = !pto.tile_buf<vec, 8x16xf16>
!m = !pto.tile_buf<mat, 16x16xf16, blayout=col_major, slayout=row_major>
!v = !pto.tensor_view<?x?xf32>
!w = !pto.partition_tensor_view<8x8xf32>
func.func @f(%p: !pto.ptr<f32>) {
  %0 = arith.constant 0 : index  %i = arith.constant 0 : i32  %s = arith.constant 1.0 : f32
  %yes = arith.constant true
  %t = pto.alloc_tile : !t  %h = pto.alloc_tile : !h  %m = pto.alloc_tile : !m
  %v = pto.make_tensor_view %p, shape = [8, 8], strides = [8, 1] : !v
  %w = pto.partition_view %v, offsets = [0, 0], sizes = [8, 8] : !v -> !w
"""
PIPE = "pto.aiv_initialize_pipe {dir_mask = 1, slot_size = 64"
BASE = "(c2v_consumer_buf = %i : i32)"

STATEMENTS = [
    ("^pto.tfrob ins(%t : !t) outs(%t : !t)", "unknown operation pto.tfrob"),
    ("^scf.while", "unknown operation scf.while"),
    ("%x = ^arith.powi %i, %i : i32", "unknown operation arith.powi"),
    ("%x = ^memref.alloc() : memref<8xf32>", "unknown operation memref.alloc"),
    ("^pto.tpush(%t : !t)", "unknown operation pto.tpush"),
    ("%x = ^pto.talloc_to_aiv", "unknown operation pto.talloc_to_aiv"),
    ("%x = ^pto.initialize_l2g2l_pipe", "unknown operation pto.initialize_l2g2l_pipe"),
    ("^pto.comm.twait(%w, %i : !w, i32)", "pto.comm.twait works between chips"),
    ("^pto.comm.tgather", "pto.comm.tgather works between chips"),
    ("%x = ^pto.vlds %p", "pto.vlds is an operation of the A5"),
    ("^pto.vecscope {}", "pto.vecscope is an operation of the A5"),
    ("^pto.get_buf[#pto.pipe_event_type<TLOAD>, 0]", "pto.get_buf is an operation of the A5"),
    ('^"pto.tabs"(%t, %t)', '"pto.tabs" is in the generic form'),
    ("pto.tabs ins(%t : !t ^outs(%t : !t)", "expected ')', but found 'outs'"),
    ("pto.tabs ins(^%u : !t) outs(%t : !t)", "%u is not defined"),
    ("scf.if %yes { %x = arith.constant 1 : i32 } %y = arith.addi ^%x, %i : i32", "not defined"),
    ("^%t = pto.alloc_tile : !t", "%t is already defined"),
    ("%x, %y = ^pto.alloc_tile : !t", "gives 1 results, but 2 are named"),
    ("%x = arith.addi %0, ^%i : index", "type mismatch: %i is i32"),
    ("%x = arith.addf ^%i, %i : i32", "needs a float here, not i32"),
    ("%x = arith.constant ^256 : i8", "not a value of i8"),
    ("%x = arith.constant ^18446744073709551616 : i64", "does not fit in 64 bits"),
    ("%x = arith.constant 1 : ^i7", "unknown type 'i7'"),
    ("%x = arith.cmpi ^lt, %i, %i : i32", "unknown predicate 'lt'"),
    ("%x = arith.constant ^\u22121 : i32", "byte 0xe2"),
    ("scf.if ^%i {}", "needs an i1"),
    ("%x = ^scf.if %yes -> (i32) { scf.yield %i : i32 }", "needs an else"),
    ("%x = scf.for %j = %0 to %0 step %0 iter_args(%y = %i) -> (i32) { ^}", "yield of 1 values"),
    ("pto.tabs ins(^%t : !h) outs(%t : !t)", "%t is !pto.tile_buf<vec, 8x8xf32"),
    ("pto.tabs ins(^%h : !h) outs(%t : !t)", "operand a of pto.tabs is fp16, but must be fp32"),
    ("pto.tabs ins(^%m : !m) outs(%h : !h)", "cannot be a mat tile"),
    ("^pto.tadd ins(%t : !t) outs(%t : !t)", "lacks tile b"),
    ("pto.tadds ins(%t, ^%i : !t, i32) outs(%t : !t)", "needs a float"),
    ("pto.tabs ins(%t, ^%s : !t, f32) outs(%t : !t)", "has no use for this f32"),
    ("^pto.tload ins(%w : !w) outs(%h : !h)", "cannot convert between fp32 and fp16"),
    ("pto.tabs ins(%t : !t) outs(%t : !t) {^fast}", "attribute 'fast' of pto.tabs is unknown"),
    ("pto.tcvt ins(%t {rmode = #pto<round_mode ^UP>} : !t) outs(%h : !h)", "unknown rmode 'UP'"),
    ("pto.tabs ins(%t : !t) outs(%t : !t) ^pto.tmov ins(%m : !m) outs(%m : !m)", "both kinds"),
    ("%x = ^pto.alloc_tile valid_row = %0 : !t", "exactly where its type has '?'"),
    ("%x = ^pto.alloc_tile addr = %0 : !t", "give all or none"),
    ("%x = pto.alloc_tile : ^!pto.tile_buf<vec, 8x8xf32, valid=9x8>", "above the tile's 8 rows"),
    ("%x = pto.alloc_tile : ^!pto.tile_buf<loc=vec, rows=8, cols=8>", "needs 'dtype'"),
    ("%x = pto.alloc_tile : !pto.tile_buf<^ddr, 8x8xf32>", "unknown location 'ddr'"),
    ("%x = pto.alloc_tile : !pto.tile_buf<vec, ^99999999999x8xf32>", "above the limit"),
    ("%x = ^pto.treshape %t : !t -> <vec, 8x4xf32>", "turns 256 bytes into 128"),
    ("%x = ^pto.make_tensor_view %p, shape = [8], strides = [8, 1] : !v", "1 sizes, 2 strides"),
    ("%x = pto.make_tensor_view %p, shape = [8], strides = [1] {layout = <^nz>}", "layout 'nz'"),
    ("%x = pto.partition_view %v, offsets = ^[0], sizes = [8] : !v -> !w", "needs 2 offsets"),
    ("%x = ^pto.load_scalar %p[%0] : !pto.ptr<f32> -> i32", "joins !pto.ptr<f32> and i32"),
    ("pto.set_flag[<PIPE_V>, <PIPE_S>, <^EVENT_ID8>]", "unknown event"),
    ("pto.sync.set <PIPE_V>, ^16", "from 0 to 15"),
    ("pto.tfree_from_aic {^split = 3}", "split must be an integer from 0 to 2"),
    (PIPE + "} (^gm_slot_tensor = %v : !v)", "unknown FIFO operand 'gm_slot_tensor'"),
    (PIPE + ", ^acc_push_epilogue = 1} " + BASE, "'acc_push_epilogue'"),
    (PIPE + "} " + BASE + " ^%x = pto.tpop_from_aic -> !t", "no pto.aic_initialize_pipe"),
    ('%x = pto.import_reserved_buffer {name = "^b", peer_func = @f} -> i32', "no buffer named"),
    ("call ^@g() : () -> ()", "@g is not defined"),
    ("^call @f(%p) : (!pto.ptr<f32>) -> ()", "recursive"),
    ("^call @f(%i) : (i32) -> ()", "%p of @f is !pto.ptr<f32>, but is given i32"),
    ("scf.if %yes {\n" * 64 + "scf.if %yes ^{", "deeper than the limit of 64"),
    ("call @f(" + "%i, " * 1024 + "^%i", "at most 1024 operands"),
]


def functions(count, body="return"):
    return "".join(f"func.func @f{i}() {{ {body.format(i + 1)} }}\n" for i in range(count))


FILES = [
    ("^", "no function"),
    ('#here = loc^("a"', "never closed"),
    ("^\0", "byte 0x00"),
    ("^int main() {}", "expected 'module', but found 'int'"),
    ("module { func.func @f() { ^", "the file ends"),
    ('module attributes {pto.target_arch = "^a5"} {}', "for the a5 chip"),
    ('module attributes {note = ^"open\n} {}', "does not end on its line"),
    ("func.func @f(%x: ^memref<8xf32>) { return }", "unknown type 'memref'"),
    ("func.func ^@f() -> i32 { return }", "results leave through pointers"),
    ("func.func ^@f(%t: !pto.tile_buf<vec, 8x8xf32>) { return }", "only pointers and scalars"),
    ("func.func @f(^%" + "x" * 64 + ": i32) { return }", "at most 63 characters"),
    (functions(1024) + "func.func ^@g() { return }", "at most 1024 functions"),
    (
        functions(16, "call @f{}() : () -> () return")
        + "func.func @f16() { ^call @g() : () -> () return } func.func @g() { return }",
        "calls nest deeper than the limit of 16",
    ),
]
CASES = [(f"{PRELUDE}  {text}\n  return\n}}\n", message) for text, message in STATEMENTS] + FILES


@pytest.mark.parametrize(("text", "message"), CASES, ids=[message for _, message in CASES])
def test_a_bad_file(ptosim, text, message):
    before = text[: text.index("^")].split("\n")
    refusal = ptosim.refuses(*command(ptosim, text.replace("^", "")))
    assert f"k.pto:{len(before)}:{len(before[-1]) + 1}: " in refusal and message in refusal


def test_the_prelude_alone_runs(ptosim):
    ptosim(*command(ptosim, PRELUDE + "return }"))


def test_a_file_above_the_size_limit(ptosim):
    with (ptosim.folder / "k.pto").open("wb") as file:
        file.truncate((64 << 20) + 1)
    assert "limit" in ptosim.refuses("run k.pto")
