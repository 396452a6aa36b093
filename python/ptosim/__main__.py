"""The launcher: runs a script or a module with the stand-ins in place."""

import argparse
import json
import os
import runpy
import sys
import traceback
from collections.abc import Sequence

from . import __version__
from .errors import Error
from .session import CHIP_VARIABLE, Session, install

EXAMPLES = """examples:
  python -m ptosim script.py --its-own-option
  python -m ptosim --chip 910b3 --set l2.size_mib=96 --timeline run.json script.py
  python -m ptosim -m pytest tests/
"""


def _setting(text: str) -> tuple[str, str]:
    path, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not PATH=VALUE")
    return path, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m ptosim",
        usage="%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [ARGUMENTS]",
        description="Runs a PyPTO program on a simulated chip, and ends with a line per kernel.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--chip", metavar="NAME|FILE", help="910b1 (the default), 910b2, 910b3, 910b4, or a file")
    add(
        "--set",
        metavar="PATH=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="change one chip parameter",
    )
    add("--record", metavar="FILE.ptt|FOLDER", help="write a trace of each launch")
    add("--timeline", metavar="FILE.json", help="write all launches as a timeline for Perfetto")
    add("--report", metavar="FILE.html", help="write all launches as a report")
    add("--threads", metavar="N", type=int, default=0, help="host threads; all cores by default")
    add("--version", action="version", version=f"ptosim {__version__}")
    add("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _execute(command: list[str], is_module: bool) -> int | str | None:
    """Runs the program as Python itself would, and gives its exit status."""
    sys.argv = command
    try:
        if is_module:
            runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(command[0]), run_name="__main__")
    except SystemExit as stop:
        return stop.code
    except (Exception, KeyboardInterrupt) as exception:
        trace = exception.__traceback__
        while trace and id(trace.tb_frame.f_globals) in (id(globals()), id(vars(runpy))):
            trace = trace.tb_next
        traceback.print_exception(type(exception), exception, trace)
        return 130 if isinstance(exception, KeyboardInterrupt) else 1
    return 0


def main(words: Sequence[str]) -> int | str | None:
    parser = _parser()
    options = parser.parse_args(words)
    command = options.command[options.command[:1] == ["--"] :]
    if not command:
        parser.error("name a script, or a module after -m")
    if not options.is_module:
        if not os.path.exists(command[0]):
            is_word = command[0].isalpha()
            hint = f"; for the simulator's own commands, type `ptosim {command[0]}`" * is_word
            parser.error(f"there is no script {command[0]}{hint}")
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    chip = options.chip
    if chip and os.path.exists(chip):
        chip = os.path.abspath(chip)
    outputs = {
        name: path and os.path.join(os.getcwd(), path)  # the program may change its folder
        for name, path in vars(options).items()
        if name in ("record", "timeline", "report")
    }
    try:
        session = Session(chip, dict(options.set), threads=options.threads, **outputs)
        os.environ[CHIP_VARIABLE] = json.dumps([chip, dict(options.set)])
        install()
        with session:
            status = _execute(command, options.is_module)
    except (Error, OSError) as error:
        print(f"ptosim: {error}", file=sys.stderr)
        return 2
    if not sys.stdout.closed:
        sys.stdout.flush()
    if session.launches:
        print(session.summary(), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
