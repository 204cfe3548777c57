"""Builds and records edited copies of programs/edited.c."""

import re

from .harness import BUILD, LIB, TESTS

SOURCE = (TESTS / "programs/edited.c").read_text()


def build(case, text=SOURCE, name="app.c"):
    """Makes `app` in the test's folder."""
    cuda = re.search(r"^CUDA_ROOT = (.*)", (BUILD / "Makefile").read_text(), re.MULTILINE)[1]
    (case.folder / name).write_text(text)
    includes = [f"-I{cuda}/include", f"-I{TESTS}/programs"]
    case.command("cc", "-g", *includes, name, LIB / "libcuda.so", "-o", "app")


def build_and_record(case, trace="t.trace", text=SOURCE, name="app.c"):
    build(case, text, name)
    case.memspy("record", "-o", trace, "./app")
    return trace
