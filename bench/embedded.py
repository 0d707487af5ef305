"""The same jobs from a C++ program and from Python. Arguments are compiler flags; the default is -O3."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Table, best_time, clustered

import parzen

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        program, file = Path(folder, "embedded"), Path(folder, "rows")
        flags = ["-std=c++20", "-fopenmp", f"-I{parzen.get_include()}", *(sys.argv[1:] or ["-O3"])]
        subprocess.run(["c++", *flags, Path(__file__).with_suffix(".cpp"), "-o", program], check=True)
        table = Table("C++ time over Python's", "n", "d", "loo_logpdf", "biweight pdf", "auto", "Histogram")
        for n, d in [(100, 2), (10**4, 6), (10**4, 50), (10**6, 1), (10**6, 2), (10**6, 3)]:
            data, h = clustered(n, d), n ** (-1 / (d + 4))
            data.tofile(file)
            embedded = map(float, subprocess.check_output([program, file, str(d), repr(h)]).split())
            jobs = [
                lambda: parzen.KDE(data, h).loo_logpdf(),
                lambda: parzen.KDE(data, h, kernel="biweight").pdf(data[:1000]),
                lambda: parzen.KDE(data),
                lambda: parzen.Histogram(data, 10),
            ]
            table.row(
                n, d, *(f"{time / best_time(job, 0.15, 0)[0]:.2f}" for time, job in zip(embedded, jobs, strict=True))
            )
