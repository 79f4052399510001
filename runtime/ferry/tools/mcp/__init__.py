"""MCP servers as a source of tools. `McpServers` in `servers.py` is the way in."""
