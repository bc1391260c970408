"""A policy over HTTP: a JSON API and the questionnaire. It needs the `serve` extra."""
