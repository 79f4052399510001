"""An MCP server that reads, searches and queries a user's documents."""
