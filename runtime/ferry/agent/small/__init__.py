"""What Ferry does for a small model. None of it reaches a capable one."""
