"""Searching for the strategy that suits a family of problems, and judging it on runs that the search never saw."""

from metaopt.study.design.api import design
from metaopt.study.design.result import Design

__all__ = ["Design", "design"]
