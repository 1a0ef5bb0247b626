"""What the guard costs, each figure a ratio measured side by side. docs/performance.md has the method."""
