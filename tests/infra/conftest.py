"""CDK is imported inside the fixtures, so that collecting the tests does not start Node."""

import pytest

from lenscheck.settings import load_settings
from tests.infra.template import Template

SETTINGS = """
[images]
buckets = ["scans"]

[alarms]
email = "team@example.com"
rubrics = ["faithfulness", "correctness"]
errors = 7
backlog_minutes = 20

[stack]
max_concurrency = 3
batch_size = 4
memory_mb = 1536
timeout_seconds = 200
log_retention_days = 14
"""
KEY = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
EVERY_OPTION = f"""{SETTINGS}
retention_days = 90
kms_key_arn = "{KEY}"

[events]
passes = true

[budget]
daily_usd = 25

[[watch]]
bucket = "traces"
prefix = "vision/"

[[watch]]
bucket = "traces"
prefix = "batch 2/"

[[watch]]
bucket = "scans"
"""


@pytest.fixture(scope="session")
def stack_settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "lenscheck.toml"
    path.write_text(SETTINGS)
    return load_settings(path)


@pytest.fixture(scope="session")
def full_settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "lenscheck.toml"
    path.write_text(EVERY_OPTION)
    return load_settings(path)


def unbundled_template(settings, out):
    from aws_cdk import App, Stack

    from lenscheck_infra import Lenscheck

    app = App(outdir=str(out), analytics_reporting=False, context={"aws:cdk:bundling-stacks": []})
    Lenscheck(Stack(app, "Prod"), "Lenscheck", settings=settings, name="Prod")
    app.synth()
    return Template(out / "Prod.template.json")


@pytest.fixture(scope="session")
def full_template(full_settings, tmp_path_factory):
    """`template` with every option on."""
    return unbundled_template(full_settings, tmp_path_factory.mktemp("assembly"))


@pytest.fixture(scope="session")
def template(stack_settings, tmp_path_factory):
    from lenscheck_infra.app import synthesize

    return Template(synthesize(stack_settings, tmp_path_factory.mktemp("assembly"), stack_name="Prod"))


@pytest.fixture(scope="session")
def local_template(stack_settings, tmp_path_factory):
    from lenscheck_infra.app import synthesize

    return Template(synthesize(stack_settings, tmp_path_factory.mktemp("assembly"), stack_name="Prod", local=True))


@pytest.fixture(scope="session")
def host_template(stack_settings, full_settings, tmp_path_factory):
    """A user's own stack that holds the construct twice, once with every option on, and cdk-nag's report."""
    from aws_cdk import App, CloudFormationValidatePlugin, Stack, Validations
    from aws_cdk import aws_iam as iam
    from cdk_nag import AwsSolutionsChecks

    from lenscheck_infra import Lenscheck

    out = tmp_path_factory.mktemp("assembly")
    app = App(
        outdir=str(out), context={"aws:cdk:bundling-stacks": [], "@aws-cdk/core:failSynthOnValidationErrors": False}
    )
    stack = Stack(app, "Host")
    Lenscheck(stack, "Blue", settings=stack_settings)
    agent = iam.Role(stack, "Agent", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
    Lenscheck(stack, "Grün 2", settings=full_settings).grant_capture(agent)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app), CloudFormationValidatePlugin())
    app.synth()
    return Template(out / "Host.template.json")
