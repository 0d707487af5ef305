"""Runs each script in docs/examples, and checks what it prints and that it draws its picture."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import parzen

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
PRINTS = {
    "decision_boundary": r"0\.03: 1\d\.\d% wrong\n.*\n.*\nbandwidth='auto': [89]\.\d% wrong",
    "texture_segmentation": r"histogram, 64: 4\d% wrong\ngaussian, 64: \d% wrong\nkde, 64: [1-7]% wrong",
    "quick_start": rf"bandwidth: 0\.103 .*\n.*: 0\.600\n.*: {parzen.config()['isa']}",
    "earthquakes": r"data hold (4[5-9]|5[0-5])% and 9[2-8]%",
    "posterior": r"phase: from [23]\d\d upward to \d\d? degrees",
    "convergence": r"d = 2, h = 4 / √n: variance \S+e-04 at n = 256, \S+e-04 at",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda script: script.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script), "picture.png"])
    plt.switch_backend("agg")
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert re.search(PRINTS.get(script.stem, ""), capsys.readouterr().out)
    assert list(tmp_path.glob("*.png"))
