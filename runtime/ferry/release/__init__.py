"""The bundle's format, and everything that installs and replaces releases. It runs on the host, not in the image."""
