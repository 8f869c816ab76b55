"""Finds the AWS account to deploy to, and checks that a deployment is possible."""

import os
from dataclasses import dataclass

import boto3
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from lenscheck.aws import new_client
from lenscheck.errors import SetupError
from lenscheck.judges.spec import is_offline

BOOTSTRAP_PARAMETER = "/cdk-bootstrap/hnb659fds/version"


@dataclass(frozen=True)
class Account:
    id: str
    region: str
    needs_bootstrap: bool


def require_bedrock_model(model: str) -> None:
    if is_offline(model):
        raise SetupError('the model "ocr" runs only on your own machine; name a Bedrock model for a stack in AWS')


def find_account() -> Account:
    try:
        # boto3 ignores AWS_REGION, where the other commands look for the stack first.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        if not session.region_name:
            raise SetupError("no AWS Region is set; set AWS_REGION or run `aws configure`")
        account_id = session.client("sts").get_caller_identity()["Account"]
        return Account(account_id, session.region_name, _needs_bootstrap(session))
    except NoCredentialsError as error:
        raise SetupError("no AWS credentials were found; set AWS_PROFILE, or run `aws configure`") from error
    except (BotoCoreError, ClientError) as error:
        raise SetupError(
            f"could not sign in to AWS: {error}; check the profile and Region, or renew the credentials"
        ) from error


def check_bootstrap() -> str:
    """Returns the version of the CDK's bootstrap stack, or raises SetupError if the Region has none."""
    ssm = new_client("ssm")
    try:
        return f"version {ssm.get_parameter(Name=BOOTSTRAP_PARAMETER)['Parameter']['Value']}"
    except ssm.exceptions.ParameterNotFound:
        raise SetupError("the CDK is not set up in this Region; `lenscheck deploy` offers to do it") from None


def _needs_bootstrap(session: boto3.Session) -> bool:
    try:
        session.client("ssm").get_parameter(Name=BOOTSTRAP_PARAMETER)
    except ClientError as error:
        # Someone who may only assume the CDK's roles is denied this read, and can deploy all the same.
        return error.response["Error"]["Code"] == "ParameterNotFound"
    return False
