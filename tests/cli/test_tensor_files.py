"""Tensors in .npy and raw files."""

import io
import struct

import numpy as np
import pytest

SHAPE = (3, 5, 7)
DTYPES = {"fp16": "f2", "fp32": "f4", "int8": "i1", "int16": "i2", "uint32": "u4", "int64": "i8"}


def through(ptosim, dtype, content, name="in.npy", status=0):
    """Loads a file as a tensor and saves the tensor again."""
    (ptosim.folder / "t.txt").write_text(f"input x {dtype} 3x5x7\ntask vector")
    (ptosim.folder / name).write_bytes(content)
    done = ptosim(f"replay t.txt --in x={name} --out x=out.npy", status=status)
    return done.stderr if status else np.load(ptosim.folder / "out.npy")


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def counting(code):
    return (np.arange(105) - (0 if "u" in code else 50)).reshape(SHAPE).astype(code)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_order_byte_order_and_version_loads_the_same(ptosim, dtype):
    wanted = counting(DTYPES[dtype])
    for order, endian, version in (("C", "<", 1), ("F", "<", 2), ("C", ">", 3), ("F", ">", 1)):
        array = np.array(wanted, dtype=endian + DTYPES[dtype], order=order)
        got = through(ptosim, dtype, npy(array, (version, 0)))
        assert got.dtype == wanted.dtype
        np.testing.assert_array_equal(got, wanted)


def test_raw_bytes_bf16_bits_and_wider_indices_load(ptosim):
    floats, bits = counting("f4"), counting("u2")
    np.testing.assert_array_equal(through(ptosim, "fp32", floats.tobytes(), "in.bin"), floats)
    np.testing.assert_array_equal(through(ptosim, "bf16", npy(bits)), bits)
    np.testing.assert_array_equal(through(ptosim, "int32", npy(counting(">i8"))), counting("i4"))


def claiming(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


@pytest.mark.parametrize(
    ("dtype", "content", "cause"),
    [
        ("fp32", npy(counting("f8")), "its dtype is fp64, but tensor x needs fp32"),
        ("fp32", npy(counting("f4").T), "its shape is 7x5x3, but tensor x needs 3x5x7"),
        ("fp32", npy(counting("c8")), "'<c8'"),
        ("bf16", npy(counting("f2")), "save its bits as uint16"),
        ("int32", npy(counting("i8") << 32), "does not fit int32"),
        ("fp32", npy(counting("f4"))[:-1], "truncated"),
        ("fp32", npy(counting("f4"))[:20], "truncated"),
        ("fp32", b"PK\3\4" + bytes(100), "zip archive"),
        ("fp32", b"\x93NUMPY\4\0" + bytes(100), "version is 4"),
        ("fp32", b"\x93NUMPY\2\0\xff\xff\xff\xff", "claims 4294967295 bytes"),
        ("fp32", claiming((1 << 40, 1 << 40)), "impossibly large"),
        ("fp32", claiming((1 << 20, 1 << 20)), "but tensor x needs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_with_its_cause(ptosim, dtype, content, cause):
    message = through(ptosim, dtype, content, status=2)
    assert "in.npy" in message and cause in message
    assert not (ptosim.folder / "out.npy").exists()
