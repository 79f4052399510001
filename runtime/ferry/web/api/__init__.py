"""The routes under /api: what the console and the command line use."""
