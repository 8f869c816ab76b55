"""Reads from a deployment what a report needs, and no more."""

from lenscheck.cloud.deployment import Deployment
from lenscheck.reports.listing import listed
from lenscheck.results import Result
from lenscheck.stores.dynamodb.items import result_of
from lenscheck.stores.dynamodb.queries import ResultQueries, Selection
from lenscheck.stores.dynamodb.table import Item

# Seen only where the whole item was gone by the time it was asked for.
UNREAD = {"reason": {"S": "This result was replaced or removed while the report was being written."}}


def deployed_results(deployment: Deployment, selection: Selection) -> list[Result]:
    """Whole results for the rows that a report lists. The rest come from the index, and serve only for counting."""
    queries = ResultQueries(deployment.client("dynamodb"), deployment.table)
    keys, results = [], []
    for entry in queries.entries(selection):
        keys.append({name: entry[name] for name in ("pk", "sk", "judged_at")})
        results.append(result_of(UNREAD | entry))
    wanted = {_identity(keys[position]): position for position in listed(results)}
    for item in queries.whole(keys[position] for position in wanted.values()):
        if (position := wanted.get(_identity(item))) is not None:
            results[position] = result_of(item)
    return results


def _identity(item: Item) -> tuple[str, str, str]:
    return item["pk"]["S"], item["sk"]["S"], item["judged_at"]["S"]
