"""Writes .pto text as PyPTO does: long tile types, a new name for each result, constants on top."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": np.uint16,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "ui32": np.uint32,
    "i64": np.int64,
}
LAYOUTS = {
    "ND": ("row_major", "none_box"),
    "DN": ("col_major", "none_box"),
    "NZ": ("col_major", "row_major"),
    "ZZ": ("row_major", "row_major"),
    "ZN": ("row_major", "col_major"),
}
USUAL_LAYOUTS = {"mat": "NZ", "left": "ZZ", "right": "ZN", "acc": "NZ"}


def element_of(array):
    return next(name for name, dtype in DTYPES.items() if dtype == array.dtype)


def to_bf16(array):
    """Truncates."""
    return (array.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def from_bf16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def noise(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-2, 2, shape).astype(dtype)


def tile_type(rows, cols, dtype="f32", loc="vec", layout=None, pad=0, valid=("?", "?"), more=""):
    outer, inner = LAYOUTS[layout or USUAL_LAYOUTS.get(loc, "DN" if cols == 1 else "ND")]
    return (
        f"!pto.tile_buf<loc={loc}, dtype={dtype}, rows={rows}, cols={cols}, v_row={valid[0]}, "
        f"v_col={valid[1]}, blayout={outer}, slayout={inner}, "
        f"fractal={1024 if loc == 'acc' else 512}, pad={pad}{more}>"
    )


@dataclass
class Value:
    name: str
    type: str
    dtype: str = ""
    shape: tuple = ()
    addr: int = 0
    loc: str = ""

    def __str__(self):
        return self.name


def listed(values):
    return ", ".join(map(str, values))


def typed(values, attributes=""):
    return f"{listed(values)}{attributes} : {listed(value.type for value in values)}"


def dictionary(keys):
    return f"{{{listed(f'{key} = {value}' for key, value in keys.items() if value is not None)}}}"


class Function:
    def __init__(self, kind="vector", name="kernel", addresses=True):
        self.kind, self.name, self.addresses = kind, name, addresses
        self.arguments, self.constants, self.body = [], {}, []
        self.inputs, self.scalars, self.top = {}, {}, {}

    def line(self, text):
        self.body.append(text)

    def define(self, text, type, **facts):
        value = Value(f"%v{len(self.body)}__ssa", type, **facts)
        self.line(f"{value} = {text}")
        return value

    def constant(self, literal, type="index"):
        if isinstance(literal, Value):
            return literal
        text = f"{literal:.17e}" if isinstance(literal, float) else literal
        return self.constants.setdefault((text, type), Value(f"%c{len(self.constants)}", type))

    def indices(self, values):
        return listed(map(self.constant, values))

    def arith(self, op, a, b):
        type = "i1" if op.startswith("cmp") else a.type
        return self.define(f"arith.{op} {a}, {self.constant(b, a.type)} : {a.type}", type)

    def cast(self, value, type="index", op="index_cast"):
        return self.define(f"arith.{op} {value} : {value.type} to {type}", type)

    def argument(self, name, type, value=None, **facts):
        self.arguments.append(Value(f"%{name}", type, **facts))
        if value is not None:
            self.scalars[name] = value
        return self.arguments[-1]

    def launcher(self, name):
        return self.cast(self.argument(f"__pypto_spmd_{name}", "i32"))

    def pointer(self, name, contents):
        self.inputs[name] = contents
        dtype = element_of(contents)
        return self.argument(name, f"!pto.ptr<{dtype}>", dtype=dtype)

    def view(self, pointer, shape, strides, layout="nd"):
        type = f"!pto.tensor_view<{'?x' * len(shape)}{pointer.dtype}>"
        return self.define(
            f"pto.make_tensor_view {pointer}, shape = [{self.indices(shape)}], strides = "
            f"[{self.indices(strides)}] {{layout = #pto.layout<{layout}>}}: {type}",
            type,
            dtype=pointer.dtype,
            shape=tuple(shape),
        )

    def tensor(self, name, contents):
        pointer, shape = self.pointer(name, contents), contents.shape
        if shape[1:] == (1,):
            return self.view(pointer, shape, (1, shape[0]), "dn")
        return self.view(pointer, shape, [int(np.prod(shape[i + 1 :])) for i in range(len(shape))])

    def window(self, view, offsets=None, sizes=None):
        sizes = sizes or view.shape
        extents = "".join("?x" if isinstance(size, Value) else f"{size}x" for size in sizes)
        type = f"!pto.partition_tensor_view<{extents}{view.dtype}>"
        return self.define(
            f"pto.partition_view {view}, offsets = [{self.indices(offsets or [0] * len(sizes))}], "
            f"sizes = [{self.indices(sizes)}] : {view.type} -> {type}",
            type,
        )

    def tile(self, rows, cols, dtype="f32", loc="vec", valid=None, addr=None, **options):
        if addr is None:
            addr = self.top.get(loc, 0)
            size = rows * cols * np.dtype(DTYPES[dtype]).itemsize
            self.top[loc] = addr + -(-size // 512) * 512
        type = tile_type(rows, cols, dtype, loc, **options)
        valid_rows, valid_cols = map(self.constant, valid or (rows, cols))
        place = f"addr = {self.constant(addr, 'i64')} " if self.addresses else ""
        return self.define(
            f"pto.alloc_tile {place}valid_row = {valid_rows} valid_col = {valid_cols} : {type}",
            type,
            dtype=dtype,
            shape=(rows, cols),
            addr=addr,
            loc=loc,
        )

    def over(self, tile, *shape, **options):
        """Another name for a tile's bytes: by its address, or else by an operation."""
        options, shape = {"dtype": tile.dtype, "loc": tile.loc} | options, shape or tile.shape
        if self.addresses:
            return self.tile(*shape, addr=tile.addr, **options)
        valid = options.pop("valid", None) or shape
        type, facts = tile_type(*shape, **options), {"dtype": options["dtype"], "loc": tile.loc}
        op = "treshape" if options["dtype"] == tile.dtype else "bitcast"
        alias = self.define(f"pto.{op} {tile} : {tile.type} -> {type}", type, shape=shape, **facts)
        self.set_valid(alias, *valid)
        return alias

    def subview(self, tile, offsets, sizes, valid=None):
        type = tile_type(*sizes, tile.dtype, tile.loc, valid=("?", "?") if valid else sizes)
        given = f" valid [{self.indices(valid)}]" if valid else ""
        return self.define(
            f"pto.subview {tile}[{self.indices(offsets)}] sizes [{listed(sizes)}]{given} "
            f": {tile.type} -> {type}",
            type,
            dtype=tile.dtype,
            shape=sizes,
            loc=tile.loc,
        )

    def set_valid(self, tile, rows, cols):
        self.line(f"pto.set_validshape {tile}, {self.indices([rows, cols])} : {tile.type}")

    def op(self, name, ins, *outs, inside="", after=""):
        """A float among `ins` has the first output's dtype, and an int is an index."""
        ins = [self.constant(x, outs[0].dtype if isinstance(x, float) else "index") for x in ins]
        self.line(f"pto.{name} ins({typed(ins, inside)}) outs({typed(outs)}) {after}")
        return outs[0]

    def convert(self, source, result, mode="ROUND"):
        return self.op("tcvt", [source], result, inside=f"{{rmode = #pto<round_mode {mode}>}}")

    def load(self, view, tile, offsets=None, sizes=None):
        return self.op("tload", [self.window(view, offsets, sizes)], tile)

    def store(self, tile, view, offsets=None, sizes=None, after=""):
        self.op("tstore", [tile], self.window(view, offsets, sizes), after=after)

    def loaded(self, name, contents, **options):
        tile = self.tile(*contents.shape, element_of(contents), **options)
        return self.load(self.tensor(name, contents), tile)

    def output(self, name, tile, shape=None):
        self.store(tile, self.tensor(name, np.zeros(shape or tile.shape, DTYPES[tile.dtype])))

    def load_scalar(self, pointer, index):
        place = f"{pointer}[{self.constant(index)}] : {pointer.type}"
        return self.define(f"pto.load_scalar {place} -> {pointer.dtype}", pointer.dtype)

    def store_scalar(self, value, pointer, index):
        place = f"{pointer}[{self.constant(index)}] : {pointer.type}"
        self.line(f"pto.store_scalar {value}, {place}, {value.type}")

    def fifo(self, peer, directions, slot_bytes, slots=None, local_slots=None, id=None):
        """Opens this function's end, with any local slots above its tiles so far."""
        cube = self.kind == "cube"
        count = local_slots or slots or (4 if directions == 3 else 8)
        operands = []
        for bit, way, loc in [(1, "c2v", "vec"), (2, "v2c", "mat")]:
            name = f'name = "{way}_slots{id}"'
            if not directions & bit:
                base = self.constant(0, "i32")
            elif cube == (way == "c2v"):
                text = f"pto.import_reserved_buffer {{{name}, peer_func = @{peer.name}}} -> i32"
                base = self.define(text, "i32")
            else:
                top = self.top.get(loc, 0)
                self.top[loc] = top + count * slot_bytes
                place = f"auto = false, base = {top}" if self.addresses else "auto = true"
                base = self.define(
                    f"pto.reserve_buffer {{{name}, size = {count * slot_bytes}, "
                    f"location = #pto.address_space<{loc}>, {place}}} -> i32",
                    "i32",
                )
            operands.append(f"{way}_consumer_buf = {base} : i32")
        if not id:
            self.argument("__gm_pipe_buffer", "!pto.ptr<f32>")
        keys = {"id": id, "dir_mask": directions, "slot_size": slot_bytes}
        keys |= {"slot_num": slots, "local_slot_num": local_slots}
        self.line(
            f"pto.{'aic' if cube else 'aiv'}_initialize_pipe {dictionary(keys)}\n    "
            f"(gm_slot_buffer = %__gm_pipe_buffer : !pto.ptr<f32>, {listed(operands)})"
        )

    @property
    def other_end(self):
        return "aiv" if self.kind == "cube" else "aic"

    def push(self, tile, **keys):
        self.line(f"pto.tpush_to_{self.other_end}({typed([tile])}) {dictionary(keys)}")

    def pop(self, rows, cols, dtype="f32", valid=None, **keys):
        loc = "mat" if self.kind == "cube" else "vec"
        type, sizes = tile_type(rows, cols, dtype, loc), f"({self.indices(valid)})" if valid else ""
        text = f"pto.tpop_from_{self.other_end}{sizes} {dictionary(keys)} -> {type}"
        return self.define(text, type, dtype=dtype, shape=(rows, cols), loc=loc)

    def free(self, **keys):
        self.line(f"pto.tfree_from_{self.other_end} {dictionary(keys)}")

    def sync_all(self, cores="mix"):
        self.line(
            "pto.syncall() mode = #pto.sync_all_mode<hard>, "
            f"core_type = #pto.sync_core_type<{cores}>"
        )

    @contextmanager
    def region(self, opening):
        self.line(opening + " {")
        yield
        self.line("}")

    @contextmanager
    def loop(self, start, end, step=1):
        index = Value(f"%i{len(self.body)}", "index")
        start, end, step = map(self.constant, (start, end, step))
        with self.region(f"scf.for {index} = {start} to {end} step {step}"):
            yield index

    def when(self, predicate, a, b):
        return self.region(f"scf.if {self.arith(f'cmpi {predicate},', a, b)}")

    def otherwise(self):
        return self.region("else")

    def __str__(self):
        arguments = listed(f"{argument}: {argument.type}" for argument in self.arguments)
        tag = f" attributes {{pto.kernel_kind = #pto.kernel_kind<{self.kind}>}}" * bool(self.kind)
        constants = [f"{v} = arith.constant {x} : {t}" for (x, t), v in self.constants.items()]
        lines = "\n  ".join([*constants, *self.body, "return"])
        return f"func.func @{self.name}({arguments}){tag} {{\n  {lines}\n}}\n"


