"""Runs every snippet in the docs and every example in a docstring."""

import doctest
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import parzen

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.name)
def test_python_snippets_run_in_order(page):
    names = {"__name__": "__main__"}
    for snippet in snippets(page, "python"):
        exec(compile(snippet, page.name, "exec"), names)
    assert any(
        name == "parzen" or getattr(value, "__module__", "").startswith("parzen") for name, value in names.items()
    )


def test_cpp_snippets_run_against_the_installed_headers():
    """Each snippet is the body of a function, after its includes."""
    bodies = [snippet for page in PAGES for snippet in snippets(page, "cpp")]
    includes = "".join(re.findall(r"^#include .*\n", "".join(bodies), re.M))
    blocks = "".join("{\n" + re.sub(r"^#include .*\n", "", body, flags=re.M) + "}\n" for body in bodies)
    Path("docs.cpp").write_text(f"{includes}int main() {{\n{blocks}}}\n", encoding="utf-8")
    subprocess.run(
        [os.environ.get("CXX", "c++"), "-std=c++20", f"-I{parzen.get_include()}", "docs.cpp", "-o", "docs"], check=True
    )
    assert subprocess.run(["./docs"], check=False).returncode == 0


def test_cmakedir_holds_the_package():
    folder = subprocess.check_output([sys.executable, "-m", "parzen", "--cmakedir"], text=True).strip()
    assert Path(folder, "parzenConfig.cmake").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public_objects():
    """Every exported name, and each method and property that parzen defines for an exported class."""
    for module in map(importlib.import_module, ["parzen", "parzen.sklearn", "parzen.scipy", "parzen.dask"]):
        for name in module.__all__:
            value = getattr(module, name)
            yield pytest.param(value, id=name)
            for member_name, member in inspect.getmembers(value) if inspect.isclass(value) else []:
                function = getattr(member, "fget", getattr(member, "func", member))
                is_ours = inspect.isfunction(function) and inspect.unwrap(function).__module__.startswith("parzen")
                if is_ours and not re.match(r"_|set_\w+_request", member_name):
                    yield pytest.param(member, id=f"{name}.{member_name}")


@pytest.mark.parametrize("value", list(public_objects()))
def test_docstring(value):
    text = inspect.getdoc(value)
    assert text
    example = doctest.DocTestParser().get_doctest(text, {}, str(value), None, 0)
    assert example.examples
    if inspect.isfunction(value):
        section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+$)", text, re.M | re.S)
        described = re.findall(r"\w+", " ".join(re.findall(r"^[^\s:][^:\n]*", section[1], re.M))) if section else []
        assert set(inspect.signature(value).parameters) - {"self"} <= set(described)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
