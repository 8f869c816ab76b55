"""Calls to a model service. A provider knows its wire format and nothing of cases or rubrics."""
