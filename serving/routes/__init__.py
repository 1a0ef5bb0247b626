"""One small adapter for each OpenAI route: what to score, how to refuse, and where a reply's text is."""
