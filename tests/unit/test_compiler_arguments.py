"""Reading the command line that a package gives to a compiler."""

import shlex

import pytest
from support import linux_only

from freeze_ops.tracing.builds.arguments import Source, read_arguments

pytestmark = linux_only


def read(line, response_files=None):
    return read_arguments(shlex.split(line), "/at", response_files or {})


@pytest.mark.parametrize(
    ("line", "makes"),
    [
        ("cc a.c", "program"),
        ("cc -shared a.c -o a.so", "library"),
        ("cc -shared -c a.c", "objects"),
        ("nvcc --compile a.cu", "objects"),
        ("cc -E a.c", ""),
        ("nvcc -c --ptx a.cu", ""),
    ],
)
def test_what_a_command_makes(line, makes):
    assert read(line).makes == makes


@pytest.mark.parametrize(
    ("line", "inputs"),
    [
        ("gcc a.c ../b.cpp c.o", [Source("/at/a.c", "c"), Source("/b.cpp", "c++"), "/at/c.o"]),
        ("/usr/bin/g++-12 a.c", [Source("/at/a.c", "c++")]),
        ("cc -x c++ a.txt -x none b.c", [Source("/at/a.txt", "c++"), Source("/at/b.c", "c")]),
        ("cc -xc -", [Source("-", "c")]),
        ("nvcc a.cu b.cpp", [Source("/at/a.cu", "nvcc"), Source("/at/b.cpp", "nvcc")]),
        ("cc a.c -o b.c -MF c.c", [Source("/at/a.c", "c")]),
    ],
)
def test_each_source_has_the_language_that_the_compiler_gives_it(line, inputs):
    invocation = read(line)
    assert invocation.inputs == inputs and not invocation.obstacle


def test_a_flag_goes_to_the_steps_that_it_affects():
    invocation = read("cc -shared -MMD -pipe -I inc -DA=1 -O2 -fopenmp a.c -Llib -l m -Wl,-z,now libb.so.1 -oa.so")
    assert invocation.compile_flags == ["-I/at/inc", "-DA=1", "-O2", "-fopenmp"]
    assert invocation.link_flags == ["-O2", "-fopenmp", "-L/at/lib", "-lm", "-Wl,-z,now", "/at/libb.so.1"]


def test_a_response_file_counts_as_its_words():
    assert read("cc @more.rsp b.c", {"/at/more.rsp": "-DA='x y' 'a b.c'"}) == read("cc -DA='x y' 'a b.c' b.c")


@pytest.mark.parametrize(
    ("options", "link_flags"),
    [
        ("", ["-lcudart_static", "-lrt", "-lpthread", "-ldl"]),
        ("-cudart shared -O3", ["-lcudart"]),
        ("--cudart=none -Xcompiler -fPIC,-fopenmp", ["-fPIC", "-fopenmp"]),
        ("--cudart=none --linker-options --no-undefined", ["-Xlinker", "--no-undefined"]),
    ],
)
def test_the_hosts_linker_gets_what_nvcc_would_give_it(options, link_flags):
    assert read(f"nvcc --shared a.cu {options}").link_flags == link_flags


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cc a.c -T script", "linker script"),
        ("cc a.c -Xlinker --version-script=map", "linker script"),
        ("cc a.c -Wl,-O1,--dynamic-list,names", "linker script"),
        ("nvcc -rdc=true a.cu", "relocatable device code"),
        ("cc a.c -fplugin=mine", "the option -fplugin=mine"),
        ("cc a.c b.S", "b.S, which is not C, C++ or CUDA"),
    ],
)
def test_what_an_op_cannot_be_built_with_is_named(line, words):
    assert words in read(line).obstacle
