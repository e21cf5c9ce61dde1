"""The plugin behind `pytest --launchcheck`."""
