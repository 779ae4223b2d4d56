"""Ten times the work is ten times the steps."""

import pytest

from freeze_ops.pack import Input, Op, Signature, digests
from freeze_ops.runtime import Call
from freeze_ops.runtime.matching import Candidates, Matcher


def inline(number):
    call = Call("k", ("main.cpp",), texts={"main.cpp": f"int f{number}();"})
    return call, Signature(sources=(Input(digest=call.generated_digest("main.cpp")),))


def by_flag(number):
    call = Call("k", ("/k.cpp",), cflags=(f"-DN={number}",))
    return call, Signature(sources=(Input("/k.cpp"),), cflags=call.cflags)


def by_source(number):
    return Call("k", (f"/{number}.cpp",)), Signature(sources=(Input(f"/{number}.cpp"),))


@pytest.mark.parametrize("make", [inline, by_flag, by_source])
def test_a_call_is_compared_with_one_of_many_variants(make, monkeypatch):
    ops = [Op("k", "project", signature=make(number)[1]) for number in range(300)]
    compared = []
    differences = Matcher._differences
    monkeypatch.setattr(Matcher, "_differences", lambda self, op: compared.append(op) or differences(self, op))
    assert Matcher(make(123)[0]).find(Candidates(ops)) is ops[123]
    assert compared == [ops[123]]


def test_a_million_blank_lines(tmp_path):
    (tmp_path / "a.h").write_text("int a;")
    text = "    \n" * 1_000_000 + ' # include "a.h"'
    assert digests.with_local_headers(tmp_path / "main.cpp", text)["a.h"] == "int a;"
