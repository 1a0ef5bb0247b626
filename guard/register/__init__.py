"""The register of erasure requests. A bundle is fitted once for each model; people come and go here."""
