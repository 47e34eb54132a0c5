"""Data sets, their manifests and their splits."""
