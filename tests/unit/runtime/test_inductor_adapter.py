"""The adapter on the real Inductor, with graphs that need no C++ and graphs whose C++ is missing.

tests/integration/test_torch_compile.py has kernels that are there.
"""

import importlib
import os
from types import SimpleNamespace

import pytest
from support import linux_only

from freeze_ops import OpUnavailableError
from freeze_ops.pack import Archive, dump_archive
from freeze_ops.runtime import imports
from freeze_ops.runtime.adapters.inductor import ADAPTER, caches, cpp_kernels, dynamic_sizes, fallback, machine, names
from freeze_ops.runtime.adapters.inductor.debugging import without_debugging

pytestmark = linux_only

# The modules that the adapter patches, with the classes in each that it patches too.
PATCHED = {
    "torch._dynamo.convert_frame": (),
    "torch._functorch._aot_autograd.autograd_cache": ("AOTAutogradCache",),
    "torch._inductor.codecache": (
        "CppCodeCache",
        "FxGraphCache",
        "FxGraphCachePickler",
        "FxGraphHashDetails",
        "GuardedCache",
    ),
    "torch._inductor.codegen.cpp": ("CppKernel",),
    "torch._inductor.compile_fx": (),
    "torch._inductor.cpp_builder": (),
    "torch._inductor.cpu_vec_isa": (),
    "torch._inductor.output_code": ("CompiledFxGraph",),
    "torch._inductor.runtime.autotune_cache": ("AutotuneCache",),
}


class Inductor:
    """Puts torch back as a new process would find it, with empty caches."""

    def __init__(self, folder, monkeypatch):
        self.torch = importlib.import_module("torch")
        self._folder, self._monkeypatch = folder, monkeypatch
        self._originals = []
        for name, classes in PATCHED.items():
            module = importlib.import_module(name)
            for owner in (module, *(getattr(module, each) for each in classes)):
                self._originals.append((owner, dict(vars(owner))))
        self._starts = 0
        self.restart()

    def restart(self):
        for owner, values in self._originals:
            for name, value in values.items():
                if vars(owner).get(name) is not value and (callable(value) or hasattr(value, "__func__")):
                    setattr(owner, name, value)
        imports._after.clear()
        fallback._log_once.cache_clear()
        self.torch._dynamo.reset()
        self.torch._dynamo.utils.counters.clear()
        self._starts += 1
        self._monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(self._folder / f"inductor-{self._starts}"))

    def trace(self, function, *calls):
        kept = {}
        tracer = SimpleNamespace(cpu_levels=["native"], is_recording=True, earlier=Archive(), keep=kept.__setitem__)
        tracer.note = lambda **fields: None
        ADAPTER.trace(tracer)
        for arguments in calls:
            self.torch.compile(function)(*arguments)
        self.restart()
        return Archive(dump_archive(kept))

    def serve(self, archive, *, eager_fallback=True):
        """Answer as a bundle with this archive and no kernels would."""

        def find(name):
            raise OpUnavailableError(name)

        manifest = SimpleNamespace(eager_fallback=eager_fallback, ops=())
        session = SimpleNamespace(archive=archive, manifest=manifest, find=find, load=None)
        package = importlib.import_module(caches.__package__)
        for module in (package, cpp_kernels, fallback):
            self._monkeypatch.setattr(module, "current", lambda: session)
        self._monkeypatch.setattr(package, "is_frozen", lambda: True)
        ADAPTER.answer_from_pack()

    def count(self, name):
        return self.torch._dynamo.utils.counters["inductor"][name]


@pytest.fixture
def inductor(tmp_path, monkeypatch, fresh_runtime):
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    monkeypatch.setattr(machine, "_own_vector_set", "default")
    inductor = Inductor(tmp_path, monkeypatch)
    yield inductor
    inductor.restart()


def product(x):
    return x @ x.T


def wave(x):
    return x.sin() + 1


