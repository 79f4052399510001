"""Debian's packages: choosing them, and making a tree of them without root."""
