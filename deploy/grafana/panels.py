"""The three kinds of panel on the dashboard. Queries are given as {legend: PromQL}."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

# A variable, because Grafana's file provisioning leaves `__inputs` unfilled.
SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = TypeVar("Panel", stat.Panel, timeseries.Panel, heatmap.Panel)


def figure(
    title: str,
    about: str,
    query: str,
    unit: str = "short",
    *,
    decimals: int = 0,
    red_from: float | None = None,
    words: Mapping[int, str] | None = None,
) -> stat.Panel:
    steps = [model.Threshold(color="text")]
    if red_from is not None:
        steps = [model.Threshold(color="green"), model.Threshold(red_from, "red")]
    named = {str(value): model.ValueMappingResult(text=word) for value, word in (words or {}).items()}
    return (
        _panel(stat.Panel(), title, about, width=4, height=4)
        .with_target(_query("A", query).instant())
        .unit(unit)
        .decimals(decimals)
        .mappings([model.ValueMap(named)] if named else [])
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def lines(title: str, about: str, queries: Mapping[str, str], unit: str = "short") -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
    targets = [
        _query(chr(ord("A") + place), query).range().legend_format(name)
        for place, (name, query) in enumerate(queries.items())
    ]
    return (
        _panel(timeseries.Panel(), title, about, width=8, height=8)
        .targets(list(targets))
        .unit(unit)
        .min(0)
        .fill_opacity(10)
        .legend(legend.placement(style.LegendPlacement.BOTTOM))
        .tooltip(tooltip)
    )


def heat_map(title: str, about: str, buckets: str) -> heatmap.Panel:
    return (
        _panel(heatmap.Panel(), title, about, width=8, height=8)
        .with_target(_query("A", buckets).range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}"))
        .calculate(False)
        .color(heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Oranges").steps(64))
        .max_data_points(60)
        .show_tooltip()
    )


def _panel(panel: Panel, title: str, about: str, width: int, height: int) -> Panel:
    return panel.title(title).description(about).datasource(SOURCE).span(width).height(height)


def _query(name: str, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(name).expr(expression)
