"""From hits to a verdict, a redaction or a release. Nothing here knows a detector."""
