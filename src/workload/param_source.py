"""The parameter source of the search operations, for OpenSearch Benchmark and Rally."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import Any


class QueryListSource:
    """Cycles through the queries in queries.ndjson whose type is the operation's `query-type`."""

    infinite = True

    def __init__(self, workload: Any, params: dict[str, Any], **kwargs: Any) -> None:
        self.operation_params = params
        with Path(__file__).with_name("queries.ndjson").open(encoding="utf-8") as lines:
            queries = (json.loads(line) for line in lines if line.strip())
            self.bodies = [query["body"] for query in queries if query["type"] == params["query-type"]]
        if not self.bodies:
            raise ValueError(f"queries.ndjson has no query of the type {params['query-type']}")

    def partition(self, client_index: int, client_count: int) -> ClientQuerySource:
        """Each client runs all queries, and starts at its own offset."""
        offset = client_index * len(self.bodies) // client_count
        return ClientQuerySource(self.operation_params, self.bodies[offset:] + self.bodies[:offset])


class ClientQuerySource:
    infinite = True

    def __init__(self, operation_params: dict[str, Any], bodies: list[Any]) -> None:
        self.operation_params = operation_params
        self.bodies = itertools.cycle(bodies)

    def params(self) -> dict[str, Any]:
        return {**self.operation_params, "body": next(self.bodies)}


def register(registry: Any) -> None:
    registry.register_param_source("query-list", QueryListSource)
