"""The calls of corners.py from a C++ program, over the same from Python. It takes the same options as that survey.

The program is compiled as an embedder would, with `-O2` and no `-m` flags; the variables CXX and CXXFLAGS change that.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from corner_case import Setting, parse_options, steady_time
from corner_kde import KERNELS, width_of
from corners import FAMILIES
from harness import Table, duration

CLEARLY_SLOWER = 1.3


def compiled(folder):
    program, flags = folder / "embedded", os.environ.get("CXXFLAGS", "-O2 -fopenmp").split()
    source = Path(__file__).with_suffix(".cpp")
    include = f"-I{source.parents[1] / 'cpp' / 'include'}"
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++20", *flags, include, source, "-o", program], check=True)
    return program


def timings(program, folder, setting, options):
    """Yields each case that C++ has too, with its seconds from there and from Python."""
    for name in ("data", "points", "weights", "outputs", "flags"):
        getattr(setting, name).tofile(folder / name)
    cases = [case for family in FAMILIES for case in family(setting) if case.is_chosen(options)]
    widths = {kernel: width_of(kernel, setting) for kernel in KERNELS}
    jobs = "".join(f"{widths.get(case.variant, setting.h)} {case.name}\n" for case in cases)
    replies = subprocess.check_output([program, folder, str(setting.data.shape[1])], input=jobs, text=True)
    for case, seconds in zip(cases, map(float, replies.split()), strict=True):
        if seconds:
            yield case, seconds, steady_time(case.ours)[0]


def survey(program, folder, options):
    slower = []
    for n in options.n:
        cells = {}
        for d in options.d:
            for case, embedded, python in timings(program, folder, Setting.of(n, d), options):
                cells.setdefault(case.call, {}).setdefault(d, []).append(embedded / python)
                row = n, d, case.name, duration(embedded), duration(python)
                slower += [row] * (embedded > CLEARLY_SLOWER * python)
                if options.v:
                    print(*row, flush=True)
        table = Table(f"n = {n}: C++ time over Python's, at worst", "call", *(f"d = {d}" for d in options.d))
        for call, ratios in cells.items():
            table.row(call, *(f"{max(ratios[d]):.2f}" if d in ratios else "" for d in options.d))
    table = Table("Clearly slower from C++", "n", "d", "call", "C++", "Python")
    for row in slower:
        table.row(*row)


if __name__ == "__main__":
    options = parse_options(__doc__)
    with tempfile.TemporaryDirectory() as name:
        survey(compiled(Path(name)), Path(name), options)
