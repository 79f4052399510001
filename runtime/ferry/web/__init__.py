import sys

# httpx loads its command line, with rich and pygments, unless that import fails. The service would carry them for good.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
