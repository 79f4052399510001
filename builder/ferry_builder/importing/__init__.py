"""`ferry import`: from another client's MCP settings to servers in `bundle.toml`."""
