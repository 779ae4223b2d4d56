import pytest

from freeze_ops import BuildError, SettingsError
from freeze_ops.config import load_settings
from freeze_ops.integrations import open_context
from freeze_ops.prebuild import (
    BuildContext,
    Integration,
    Need,
    OpPlan,
    Switches,
    Unbuildable,
    Want,
    stated_wants,
)
from freeze_ops.prebuild.selection import select
from freeze_ops.record import Evidence
from freeze_ops.reporter import Reporter


class Library(Integration):
    name = "library"

    def op_names(self):
        return ["Adam", "io", "pin", "gpu_only"]

    def plan_op(self, name):
        if name == "gpu_only":
            raise Unbuildable("it needs a GPU")
        return OpPlan(name, self.name, requires=("pin",) if name == "io" else ())


class Builtin(Library):
    name = "builtin"

    def op_names(self):
        return ["adam"]


class Stubs(Library):
    name = "stubs"
    ops_are_parts = True

    def op_names(self):
        return ["first", "second"]


class Switched(Integration):
    def switches(self):
        return Switches(wanted=(Want("library:all", "a switch"),), refused=("library:adam",))


def chosen_by(tmp_path, wants=(), integrations=(Library, Builtin, Stubs), **flags):
    context = BuildContext(load_settings(tmp_path, flags), Reporter(), integrations, dict)
    selection = select(context, [*stated_wants(context, Evidence()), *wants], Evidence())
    return {each.plan.full_name: each.want.reason for each in selection.chosen}, selection.left_out


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        ({"ops": "ADAM"}, ["builtin:adam"]),
        ({"ops": "library:adam"}, ["library:Adam"]),
        ({"ops": "io"}, ["library:io", "library:pin"]),
        ({"ops": "all"}, ["builtin:adam", "library:io", "library:pin"]),
        ({"ops": "library:all", "exclude": "io"}, ["library:Adam", "library:pin"]),
        ({"ops": "stubs:all"}, ["stubs:first", "stubs:second"]),
        ({"ops": "adam,pin", "exclude": "builtin:adam"}, ["library:pin"]),
    ],
)
def test_what_names_mean(tmp_path, flags, chosen):
    assert sorted(chosen_by(tmp_path, **flags)[0]) == chosen


def test_the_greatest_need_gives_the_reason(tmp_path):
    wants = [Want("pin", "a guess", Need.BEST_EFFORT), Want("io", "asked for")]
    assert chosen_by(tmp_path, wants)[0] == {"library:io": "asked for", "library:pin": "io loads it"}


@pytest.mark.parametrize("need", [Need.BEST_EFFORT, Need.IF_OFFERED])
def test_a_guess_that_cannot_be_built_or_does_not_exist_is_left_out(tmp_path, need):
    wants = [Want("gpu_only", "a guess", need), Want("absent", "a guess", need)]
    assert chosen_by(tmp_path, wants) == ({}, {"library:gpu_only": "it needs a GPU"})


@pytest.mark.parametrize(
    ("flags", "error", "message"),
    [
        ({"ops": "gpu_only"}, BuildError, r"library:gpu_only \(named in ops\) cannot be built: it needs a GPU"),
        ({"ops": "pinn"}, SettingsError, "Did you mean pin"),
        ({"ops": "other:all"}, SettingsError, "no op named 'other:all'"),
        ({"ops": "io", "exclude": "pin"}, BuildError, "loads pin, which is excluded"),
    ],
)
def test_what_cannot_be_had_is_refused(tmp_path, flags, error, message):
    with pytest.raises(error, match=message):
        chosen_by(tmp_path, **flags)


def test_an_unknown_exclusion_is_only_a_warning(tmp_path, caplog):
    assert list(chosen_by(tmp_path, ops="pin", exclude="nothing")[0]) == ["library:pin"]
    assert "exclude: there is no op named 'nothing'" in caplog.text


def test_a_librarys_own_switches(tmp_path):
    assert sorted(chosen_by(tmp_path, integrations=[Library, Switched])[0]) == ["library:io", "library:pin"]


def test_a_traced_name_means_the_provider_that_the_settings_give_it(tmp_path):
    context = open_context(load_settings(tmp_path, {"ops": ["builtin:fused_adam"]}), Reporter())
    wants = stated_wants(context, Evidence(ops=("fused_adam", "deepspeed:cpu_adam")))
    assert {want.name for want in wants} == {"builtin:fused_adam", "deepspeed:cpu_adam"}
