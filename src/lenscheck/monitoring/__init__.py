"""Watches pass rates, and reports a drop."""
