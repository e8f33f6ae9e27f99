"""Deadbands as OPC UA defines them.

asyncua subtracts two values whatever their status. A Bad value is empty, so that raises an exception, and the
subscriber keeps its last Good value for ever. asyncua also lacks deadbands in percent.
"""

from typing import Any

from asyncua import ua
from asyncua.server.monitored_item_service import MonitoredItemService, MonitoredItemValues


class _Values(MonitoredItemValues):
    def __init__(self, node: ua.NodeId) -> None:
        super().__init__()
        self.range_node = ua.NodeId(f"{node.Identifier!s}.EURange", node.NamespaceIndex)  # type: ignore[arg-type]


class MonitoredItems(MonitoredItemService):
    def _make_monitored_item_common(self, params: Any) -> Any:
        result, item = super()._make_monitored_item_common(params)
        item.mvalue = _Values(params.ItemToMonitor.NodeId)
        return result, item

    def _is_deadband_exceeded(self, values: Any, flt: ua.DataChangeFilter) -> bool:
        """A deadband holds back only a small move of a number whose status stays the same."""
        now, before = values.get_current_datavalue(), values.get_old_datavalue()
        if flt.DeadbandType == ua.DeadbandType.None_ or before is None or now.StatusCode != before.StatusCode:
            return True
        numbers = now.Value.Value, before.Value.Value
        if not all(type(number) in (int, float) for number in numbers):
            return True
        band = flt.DeadbandValue
        if flt.DeadbandType == ua.DeadbandType.Percent:
            span = self.aspace.read_attribute_value(values.range_node, ua.AttributeIds.Value).Value
            band *= (span.Value.High - span.Value.Low) / 100 if span and span.Value else 0
        return bool(abs(numbers[0] - numbers[1]) > band)
