"""The benchmark of prefetch_scan; docs/benchmarks.md describes its method."""
