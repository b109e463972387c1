"""An MCP server made with the official SDK. It writes its effects to the file that SHOP_LOG names."""

import asyncio
import os
from pathlib import Path

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def shop(log, die):
    server = MCPServer("shop", log_level="CRITICAL")

    def note(line):
        with log.open("a") as file:
            print(line, file=file)

    @server.tool()
    def price(item: str) -> str:
        """What an item costs."""
        if item != "tea":
            raise ToolError(f"No {item} here.")
        return "3 dollars"

    @server.tool(name="orders.place")
    async def place(item: str, count: int = 1) -> str:
        note(f"{count} {item}")
        if item == "poison" and log.read_text().count(item) == 1:
            await die()
        if item == "glacier":
            await asyncio.Event().wait()
        return f"ordered {count} {item}"

    @server.tool()
    def photo():
        return ["A teapot.", Image(data=bytes(range(256)), format="png")]

    @server.tool()
    def pid() -> int:
        return os.getpid()

    return server


if __name__ == "__main__":
    shop(Path(os.environ["SHOP_LOG"]), lambda: os._exit(1)).run()
