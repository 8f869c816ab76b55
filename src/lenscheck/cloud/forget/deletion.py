"""Carries out a plan. Each thing goes before whatever led to it, so a new plan finds all that an interruption left."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.forget.files import remove_rows
from lenscheck.cloud.forget.messages import sweep
from lenscheck.cloud.forget.plan import WORKERS, Plan
from lenscheck.engine.parallel import in_order
from lenscheck.stores.dynamodb.forgotten import note_forgotten
from lenscheck.stores.dynamodb.uploads import remove_from_uploads
from lenscheck.stores.versions import delete_versions

Thing = TypeVar("Thing")


def carry_out(plan: Plan, deployment: Deployment) -> int:
    """Returns how many of the planned messages were no longer waiting."""
    table, bucket = deployment.store.table, deployment.cases
    results = {*plan.results, *plan.linked_results}
    missed = {message_id for ids in plan.messages.values() for message_id in ids}

    def delete_object(key: str) -> None:
        delete_versions(bucket, plan.versions[key], plan.versions[key])

    def clear_file(key: str) -> None:
        note_forgotten(table, plan.files[key][0].uri)
        remove_rows(bucket, plan.versions[key], plan.files[key])

    def is_planned(message_id: str, _body: str) -> bool:
        planned = message_id in missed
        missed.discard(message_id)
        return planned

    _each(lambda key: table.delete(*key), plan.other_items)  # a run's hash needs its images
    _each(delete_object, plan.images)
    _each(lambda origin: remove_from_uploads(table, origin, plan.upload_ids[origin], results), plan.upload_ids)
    for url in plan.messages:
        sweep(deployment.client("sqs"), url, is_planned)
    _each(lambda key: table.delete(*key), plan.linked_results)
    _each(clear_file, plan.files)
    _each(delete_object, plan.stored_cases)
    _each(lambda key: table.delete(*key), plan.results)
    return len(missed)


def _each(delete: Callable[[Thing], object], things: Iterable[Thing]) -> None:
    for _ in in_order(delete, things, WORKERS):
        pass
