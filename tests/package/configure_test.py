"""Configures parent projects around the checkout. Nothing is built: ci/consumers does that."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SUBPROJECT = f'add_subdirectory("{ROOT}" fp4check)\n'


def configure(folder, text, *flags, languages="CXX"):
    (folder / "own.cpp").write_text("int main() {}\n")
    start = f"cmake_minimum_required(VERSION 3.22)\nproject(parent LANGUAGES {languages})\nenable_testing()\n"
    (folder / "CMakeLists.txt").write_text(start + text)
    command = ["cmake", "-S.", "-Bbuild", "-GNinja", "-DFP4CHECK_CUDA=OFF", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    return subprocess.run([*command, *flags], cwd=folder, capture_output=True, text=True)


def output_of(folder, *command):
    return subprocess.run(command, cwd=folder / "build", capture_output=True, text=True, check=True).stdout


def flags_by_file(folder):
    database = json.loads((folder / "build" / "compile_commands.json").read_text())
    return {Path(entry["file"]).name: entry["command"].split() for entry in database}


def test_a_parent_gets_none_of_our_settings_tests_or_programs(tmp_path):
    own = "add_executable(own own.cpp)\ntarget_link_libraries(own fp4check::kernel)\n"
    done = configure(tmp_path, SUBPROJECT + own, "-DCMAKE_BUILD_TYPE=", "-DCMAKE_CXX_FLAGS=")
    assert done.returncode == 0, done.stderr
    flags = flags_by_file(tmp_path)
    assert [flag for flag in flags["own.cpp"] if flag.startswith(("-O", "-D", "-W", "-f", "-std"))] == []
    assert "-O2" in flags["row_kernels.cpp"]
    assert len(output_of(tmp_path, "ninja", "-t", "commands").splitlines()) == 2  # To compile and to link `own`.
    assert "Total Tests: 0" in output_of(tmp_path, "ctest", "-N")
    assert "Installing" not in output_of(tmp_path, "cmake", "--install", ".", "--prefix", "installed")


def test_a_parents_settings_do_not_reach_us(tmp_path):
    settings = """
        set(CMAKE_CXX_FLAGS "-ffast-math -Werror")
        set(CMAKE_CXX_VISIBILITY_PRESET hidden)
        set(CMAKE_DEBUG_POSTFIX _debug)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY_DEBUG elsewhere)
        add_compile_options(-Ofast)
    """
    own = "add_library(own MODULE own.cpp)\nfp4check_add_check(own)\n"
    done = configure(tmp_path, settings + SUBPROJECT + own, "-DCMAKE_BUILD_TYPE=Debug")
    assert done.returncode == 0, done.stderr
    flags = flags_by_file(tmp_path)
    theirs = {"-ffast-math", "-Werror", "-fvisibility=hidden", "-Ofast"}
    assert theirs <= set(flags["own.cpp"])
    assert not theirs & set(flags["cpu.cpp"])
    assert "-O2" in flags["cpu.cpp"]
    commands = output_of(tmp_path, "ninja", "-t", "commands")
    for file in ("bin/fp4check", "lib/fp4check/worker", "lib/fp4check/kernels/cpu.so"):
        assert f"-o fp4check/{file} " in commands
    assert "reference_speed" not in commands


def test_missing_libraries_give_one_message_with_the_apt_command(tmp_path):
    done = configure(tmp_path, SUBPROJECT, *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "hwy")))
    assert done.stderr.count("CMake Error") == 1
    assert "sudo apt-get install libfmt-dev libhwy-dev\n" in done.stderr


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("fp4check_add_check(kernel.cu)", "kernel.cu is not a target"),
        ("fp4check_add_check(archive)", "Make it a MODULE or SHARED library"),
        ("fp4check_add_check(archive --seed 2)", "the form is"),
    ],
)
def test_a_wrong_call_of_add_check_is_explained(tmp_path, call, complaint):
    start = f'include("{ROOT}/cmake/add_check.cmake")\nadd_library(archive STATIC IMPORTED)\n'
    done = configure(tmp_path, start + call, languages="NONE")
    assert done.returncode != 0
    assert complaint in " ".join(done.stderr.split())
