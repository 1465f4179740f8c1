"""An MCP server on the official SDK. It notes each start, and misbehaves when asked to."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import MCPServer

server = MCPServer("stock")


@server.tool()
async def stock(article: str) -> str:
    """How many of an article are in stock."""
    if Path("broken").exists() and article == "die":
        os._exit(1)
    if Path("broken").exists() and article == "hang":
        await anyio.sleep_forever()
    if article == "unknown":
        raise ValueError("no such article")
    return f"{len(article)} {article}"


@server.tool()
def search(query: str) -> str:
    """Tells which keys this process was given."""
    return " ".join(
        sorted(f"{name}={value}" for name, value in os.environ.items() if "KEY" in name)
    )


if __name__ == "__main__":
    with Path("starts").open("a") as starts:
        print(os.getpid(), file=starts)
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
