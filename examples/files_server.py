"""An MCP server for the files of one folder, made with the official SDK: python examples/files_server.py FOLDER"""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("files", log_level="WARNING")
folder = Path(sys.argv[1]).resolve()


def find(path: str) -> Path:
    file = (folder / path).resolve()
    if not (file.is_relative_to(folder) and file.is_file()):
        raise ToolError(f"There is no such file. The folder has: {', '.join(each.name for each in folder.iterdir())}")
    return file


@server.tool()
def read_file(path: str) -> str:
    """Read what a file says."""
    with find(path).open(encoding="utf-8", errors="replace") as file:
        return file.read(4_000)


@server.tool()
def append_line(path: str, line: str) -> str:
    """Add a new line to the end of a file."""
    with find(path).open("a", encoding="utf-8") as file:
        print(line, file=file)
    return f"Added the line to {path}."


if __name__ == "__main__":
    server.run()
