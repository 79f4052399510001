"""Confining a server or a script. `Sandboxes` in `sandboxes.py` is the one way to start one."""
