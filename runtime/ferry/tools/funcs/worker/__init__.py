"""Runs in the funcs' sandbox and venv, so it imports only pydantic and the standard library."""
