"""Tools from MCP servers. The SDK is loaded when one is first reached."""

from dalsegno.tools.mcp.toolset import MCP

__all__ = ["MCP"]
