"""The exercises of `practice`: their stubs, their marking, and the mistakes that marking can name."""
