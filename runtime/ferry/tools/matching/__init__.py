"""Matching a message to skills or tools, by meaning and by words."""

from ferry.tools.matching.matcher import Embed, Entry, Match, Matcher

__all__ = ["Embed", "Entry", "Match", "Matcher"]
