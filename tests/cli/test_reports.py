"""The timeline, the CSV of pipe use, and the HTML pages as headless Chromium draws them."""

import csv
import html
import json
import re
import subprocess
from collections import defaultdict

import pytest

MIXED = "run attention heads=2 q_len=128 kv_len=256 --timing-only"
MARKUP = "</script><img src=x onerror=document.body.remove()>"


def events(path, phase):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == phase]


def lanes(path):
    """The slices of each (core, lane)."""
    names = {(e["name"], e["tid"]): e["args"].get("name") for e in events(path, "M")}
    found = defaultdict(list)
    for event in events(path, "X"):
        found[names["process_name", event["pid"]], names["thread_name", event["tid"]]].append(event)
    return found


def test_the_timeline_agrees_with_the_result(ptosim, tmp_path):
    result = ptosim.json(f"{MIXED} --timeline t.json")
    path = tmp_path / "t.json"
    slices = lanes(path)
    for core in result["cores"]:
        name = f"{core['kind']}{core['index']}"
        assert len(slices[name, "tasks"]) == core["tasks"]
        for pipe in core["pipes"].keys() - {"S"}:
            stats, lane = core["pipes"][pipe], slices[name, pipe]
            contention = sum(
                stats["stall_cycles"].get(c, 0) for c in ("l2", "hbm", "bank_conflict")
            )
            work = sum(event["args"]["cycles"] for event in lane if event["cat"] != "sync")
            assert work == stats["busy_cycles"] + contention, (name, pipe)
    for lane in slices.values():
        assert all(
            a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in zip(lane, lane[1:], strict=False)
        )

    starts = {event["id"]: event for event in events(path, "s")}
    arrows = [(starts[end["id"]], end) for end in events(path, "f")]
    assert len(arrows) == len(starts) and all(start["ts"] <= end["ts"] for start, end in arrows)
    assert {start["pid"] == end["pid"] for start, end in arrows} == {True, False}

    hbm = [event for event in events(path, "C") if event["name"] == "HBM GB/s"]
    read = sum(a["args"]["read"] * (b["ts"] - a["ts"]) for a, b in zip(hbm, hbm[1:], strict=False))
    assert 1000 * read == pytest.approx(result["traffic"]["HBM"]["read_bytes"], rel=0.02)


def test_a_window_and_cores_keep_exactly_their_slices(ptosim, tmp_path):
    ptosim(f"{MIXED} --timeline all.json")
    ptosim(f"{MIXED} --timeline part.json --window 1:2 --cores cube0,vector1")
    whole, part = lanes(tmp_path / "all.json"), lanes(tmp_path / "part.json")
    assert {core for core, _ in part} == {"chip", "cube0", "vector1"}
    for key in (key for key in whole if key[0] in ("cube0", "vector1")):
        assert all(
            e in part[key] for e in whole[key] if e["ts"] < 1.99 and e["ts"] + e["dur"] > 1.01
        )
        assert all(e["ts"] < 2.01 and e["ts"] + e["dur"] > 0.99 for e in part[key])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--timeline t.json --window 5:1", "FROM:TO"),
        ("--timeline t.json --cores cube99", "no core cube99"),
        ("--window 1:2", "needs a timeline"),
        ("--timeline t.json --report t.json", "two outputs"),
        ("--timeline /dev/full", "cannot write"),
    ],
)
def test_bad_options_leave_no_file(ptosim, tmp_path, options, message):
    assert message in ptosim.refuses(f"{MIXED} {options}")
    assert list(tmp_path.iterdir()) == []


