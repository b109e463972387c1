"""Tools: functions, programs and MCP servers, as a model sees and calls them."""

from dalsegno.tools.functions import Tool, as_tool, tool
from dalsegno.tools.mcp import MCP

__all__ = ["MCP", "Tool", "as_tool", "tool"]
