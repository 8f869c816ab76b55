"""Tests an agent before release, from Python or CI."""