def test_a_traced_graph_is_hit_with_an_empty_cache_folder_and_no_other_is(inductor):
    ones = inductor.torch.ones
    inductor.serve(inductor.trace(product, [ones(4, 3)]))
    assert inductor.torch.compile(product)(ones(4, 3)).sum() == 48
    assert (inductor.count("fxgraph_cache_hit"), inductor.count("fxgraph_cache_miss")) == (1, 0)
    assert inductor.torch.compile(product)(ones(4, 3).double()).sum() == 48
    assert (inductor.count("fxgraph_cache_hit"), inductor.count("fxgraph_cache_miss")) == (1, 1)


def test_the_archive_has_the_dynamic_sizes_and_no_path_or_source(inductor):
    calls = [[inductor.torch.ones(rows, 3)] for rows in (4, 5)]
    archive = inductor.trace(product, *calls)
    assert archive.entries(f"{names.archive_folder()}sizes/")
    graphs = archive.entries(f"{names.archive_folder()}graphs/")
    assert len(graphs) == 4  # Inductor's and AOTAutograd's, for the static graph and the dynamic one
    for content in graphs.values():
        assert b"return x @ x.T" not in content and __file__.encode() not in content


def test_a_cuda_graph_keeps_its_inputs_and_outputs_without_their_stack_traces():
    from torch._inductor.cudagraph_utils import CudagraphCachedInfo, PlaceholderInfo

    user = PlaceholderInfo("sin", "source", [], None)
    described = CudagraphCachedInfo([PlaceholderInfo("x", "source", [user], "source")], ["source", "source"], [])
    entry = without_debugging(SimpleNamespace(cudagraph_info=described))
    assert entry.cudagraph_info == CudagraphCachedInfo([PlaceholderInfo("x", None, [], None)], [None, None], [])


def test_a_graph_without_its_kernels_runs_eagerly_and_is_logged_once(inductor, caplog):
    torch = inductor.torch
    inductor.serve(inductor.trace(product, [torch.ones(4, 3)]))
    x = torch.zeros(9, requires_grad=True)
    torch.compile(wave)(x).sum().backward()
    assert x.grad.tolist() == [1] * 9
    assert torch.compile(wave)(torch.zeros(2, 2)).sum() == 4
    assert caplog.text.count("runs eagerly") == 1


def test_a_setting_makes_that_an_error(inductor):
    inductor.serve(Archive(), eager_fallback=False)
    with pytest.raises(Exception, match=r"has no torch\.compile kernels for some of its work"):
        inductor.torch.compile(wave)(inductor.torch.zeros(9))


def test_an_older_torch_runs_eagerly_even_with_a_trace(inductor, monkeypatch, caplog):
    archive = inductor.trace(product, [inductor.torch.ones(4, 3)])
    monkeypatch.setattr(names, "OLDEST_SUPPORTED", (99, 0))
    inductor.serve(archive)
    assert inductor.torch.compile(product)(inductor.torch.ones(4, 3)).sum() == 48
    assert inductor.count("fxgraph_cache_hit") == 0 and "runs eagerly" in caplog.text


def test_the_most_dynamic_sizes_are_tried_first(inductor):
    ones = inductor.torch.ones
    archive = inductor.trace(product, [ones(4, 3)], [ones(5, 3)], [ones(6, 7)])
    tried = []
    for _ in dynamic_sizes._other_ways(archive, product.__code__, globals(), is_symbolic=False):
        tried.append(repr(dict(dynamic_sizes._sizes_seen(product.__code__))).count("AutoDynamic"))
    assert len(set(tried)) > 1 and tried == sorted(tried, reverse=True)


def test_only_inductors_own_worker_is_started():
    script = os.path.join("torch", "_inductor", "compile_worker", "__main__.py")
    pickler = "--pickler=torch._inductor.compile_worker.subproc_pool.SubprocPickler"
    assert ADAPTER.worker_for(script, [pickler, "--workers=2"]) is not None
    assert ADAPTER.worker_for(script, [pickler, "--pi=other.Pickler"]) is None
    assert ADAPTER.worker_for("other.py", [pickler]) is None
