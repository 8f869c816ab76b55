"""Describes the public surface of the installed lenscheck, be it the release or today's code.

A description maps each public name to its parameters, written as in a signature: `["cases", "*", "workers=8"]`.
Flags, settings and the fields of a model count as keyword-only parameters. An attribute has none.
"""

import inspect
import json
from typing import get_args

import typer.main
from pydantic import BaseModel

import lenscheck
from lenscheck.cli import app
from lenscheck.settings import Settings

NOT_PROMISED = {"Case.source", "Case.response_text", "Case.text_hash", "Case.hash_with", "Case.to_row"}
TALLY = ("pass_rate", "interval", "mean_score", "passed", "failed", "skipped", "errors")


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    text = str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))
    return [parameter for parameter in text[1:-1].split(", ") if parameter]


def default_of(field):
    default = field.get_default(call_default_factory=True)
    if isinstance(default, BaseModel) or hasattr(default, "tzinfo"):
        return "..."  # a section is described under its own name, and the time changes
    return json.dumps(default, default=lambda rubric: rubric.name)


def models_in(kind, name):
    """The fields of each model within `kind`, through any list, mapping or union."""
    if inspect.isclass(kind) and not get_args(kind) and issubclass(kind, BaseModel):
        fields = {key: field for key, field in kind.model_fields.items() if f"{name}.{key}" not in NOT_PROMISED}
        yield name, ["*", *(key if one.is_required() else f"{key}={default_of(one)}" for key, one in fields.items())]
        for key, field in fields.items():
            yield from models_in(field.annotation, f"{name}.{key}")
    for argument in get_args(kind):
        yield from models_in(argument, name)


def members_of(instance, inherited=object):
    kind = type(instance)
    for name in sorted({*dir(kind), *vars(instance)} - {*dir(inherited), *getattr(kind, "model_fields", ())}):
        if name[0] != "_" and f"{kind.__name__}.{name}" not in NOT_PROMISED:
            member = getattr(kind, name, None)
            yield f"{kind.__name__}.{name}", parameters_of(member) if inspect.isroutine(member) else []


def describe_python():
    result = lenscheck.Result(case_id="a", rubric="faithfulness", status="error", reason="", model="ocr")
    report = lenscheck.Report([result])
    surface = {f"lenscheck.{name}": [] for name in lenscheck.__all__ if getattr(lenscheck, name)}
    surface |= {name: parameters_of(getattr(lenscheck, name)) for name in ("evaluate", "Experiment", "Report")}
    for model in (lenscheck.Case(image="a.png", instruction="Total?"), result):
        surface |= dict(members_of(model, BaseModel)) | dict(models_in(type(model), type(model).__name__))
    surface |= dict(members_of(lenscheck.Experiment([], model="ocr"))) | dict(members_of(report))
    return surface | {f"Report.rubrics[].{name}": [] for name in TALLY if hasattr(report.rubrics["faithfulness"], name)}


def describe_strands():
    import lenscheck.strands

    return {name: parameters_of(getattr(lenscheck.strands, name)) for name in lenscheck.strands.__all__}


def commands_in(command, name):
    def written(parameter, spelling):
        spelling += "..." if parameter.multiple else ""
        return spelling if parameter.required else f"{spelling}={json.dumps(parameter.default, default=str)}"

    arguments = [written(one, one.name) for one in command.params if one.param_type_name == "argument"]
    options = [one for one in command.params if one.param_type_name == "option"]
    flags = [written(one, spelling) for one in options for spelling in (*one.opts, *one.secondary_opts)]
    yield name, [*arguments, "*", *flags]
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands_in(inner, f"{name} {word}")


def describe_commands():
    return dict(commands_in(typer.main.get_command(app), "lenscheck"))


def describe_settings():
    return dict(models_in(Settings, "settings"))


def describe_construct():
    from aws_cdk import App, Stack
    from constructs import Construct

    from lenscheck_infra import Lenscheck

    stack = Stack(App(context={"aws:cdk:bundling-stacks": []}))
    construct = Lenscheck(stack, "Lenscheck", settings=Settings())
    return {"Lenscheck": parameters_of(Lenscheck.__init__)} | dict(members_of(construct, Construct))


PARTS = {
    "python": describe_python,
    "strands": describe_strands,
    "commands": describe_commands,
    "settings": describe_settings,
    "construct": describe_construct,
}
