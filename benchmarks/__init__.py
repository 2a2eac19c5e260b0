"""Measurements that run an installed memdesk. Start one with python -m benchmarks.NAME."""
