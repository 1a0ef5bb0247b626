"""HTTP: the OpenAI routes, engines, metrics and the admin port. Internal to unlearn-guard."""
