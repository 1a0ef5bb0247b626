"""All workers' metrics as one page."""

from collections.abc import Iterable, Mapping

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector


def joined(pages: Mapping[int, str]) -> bytes:
    """Each series gets its worker's number. A sum would fall when one restarts, and Prometheus would overcount."""
    families: dict[str, Metric] = {}
    for number, page in pages.items():
        for own in text_string_to_metric_families(page):
            family = families.setdefault(own.name, Metric(own.name, own.documentation, own.type))
            family.samples += [one._replace(labels=one.labels | {"worker": str(number)}) for one in own.samples]
    return generate_latest(_Collected(families.values()))


class _Collected(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families
