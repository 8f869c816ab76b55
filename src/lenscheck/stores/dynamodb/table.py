"""The DynamoDB calls that lenscheck makes. None of them is a Scan."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lenscheck.stores.dynamodb.items import from_dynamo, to_dynamo

if TYPE_CHECKING:
    from types_boto3_dynamodb import DynamoDBClient

Item = dict[str, Any]


@dataclass(frozen=True)
class Table:
    client: "DynamoDBClient"
    name: str

    def query(self, condition: str, values: Mapping[str, Any], **options: Any) -> Iterator[Item]:
        for page in self.pages(condition, values, **options):
            yield from page["Items"]

    def pages(self, condition: str, values: Mapping[str, Any], **options: Any) -> Iterator[Mapping[str, Any]]:
        yield from self.client.get_paginator("query").paginate(
            TableName=self.name,
            KeyConditionExpression=condition,
            ExpressionAttributeValues=to_dynamo(values),
            **options,
        )

    def get(self, pk: str, sk: str) -> dict[str, Any]:
        """Reads the latest state of one item, or {}. It is a Query, which every role may make."""
        items = self.query("pk = :pk AND sk = :sk", {":pk": pk, ":sk": sk}, ConsistentRead=True)
        return next(map(from_dynamo, items), {})

    def get_all(self, keys: Sequence[Item], *, consistent: bool = False) -> list[Item]:
        """Reads up to 100 items, in no particular order."""
        items: list[Item] = []
        wanted: Any = {self.name: {"Keys": keys, "ConsistentRead": consistent}} if keys else {}
        while wanted:
            reply = self.client.batch_get_item(RequestItems=wanted)
            items += reply["Responses"].get(self.name, [])
            if wanted := reply.get("UnprocessedKeys"):
                time.sleep(0.05)
        return items

    def put(self, item: Item) -> None:
        self._write("put_item", None, None, Item=item)

    def put_if(self, item: Item, condition: str, values: Mapping[str, Any], **options: Any) -> bool:
        return self._write("put_item", condition, values, Item=item, **options)

    def update(
        self, pk: str, sk: str, change: str, values: Mapping[str, Any], condition: str | None = None, **options: Any
    ) -> bool:
        key = to_dynamo({"pk": pk, "sk": sk})
        return self._write("update_item", condition, values, Key=key, UpdateExpression=change, **options)

    def delete(self, pk: str, sk: str, condition: str | None = None, values: Mapping[str, Any] | None = None) -> bool:
        return self._write("delete_item", condition, values, Key=to_dynamo({"pk": pk, "sk": sk}))

    def _write(self, action: str, condition: str | None, values: Mapping[str, Any] | None, **request: Any) -> bool:
        """Returns False if the condition did not hold."""
        if condition:
            request["ConditionExpression"] = condition
        if values:
            request["ExpressionAttributeValues"] = to_dynamo(values)
        try:
            getattr(self.client, action)(TableName=self.name, **request)
        except self.client.exceptions.ConditionalCheckFailedException:
            return False
        return True
