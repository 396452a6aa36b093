"""Whatever stops a command, its outputs appear whole or not at all, and older files survive."""

import random
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

OLD = b"what was there before"
RUN = "run add shape=40x300 cores=2 --threads 1"
OUTPUTS = [
    "--out y=y.npy",
    "--out y=y.bin",
    "--record t.ptt",
    "--timeline t.json",
    "--report t.html",
    "--pipes t.csv",
    "--vcd t.vcd",
]
ALL = " ".join(OUTPUTS)
COMMANDS = [
    *(f"{RUN} {output}" for output in [*OUTPUTS, "--record t.txt"]),
    "sweep add shape=64,128 --threads 1 --report t.html",
]


def names_in(command):
    return re.findall(r"\b[ty]\.\w+", command)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def put_old_files(folder, names):
    for path in folder.iterdir():
        path.unlink()
    for name in names:
        (folder / name).write_bytes(OLD)
    return contents(folder)


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


@pytest.fixture(scope="module")
def failing_host(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_host.so"
    source = Path(__file__).with_name("failing_host.c")
    subprocess.check_call(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library])
    return {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: names_in(command)[0])
def test_a_full_disk_changes_no_file(ptosim, tmp_path, monkeypatch, command):
    # ThreadSanitizer writes a file there before main starts, and would die of the limit.
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    (name,) = names_in(command)
    ptosim(command)
    size = (tmp_path / name).stat().st_size
    for room, existing in ((0, []), (size // 2, [name]), (size - 30, [name])):
        before = put_old_files(tmp_path, existing)
        done = ptosim(command, status=2, preexec_fn=limit(resource.RLIMIT_FSIZE, room))
        assert re.search(f"cannot write .*{name}", done.stderr)
        assert contents(tmp_path) == before


@pytest.mark.parametrize("name", names_in(ALL))
def test_one_output_that_fails_keeps_the_others_back(ptosim, tmp_path, name):
    before = put_old_files(tmp_path, names_in(ALL)[::2])
    assert "No space left" in ptosim.refuses(f"{RUN} {ALL.replace(name, '/dev/full')}")
    assert contents(tmp_path) == before


def test_a_full_standard_output_is_an_error(ptosim):
    ptosim(f"{RUN} --record t.ptt")
    for command in (RUN, "dump t.ptt", "chip 910b4", "list kernels"):
        with open("/dev/full", "w") as full:
            words = [ptosim.binary, *command.split()]
            assert subprocess.call(words, cwd=ptosim.folder, stdout=full) == 2


def test_two_outputs_cannot_share_a_name(ptosim, tmp_path):
    for pair in ("--out y=f --out x=f", "--out y=f --record f", "--record f --vcd f"):
        assert "f is named for two outputs" in ptosim.refuses(f"{RUN} {pair}")
    assert contents(tmp_path) == {}


@pytest.mark.unsanitized
@pytest.mark.parametrize("network", [{}, {"NO_TMPFILE": "1"}], ids=["local", "network"])
@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_signal_changes_no_file(ptosim, tmp_path, failing_host, cause, network):
    before = put_old_files(tmp_path, names_in(ALL)[::2])
    # Only the start of this pipe is read, so the command waits with its outputs half written.
    command = f"run add shape=1000x1000 tile=512 {ALL.replace('t.json', '/dev/stdout')}"
    with subprocess.Popen(
        [ptosim.binary, *command.split()],
        cwd=tmp_path,
        env={**failing_host, **network},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.read(1 << 20)
        process.send_signal(cause)
        assert process.wait() == -cause
    assert contents(tmp_path) == before


def without_host_times(files):
    return {name: re.sub(rb'host_seconds": ?[-0-9.e]+', b"", data) for name, data in files.items()}


@pytest.mark.unsanitized
def test_a_network_file_system_gets_the_same_files(ptosim, tmp_path, failing_host):
    ptosim(f"{RUN} {ALL}")
    wanted = without_host_times(contents(tmp_path))
    put_old_files(tmp_path, ["y.npy"])
    (tmp_path / "y.npy").chmod(0o640)
    ptosim(f"{RUN} {ALL}", env={**failing_host, "NO_TMPFILE": "1"})
    assert without_host_times(contents(tmp_path)) == wanted
    assert (tmp_path / "y.npy").stat().st_mode & 0o777 == 0o640


@pytest.mark.unsanitized
def test_a_failed_allocation_changes_no_file_or_no_result(ptosim, tmp_path, failing_host):
    command = f"run add shape=20x30 --threads 1 --json {ALL}"

    def attempt(number):
        before = put_old_files(tmp_path, names_in(ALL)[::2])
        env = {**failing_host, "FAIL_ALLOCATION": str(number)}
        words = [ptosim.binary, *command.split()]
        done = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True)
        return done, before, contents(tmp_path)

    done, _, files = attempt(0)
    wanted, refusals = without_host_times({**files, "": done.stdout}), 0
    for number in random.Random(0).sample(range(1, int(done.stderr)), 150):
        done, before, files = attempt(number)
        if done.returncode == 0:
            assert without_host_times({**files, "": done.stdout}) == wanted, number
        else:
            assert (done.returncode, files) == (2, before) and b"memory" in done.stderr, number
            refusals += 1
    assert refusals > 50


def cap_resources():
    limit(resource.RLIMIT_AS, 1 << 30)()
    limit(resource.RLIMIT_CPU, 1)()


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", ["", "--timing-only"])
@pytest.mark.parametrize(
    "kernel",
    [
        "matmul m=4294967296 n=4294967296 k=4294967296",
        "matmul m=1000000 n=1000000 k=16",
        "add shape=4294967296x4294967296",
        "add shape=9223372036854775807",
        "softmax shape=1000000x1000000",
        "attention q_len=2000000000 heads=1000000",
        "conv2d shape=100000x1000x1000x64",
        "arange end=1e18",
    ],
)
def test_a_shape_that_overflows_or_exceeds_the_chip_is_refused(ptosim, kernel, mode):
    message = ptosim(f"run {kernel} {mode}", status=2, preexec_fn=cap_resources).stderr
    assert re.search("limit|larger|hbm.size_gib|host has|most|1 to", message)


@pytest.mark.unsanitized
def test_tensors_that_exceed_a_memory_cap_are_refused(ptosim, tmp_path):
    command = "run add shape=15000x15000 --out y=y.npy"
    assert "memory" in ptosim(command, status=2, preexec_fn=cap_resources).stderr
    assert contents(tmp_path) == {}


@pytest.mark.unsanitized
def test_the_golden_reference_ends_under_any_memory_cap(ptosim):
    words = [ptosim.binary, *"run attention q_len=128 heads=2 --threads 2".split()]
    outcomes = set()
    for mib in (60, 150, 250, 350, 450, 550, 1000):
        cap = limit(resource.RLIMIT_AS, mib << 20)
        done = subprocess.run(words, capture_output=True, preexec_fn=cap, timeout=60)
        outcomes.add((done.returncode, b"memory" in done.stderr))
    assert outcomes == {(2, True), (0, False)}
