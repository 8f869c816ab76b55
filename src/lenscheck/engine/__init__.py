"""Plans a case, has it judged, and records the results."""
