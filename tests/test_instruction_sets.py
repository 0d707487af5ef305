"""Runs the tests marked `every_isa` again on each other instruction set of this CPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import parzen

CONFIG = parzen.config()


def python(*arguments, isa):
    environment = {**os.environ, "PARZEN_ISA": isa}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("isa", [isa for isa in CONFIG["available_isas"] if isa != CONFIG["isa"]])
def test_other_instruction_set(isa):
    result = python("-m", "pytest", "-q", "-x", "-m", "every_isa", str(Path(__file__).parent), isa=isa)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("isa", ["", *CONFIG["available_isas"]])
def test_environment_forces_a_set_and_the_default_is_the_widest(isa):
    result = python("-c", "import parzen; print(parzen.config()['isa'])", isa=isa)
    assert result.stdout.strip() == (isa or CONFIG["available_isas"][-1])


def test_unknown_set_is_refused():
    assert "PARZEN_ISA is 'avx9'" in python("-c", "import parzen", isa="avx9").stderr
