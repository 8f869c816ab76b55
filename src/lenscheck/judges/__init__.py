"""Judges turn a case and its rubrics into answers."""
