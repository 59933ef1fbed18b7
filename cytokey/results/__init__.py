"""Reads what a run stored in an AnnData. Nothing here needs the counts, the engine or matplotlib."""

from cytokey.results.records import DEFAULT_KEY, RESULT_FORMAT, StepResult, find_step, joined_key, steps

__all__ = ["DEFAULT_KEY", "RESULT_FORMAT", "StepResult", "find_step", "joined_key", "steps"]
