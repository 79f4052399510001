"""Python packages: choosing them, fetching or building their wheels, and installing those."""
