"""`python -m parzen`: tells a C++ build where the installed headers are."""

import argparse

from ._config import get_include, installed_path

parser = argparse.ArgumentParser("python -m parzen", description="Print where parzen's C++ files are installed.")
choice = parser.add_mutually_exclusive_group(required=True)
choice.add_argument("--cmakedir", action="store_true", help="the directory to give CMake as parzen_DIR")
choice.add_argument("--includedir", action="store_true", help="the directory of the headers")

if __name__ == "__main__":
    print(installed_path("share", "cmake", "parzen") if parser.parse_args().cmakedir else get_include())
