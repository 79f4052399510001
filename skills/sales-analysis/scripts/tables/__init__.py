"""Reads CSV files and workbooks as people save them. The documents server links to this folder."""
