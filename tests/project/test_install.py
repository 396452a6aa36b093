"""What `cmake --install` gives. The commands in docs/systemc.md build the example platform."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PRODUCT = "c = 4 5 10 11"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs commands beside an installed tree, which has been moved to `prefix` since."""
    folder = tmp_path_factory.mktemp("install")
    env = {**os.environ, "ROOT": str(ROOT), "PKG_CONFIG_PATH": f"{folder}/prefix/lib/pkgconfig"}

    def run(script, status=0):
        command = ["bash", "-euc", script]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run('cmake --install "$ROOT/build" --prefix "$PWD/first"; mv first prefix')
    return run


def cmake_project(name, components):
    return f"""mkdir {name}; cat > {name}/CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.25)
project(user C)
find_package(ptosim 0.1 REQUIRED {components})
add_executable(user "$ROOT/examples/run_kernel.c")
target_link_libraries(user PRIVATE ptosim::ptosim)
EOF
cmake -S {name} -B {name} -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix"
"""


def test_the_cmake_package_builds_a_c_project(shell):
    assert PRODUCT in shell(cmake_project("good", "") + "cmake --build good; good/user")
    assert "only component is systemc" in shell(cmake_project("bad", "verilog"), status=1)


def test_pkg_config_builds_every_c_example(shell):
    script = """for source in "$ROOT"/examples/*.c; do
        cc -std=c17 -Wall -Werror "$source" $(pkg-config --cflags --libs ptosim) -o example
        ./example
    done"""
    assert PRODUCT in shell(script)


def test_pkg_config_links_the_module(shell):
    shell("""echo 'int sc_main(int argc, char **argv) { return 0; }' > main.c; cc -c main.c
             member=$(nm -gUj prefix/lib/libptosim_systemc.a | grep -m1 NpuBase4load)
             c++ main.o -u "$member" $(pkg-config --libs ptosim-systemc) -o linked; ./linked""")


def test_each_c_header_stands_alone(shell):
    shell("""cc -std=c17 -Wall -Wextra -Werror -fsyntax-only $(pkg-config --cflags ptosim) \
             -x c $(find prefix/include -name '*.h')""")


def test_the_installed_command_finds_its_systemc_engine(shell):
    assert "pass" in shell("ln -s prefix/bin/ptosim link; ./link run add shape=9 --engine systemc")
