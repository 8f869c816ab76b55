"""Picks the provider for a model id. A new provider is a module in this folder, and is named here."""

from dataclasses import dataclass

from lenscheck.errors import LenscheckError
from lenscheck.providers import bedrock, bedrock_errors
from lenscheck.providers.catalog import ModelEntry
from lenscheck.providers.provider import CallGuard, CallOptions, Completion, Provider, Request


@dataclass(frozen=True)
class _Guarded:
    provider: Provider
    guard: CallGuard

    def complete(self, request: Request) -> Completion:
        return self.guard(lambda: self.provider.complete(request))


def create_provider(model: str, entry: ModelEntry, options: CallOptions) -> Provider:
    return _Guarded(bedrock.BedrockProvider(model, entry, options), options.guard)


def diagnose(error: LenscheckError, model: str) -> str:
    """Explains an error that the model's provider raised for a valid request. `lenscheck doctor` prints it."""
    return bedrock_errors.diagnose(error, model)


def endpoint_of(model: str, options: CallOptions) -> str:
    """Where calls go. Empty for the service's own address, so that a change of Region keeps the cache."""
    return bedrock.endpoint_of(options.client)
