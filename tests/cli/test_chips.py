import pytest

KERNEL = "run matmul m=1024 n=1024 k=256 --timing-only"
MINE = "version: 1\nname: mine\nextends: 910b4\ncube_cores: 4\nl2:\n  size_mib: 48  # measured\n"


@pytest.mark.parametrize("name", ["910b1", "910b2", "910b3", "910b4"])
def test_a_printed_chip_reads_back(ptosim, tmp_path, name):
    text = ptosim(f"chip {name}").stdout
    (tmp_path / "chip.yaml").write_text(text)
    assert ptosim("chip chip.yaml").stdout == text
    times = [ptosim.json(f"{KERNEL} --chip {chip}")["time_us"] for chip in (name, "chip.yaml")]
    assert times[0] == times[1]


def test_a_file_extends_a_chip_as_set_does(ptosim, tmp_path):
    (tmp_path / "mine.yaml").write_text(MINE)
    by_file = ptosim.json(f"{KERNEL} --chip mine.yaml")["cycles"]
    by_set = ptosim.json(f"{KERNEL} --chip 910b4 --set cube_cores=4 --set l2.size_mib=48")["cycles"]
    assert by_file == by_set != ptosim.json(f"{KERNEL} --chip 910b4")["cycles"]


@pytest.mark.parametrize(
    "saved",
    [
        MINE.replace("\n", "\r\n").encode(),
        MINE.encode("utf-8-sig"),
        MINE.encode("utf-16"),
        MINE.replace("cube_cores", "Cube_Cores").replace("910b4", "910B4").encode(),
        ("# My chip\n\n" + MINE.replace("\n", "\n\n")).rstrip().encode(),
        MINE.replace("l2:\n  size_mib", "l2.size_mib").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(ptosim, tmp_path, saved):
    (tmp_path / "clean.yaml").write_text(MINE)
    (tmp_path / "saved.yaml").write_bytes(saved)
    clean, other = (
        [line.split("#")[0] for line in ptosim(f"chip {name}.yaml").stdout.splitlines()]
        for name in ("clean", "saved")
    )
    assert clean == other


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 2", "mine.yaml:1: unknown version"),
        ("cube_cores: 4", "cube_cores: 0", "mine.yaml:4: cube_cores must be a whole number from 1"),
        ("size_mib", "size_mb", "l2.size_mib"),
        ("extends: 910b4\n", "", "is missing"),
        ("910b4", "mine.yaml", "extend one another"),
        ("name: mine", "cube_cores: 2", "given twice"),
        ("48", "[1, 2]", "mine.yaml:6: expected a number"),
        ("  size_mib", "\tsize_mib", "mine.yaml:6: not YAML: indent with spaces"),
    ],
)
def test_a_mistake_is_named(ptosim, tmp_path, old, new, cause):
    (tmp_path / "mine.yaml").write_text(MINE.replace(old, new))
    assert cause in ptosim.refuses("chip mine.yaml")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("clock_mhz=-1", "clock_mhz must be"),
        ("clock_mhz=nan", "clock_mhz must be"),
        ("l2.line_bytes=100", "power of two"),
        ("l2.line_bytes=64", "dma.sector_bytes"),
        ("cube_cores", "PATH=VALUE"),
        ("hbm.speed=1", "hbm.bandwidth_gb_s"),
    ],
)
def test_an_impossible_value_is_refused_by_name(ptosim, setting, cause):
    assert cause in ptosim.refuses(f"{KERNEL} --set {setting}")
