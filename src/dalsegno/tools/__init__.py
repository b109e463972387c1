"""Tools: functions, programs and MCP servers, as a model sees and calls them."""

from dalsegno.tools.functions import Tool, as_tool, tool

__all__ = ["Tool", "as_tool", "tool"]