def test_pipe_use_agrees_with_the_result(ptosim, tmp_path):
    result = ptosim.json(f"{MIXED} --pipes pipes.csv")
    with open(tmp_path / "pipes.csv") as file:
        rows = {(int(row["block_id"]), row["sub_block_id"]): row for row in csv.DictReader(file)}
    assert len(rows) == len(result["cores"])
    for core in result["cores"]:
        index, cube = core["index"], core["kind"] == "cube"
        row = rows[(index, "cube0") if cube else (index // 2, f"vector{index % 2}")]
        own, other, unit, pipe = ("aic", "aiv", "cube", "M") if cube else ("aiv", "aic", "vec", "V")
        stats = core["pipes"][pipe]
        busy = stats["busy_cycles"] + stats["stall_cycles"].get("bank_conflict", 0)
        assert (int(row[f"{own}_total_cycles"]), row[f"{other}_time(us)"]) == (
            core["active_cycles"],
            "NA",
        )
        assert float(row[f"{own}_{unit}_ratio"]) == pytest.approx(
            busy / core["active_cycles"], abs=1e-6
        )
        assert float(row[f"{own}_{unit}_time(us)"]) == pytest.approx(
            busy / result["clock_mhz"], abs=1e-6
        )


def browse(page, script):
    """Opens a page, then runs the body of a function in it. Gives its value and the page's text."""
    before = "<script>errors = []; onerror = (message) => errors.push(message)</script>"
    after = f"""<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const value = (() => {{ {script} }})();
        document.title = JSON.stringify([errors, all("img").length, value, main.innerText]);
        </script>"""
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text().replace("<body>", f"<body>{before}", 1) + after)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1300,1000", *offline]
    words = ["chromium", *options, f"--user-data-dir={page.parent}/profile", "--dump-dom"]
    dom = subprocess.run(
        [*words, probed.as_uri()], capture_output=True, text=True, timeout=300
    ).stdout
    errors, images, value, text = json.loads(
        html.unescape(re.search("<title>(.*?)</title>", dom)[1])
    )
    assert (errors, images) == ([], 0)
    assert not re.search(r"NaN|undefined|Infinity|null", text)
    return value, text


ZOOM_AND_POINT = """
    const canvas = all("canvas")[0], frame = canvas.getBoundingClientRect();
    const span = () => canvas.dataset.view.split(":").reduce((from, to) => to - from);
    const at = (x, y) => ({ clientX: frame.left + x, clientY: frame.top + y });
    const fitted = span();
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -1800, ...at(600, 60) }));
    const zoomed = span(), tips = new Set();
    for (let y = 25; y < 120; y += 8) for (let x = 200; x < 1100; x += 50) {
        canvas.dispatchEvent(new PointerEvent("pointermove", at(x, y)));
        tips.add(all("#tip")[0].textContent);
    }
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const cube = new Uint32Array(pixels.buffer).filter((pixel) => pixel === 0xffd66f2f).length;
    all("button").find((button) => button.textContent === "Fit").click();
    return { fitted, zoomed, again: span(), cube, tips: [...tips].join() };
"""


@pytest.mark.unsanitized
def test_the_report_of_a_million_instructions_zooms_and_explains(ptosim, tmp_path):
    tiling = "tile_m=128 tile_n=256 tile_k=64"
    result = ptosim.json(f"run matmul m=6144 n=6144 k=8192 {tiling} --timing-only --report r.html")
    assert result["instructions"] > 1e6 and (tmp_path / "r.html").stat().st_size < 20e6
    seen, text = browse(tmp_path / "r.html", ZOOM_AND_POINT)
    assert seen["fitted"] == seen["again"] == pytest.approx(result["cycles"] / result["clock_mhz"])
    assert seen["zoomed"] == pytest.approx(seen["fitted"] / 512)
    assert seen["cube"] > 5000 and "TMATMUL" in seen["tips"] and "matmul_emit.c" in seen["tips"]
    assert f"{result['cycles']:,}" in text and result["bottleneck"]["message"] in text
    for title in "Pipe use", "Roofline", "Traffic", "Buffer occupancy":
        assert title in text


@pytest.mark.unsanitized
def test_the_report_of_a_deadlock_shows_it_and_keeps_markup_as_text(ptosim, tmp_path):
    (tmp_path / "stuck.txt").write_text(f'title "{MARKUP}"\ntask vector\nWAIT_FLAG MTE2 V 0\n')
    ptosim("replay stuck.txt --report r.html --timeline t.json", status=1)
    _, text = browse(tmp_path / "r.html", "return 0")
    assert MARKUP in text and "fault: deadlock" in text
    assert MARKUP in [event["name"] for event in events(tmp_path / "t.json", "X")]


@pytest.mark.unsanitized
def test_the_report_of_a_sweep_plots_and_filters(ptosim, tmp_path):
    (tmp_path / "shapes.csv").write_text(f"name,m,tile_m\n{MARKUP},256,\nodd,64,5\nplain,512,\n")
    axes = "--set cube_cores=2,8 --set hbm.bandwidth_gb_s=200..1600x2"
    rows = ptosim.json(f"sweep matmul n=256 k=256 --shapes shapes.csv {axes} --report s.html")[
        "rows"
    ]
    script = """
        const count = () => ["circle", "circle.front", "tr:has(td)"].map((s) => all(s).length);
        const before = count(), [choice] = all("select[aria-label=name]");
        choice.selectedIndex = 1;
        choice.dispatchEvent(new Event("change"));
        return [before, count()];
    """
    (before, after), text = browse(tmp_path / "s.html", script)
    assert before == [2 * 16, sum(row["pareto"] for row in rows), 24]
    assert after == [2 * 8, sum(row["pareto"] for row in rows[:8]), 8] and MARKUP in text
