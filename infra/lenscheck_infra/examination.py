"""Runs the checks of `lenscheck doctor` in order, leaving out each that rests on one that failed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from lenscheck.cloud.deployment import Deployment
from lenscheck.errors import LenscheckError
from lenscheck.judges.spec import is_offline
from lenscheck.settings import Settings, load_settings
from lenscheck_infra import checks

Outcome = Literal["ok", "FAIL", "skip"]
Found = TypeVar("Found")


@dataclass
class Examination:
    """`tell` hears the outcome, name and finding of each check as it ends."""

    tell: Callable[[Outcome, str, str], None]
    failures: int = 0

    def run(self, config: Path | None, stack: str, local: Path | None, model: str | None) -> None:
        settings = self._check("Settings", lambda: load_settings(config, model=model), show=_settings_summary)
        account = None
        if local:
            deployment = self._check("Stack", lambda: checks.local_stack(local), show=_local_summary)
        else:
            account = self._account()
            deployment = self._stack(stack, account)

        can_call = bool(account or local)
        if settings is None:
            self.tell("skip", "Model", "needs the settings")
        else:
            named = "model" in settings.model_fields_set
            self._model(deployment.model if deployment and not named else settings.model, can_call)
        if settings and deployment:
            if not local:  # the emulator sends no mail
                self._check("Subscriptions", lambda: checks.subscriptions(deployment, settings.alarms.email))
            for watched in settings.watch:
                self._check("Watched bucket", partial(checks.watched_bucket, watched, deployment, account))
        else:
            self.tell("skip", "Subscriptions and watched buckets", "need the settings and the stack")
        if settings and (arn := settings.stack.kms_key_arn) and not local:
            self._check("Key", lambda: checks.key(arn, watching=bool(settings.watch)), lacks=_credentials(account))

    def _account(self) -> str | None:
        region = self._check("Region", checks.region)
        identity = self._check(
            "Credentials", checks.identity, show=lambda found: found["Arn"], lacks=None if region else "a Region"
        )
        account = identity["Account"] if identity else None
        self._check("Node.js", checks.node)
        self._check("CDK bootstrap", checks.bootstrap, lacks=_credentials(account))
        return account

    def _stack(self, name: str, account: str | None) -> Deployment | None:
        deployment = self._check(
            "Stack",
            lambda: Deployment.from_stack(name),
            show=lambda found: f"{name}, judging with {found.model}",
            lacks=_credentials(account),
        )
        if deployment:
            self._check("Stack's state", lambda: checks.stack_state(name))
        return deployment

    def _model(self, model: str, can_call: bool) -> None:
        if is_offline(model):
            self.tell("skip", "Model", "ocr runs on this machine, and needs no access")
        else:
            self._check("Model", lambda: checks.model(model), lacks=_credentials(can_call))

    def _check(
        self, name: str, check: Callable[[], Found], *, show: Callable[[Found], str] = str, lacks: str | None = None
    ) -> Found | None:
        if lacks:
            self.tell("skip", name, f"needs {lacks}")
            return None
        try:
            found = check()
        except checks.NothingToCheckError as error:
            self.tell("skip", name, str(error))
        except LenscheckError as error:
            self._fail(name, str(error))
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and _is_denial(error):
                # Someone who may only assume the CDK's roles is denied these reads, and can deploy all the same.
                self.tell("skip", name, f"your credentials may not call {error.operation_name}")
            else:
                self._fail(name, f"{error}; check the settings, the network and that the stack is running")
        else:
            self.tell("ok", name, show(found))
            return found
        return None

    def _fail(self, name: str, finding: str) -> None:
        self.failures += 1
        self.tell("FAIL", name, finding)


def _is_denial(error: ClientError) -> bool:
    return error.response["Error"]["Code"].startswith(("AccessDenied", "AuthorizationError"))


def _credentials(found: object) -> str | None:
    return None if found else "credentials"


def _settings_summary(settings: Settings) -> str:
    return f"rubrics {', '.join(rubric.name for rubric in settings.rubrics)}"


def _local_summary(deployment: Deployment) -> str:
    return f"local, at {deployment.endpoint}, judging with {deployment.model}"
