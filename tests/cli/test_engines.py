"""--engine systemc gives what the native engine gives."""

import random
import shutil
import subprocess

import pytest

FAMILIES = [
    "matmul m=300 n=177 k=234 --out c=out.npy",
    "matmul m=300 n=177 k=234 dtype=int8 --l2 warm --set clock_mhz=1234.567 --out c=out.npy",
    "batch_matmul batch=3 m=40 n=50 k=60 --out c=out.npy",
    "conv2d shape=1x14x14x16 out_channels=32 --out y=out.npy",
    "attention heads=2 q_len=200 head_dim=32 causal=1 --out o=out.npy",
    "transformer_layer q_len=20 hidden=64 heads=2 ffn=96",
    "softmax shape=90x300 --out y=out.npy",
    "sum shape=90x300 dim=0 --out y=out.npy",
    "add shape=700x1001 --set l2.size_mib=1 --out y=out.npy",
    "gather_rows shape=100x48 count=77 --out y=out.npy",
    "gather_rows shape=100x48 count=77 --timing-only",
    "stream shape=512x1024 to=l1 passes=2",
]


def outcome(ptosim, command, status):
    report = ptosim.json(command, status=status)
    del report["host_seconds"]
    files = {path.name: path.read_bytes() for path in ptosim.folder.glob("out.*")}
    for name in files:
        (ptosim.folder / name).unlink()
    return report, files


def check_both_agree(ptosim, command, status=0):
    native = outcome(ptosim, command, status)
    assert outcome(ptosim, f"{command} --engine systemc", status) == native
    return native[0]


@pytest.mark.parametrize("command", FAMILIES, ids=lambda command: command.split()[0])
def test_every_kernel_family(ptosim, command):
    check_both_agree(ptosim, f"run {command}")


def random_lane(rng, row):
    """Work on a vector core that ends in 8 rows of y."""
    tiles = [f"UB@{4096 * i}:fp32:8x128" for i in range(4)]
    lines = [f"TLOAD {tile} x+{512 * rng.randrange(56)}" for tile in tiles]
    for _ in range(rng.randrange(30)):
        d, a, b = (rng.choice(tiles) for _ in range(3))
        choices = [f"TADD {d} {a} {b}", f"TABS {d} {a}", f"TLOAD {d} x+{512 * rng.randrange(56)}"]
        lines.append(f"{rng.choice(choices)} scalar_ops={rng.choice([0, 0, 3, 200])}")
    return [*lines, f"TSTORE {rng.choice(tiles)} y+{512 * row}"]


def random_program(rng):
    lines = ["sync auto", f"set cube_cores={rng.randint(1, 4)}", "input x fp32 64x128"]
    lines.append("inout y fp32 512x128")
    for task in range(rng.randint(5, 32)):
        keys = f" after={rng.randrange(task)}" if task and rng.random() < 0.4 else ""
        keys += f" core={rng.randrange(9)}" if rng.random() < 0.3 else ""
        if rng.random() < 0.6:
            lines += [f"task vector{keys}", *random_lane(rng, 16 * task)]
            continue
        lines += [f"task mixed{keys}", "lane 0"]
        lines.append(f"CROSS_SET pipe=FIX id=1 mode=pair scalar_ops={rng.randrange(900)}")
        for lane in (1, 2):
            lines += [f"lane {lane}", "CROSS_WAIT id=1"]
            lines += random_lane(rng, 16 * task + 8 * (lane - 1))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(ptosim, seed):
    (ptosim.folder / "t.txt").write_text(random_program(random.Random(seed)))
    check_both_agree(ptosim, "replay t.txt --out y=out.npy --vcd out.vcd")


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("WAIT_FLAG MTE2 V 0", "deadlock"),
        ("TLOAD UB@0:fp32:1x8 x\nTABS UB@0:fp32:1x8 UB@0:fp32:1x8", "race"),
        ("TLOAD UB@0:fp32:1x8 x+32", "bounds"),
    ],
)
def test_faults(ptosim, body, kind):
    (ptosim.folder / "t.txt").write_text(f"input x fp32 8\ntask vector\n{body}")
    assert check_both_agree(ptosim, "replay t.txt", status=1)["faults"][0]["kind"] == kind


def test_systemc_prints_nothing_of_its_own(ptosim):
    assert ptosim("run add shape=9 --engine systemc --json").stderr == ""


def test_only_its_engine_needs_systemc(ptosim, tmp_path):
    assert "systemc" not in subprocess.check_output(["ldd", ptosim.binary], text=True)
    ptosim.binary = shutil.copy(ptosim.binary, tmp_path)
    ptosim("run add shape=9")
    assert "libptosim_engine.so" in ptosim.refuses("run add shape=9 --engine systemc")
    assert "native, systemc" in ptosim.refuses("run add shape=9 --engine fast")
