import numpy as np
import pytest

ROWS = [
    ["kernel", "args", "chip", "l2", "time_us"],
    ["matmul", "m=64 n=64 k=64", "910b2", "cold", "2.5"],
    ["matmul", "m=256 n=256 k=256", "", "", "7.25"],
    ["stream", "shape=512x512", "910B4", "warm", "4"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)


def test_predictions_are_those_of_run_and_errors_those_of_numpy(ptosim, tmp_path):
    (tmp_path / "mine.csv").write_text(CLEAN)
    result = ptosim.json("validate mine.csv --set clock_mhz=900")
    for (kernel, args, chip, l2, _), row in zip(ROWS[1:], result["rows"], strict=True):
        options = f"--chip {chip or '910b1'} --l2 {l2 or 'cold'} --set clock_mhz=900"
        ran = ptosim.json(f"run {kernel} {args} {options} --timing-only")
        assert row["predicted"] == pytest.approx(ran["time_us"])
    errors = [abs(row["predicted"] / row["measured"] - 1) for row in result["rows"]]
    groups = {group["name"]: group for group in result["groups"]}
    assert list(groups) == ["matmul", "stream", "all"]
    assert groups["all"]["median_error"] == pytest.approx(np.median(errors))
    assert groups["all"]["p90_error"] == pytest.approx(np.percentile(errors, 90))


def test_a_spreadsheets_file_gives_the_same(ptosim, tmp_path):
    saved = "My board;;;;\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("time", "Time")
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(saved.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (
        ptosim.json("validate saved.csv")["groups"] == ptosim.json("validate clean.csv")["groups"]
    )


def test_instructions_are_timed_in_a_loop_or_listed_with_a_reason(ptosim, tmp_path):
    (tmp_path / "mine.csv").write_text(
        "op,dtype,detail,cycles\nVEXP,fp32,repeat=10,20\nVEXP,fp32,repeat=10 drained=1,50\n"
        "VCGADD,fp32,repeat=4,4\n"
    )
    rows = ptosim.json("validate mine.csv --set vector.exp.latency_cycles=30")["rows"]
    assert [row.get("predicted") for row in rows] == [20, 50, None]
    assert "no tile instruction" in rows[2]["reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("stream", "steam"), "mine.csv:4: unknown kernel"),
        (CLEAN.replace("7.25", "fast"), "mine.csv:3: time_us must be"),
        (CLEAN.replace("warm", "tepid"), "mine.csv:4: unknown l2"),
        (CLEAN.replace("time_us", "time_ms"), "needs the columns"),
        (CLEAN.replace("args", "arguments"), "needs the columns"),
        ("kernel,args,time_us\n", "no rows"),
        ("op,cycles\nVFOO,3\n", "mine.csv:2: unknown op"),
        ("op,detail,cycles\nVADD,repeat=x,3\n", "mine.csv:2: repeat must be"),
    ],
)
def test_a_bad_row_is_named_with_its_line(ptosim, tmp_path, text, cause):
    (tmp_path / "mine.csv").write_text(text)
    assert cause in ptosim.refuses("validate mine.csv")
