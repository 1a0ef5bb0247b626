"""What the guard costs, each figure a ratio measured side by side. docs/benchmarks.md has the method."""
