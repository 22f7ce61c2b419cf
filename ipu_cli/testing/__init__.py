"""The test runner behind `ipu test` and the pytest plugin."""
