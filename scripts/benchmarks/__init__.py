"""Benchmarks. Each module here has `rows(bench)`, which yields a `Row` per measurement."""
