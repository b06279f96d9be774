"""Importing a module registers its cases, and they run in this order."""

from . import cpu, waits, storage, refusals, harder, healthy, shortages  # noqa: F401
