"""Asking a small model for one step at a time. Only a profile may reach this."""
