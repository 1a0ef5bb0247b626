"""unlearn-guard."""
