"""--vcd."""

import itertools

import pytest

CLOCK = "--set clock_mhz=1000"
PS_PER_CYCLE = 1000


def read_vcd(path):
    """Each signal's changes, as (cycle, value), by a name such as vector0.V.busy."""
    header, body = path.read_text().split("$enddefinitions $end\n")
    assert "$timescale 1 ps $end" in header
    scopes, names, widths, changes, cycle = [], {}, {}, {}, -1
    for words in map(str.split, header.splitlines()):
        if words[0] == "$scope":
            scopes.append(words[2])
        elif words[0] == "$upscope":
            scopes.pop()
        elif words[0] == "$var":
            assert words[3] not in names
            names[words[3]], widths[words[3]] = ".".join([*scopes[1:], words[4]]), int(words[2])
    for line in body.splitlines():
        if line[0] == "#":
            assert int(line[1:]) > cycle * PS_PER_CYCLE
            cycle = int(line[1:]) // PS_PER_CYCLE
        elif line[0] != "$":
            bits, code = line[1:].split() if line[0] == "b" else (line[0], line[1:])
            assert len(bits) <= widths[code]
            changes.setdefault(names[code], []).append((cycle, int(bits, 2)))
    assert len(changes) == len(names)
    return changes


def cycles_on(changes):
    assert changes[-1][1] == 0
    return sum(end - start for (start, on), (end, _) in itertools.pairwise(changes) if on)


@pytest.mark.parametrize(
    "kernel",
    [
        "matmul m=1500 n=1400 k=1300",
        "attention heads=3 q_len=900 head_dim=64 causal=1",
        "gelu shape=1500x1001 tile=512",
    ],
    ids=lambda kernel: kernel.split()[0],
)
def test_signals_add_up_to_the_statistics(ptosim, tmp_path, kernel):
    report = ptosim.json(f"run {kernel} {CLOCK} --timing-only --vcd t.vcd")
    signals = read_vcd(tmp_path / "t.vcd")
    for core in report["cores"]:
        name = f"{core['kind']}{core['index']}"
        assert 0 < cycles_on(signals[f"{name}.task"]) <= core["active_cycles"]
        for pipe, stats in core["pipes"].items():
            if pipe == "S":
                continue
            stalls = {cause.lower(): cycles for cause, cycles in stats["stall_cycles"].items()}
            held = sum(stalls.get(cause, 0) for cause in ("l2", "hbm", "bank_conflict"))
            busy = cycles_on(signals[f"{name}.{pipe}.busy"]) - stats["busy_cycles"] - held
            assert 0 <= busy <= stalls.get("unit_flag", 0)
            waits = [cause for cause in stalls if cause.startswith(("flag", "barrier"))]
            assert cycles_on(signals[f"{name}.{pipe}.waiting"]) == sum(map(stalls.get, waits))


def test_flags_and_queues_follow_the_instructions(ptosim, tmp_path):
    work = 3 * "TABS UB@4096:fp32:8x64 UB@0:fp32:8x64\nBARRIER V\n"
    (tmp_path / "t.txt").write_text(
        "input x fp32 8x64\ntask vector core=1\nTLOAD UB@0:fp32:8x64 x\n"
        f"SET_FLAG MTE2 V 3\nWAIT_FLAG MTE2 V 3\n{work}"
    )
    ptosim(f"replay t.txt {CLOCK} --set sync.flag_cycles=17 --vcd t.vcd --cores vector1")
    signals = read_vcd(tmp_path / "t.vcd")
    assert {name.split(".")[0] for name in signals} == {"vector1"}
    _, (raised, bits), (lowered, _) = signals["vector1.MTE2.flags_to_V"]
    assert bits == 1 << 3 and lowered == raised + 17
    assert signals["vector1.V.waiting"][2] == (lowered, 0)
    assert signals["vector1.V.busy"][1] == (lowered, 1)
    assert [depth for _, depth in signals["vector1.V.queued"]][:8] == [0, 1, 2, 3, 4, 5, 6, 5]


def test_a_window_is_a_cut_of_the_whole(ptosim, tmp_path):
    run = f"run matmul m=512 n=512 k=2048 {CLOCK} --timing-only --cores cube1"
    ptosim(f"{run} --vcd whole.vcd")
    ptosim(f"{run} --vcd part.vcd --window 2:5")
    part = read_vcd(tmp_path / "part.vcd")
    assert len(part["cube1.M.busy"]) > 4
    for name, whole in read_vcd(tmp_path / "whole.vcd").items():
        first = [value for cycle, value in whole if cycle <= 2000][-1]
        wanted = [(2000, first), *(change for change in whole if 2000 < change[0] < 5000)]
        assert [change for change in part[name] if change[0] < 5000] == wanted
    ptosim(f"{run} --vcd late.vcd --window 900:")
    assert all(changes == [(900000, 0)] for changes in read_vcd(tmp_path / "late.vcd").values())
