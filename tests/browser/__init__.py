"""The report and the viewer in a real browser."""