def pair(addresses=True):
    return Function("cube", "kernel_aic", addresses), Function("vector", "kernel_aiv", addresses)


def module(*functions):
    return f'module attributes {{pto.target_arch = "a2a3"}} {{\n{"".join(map(str, functions))}}}\n'


def command(ptosim, text, inputs=None, scalars=None):
    """Writes the files, and returns the words that run them."""
    (ptosim.folder / "k.pto").write_text(text, newline="")
    words = ["run", "k.pto", *(f"{name}={value}" for name, value in (scalars or {}).items())]
    for name, contents in (inputs or {}).items():
        np.save(ptosim.folder / f"{name}.npy", contents)
        words += ["--in", f"{name}={name}.npy", "--out", f"{name}={name}.out.npy"]
    return words


def run_text(ptosim, text, inputs=None, scalars=None, options=""):
    """Every tensor afterwards, and under "report" the report, of a run without any finding."""
    report = ptosim.json(*command(ptosim, text, inputs, scalars), *options.split())
    assert not report["faults"] + report["warnings"], report["warnings"]
    tensors = {name: np.load(ptosim.folder / f"{name}.out.npy") for name in inputs or {}}
    return tensors | {"report": report}


def run(ptosim, *functions, options=""):
    return run_text(ptosim, module(*functions), functions[0].inputs, functions[0].scalars, options)


def faults(ptosim, *functions, options=""):
    """The findings of a run that must fail, as (kind, message)."""
    words = command(ptosim, module(*functions), functions[0].inputs, functions[0].scalars)
    report = ptosim.json(*words, *options.split(), status=1)
    return [(fault["kind"], fault["message"]) for fault in report["faults"]]


def line_of(ptosim, part, occurrence=0):
    """Where a part of the last file that ran stands, as findings write it."""
    lines = (ptosim.folder / "k.pto").read_text().split("\n")
    return f"k.pto:{[i + 1 for i, line in enumerate(lines) if part in line][occurrence]}"
