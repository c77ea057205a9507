"""The two reasoners: Claude and the analyst."""
