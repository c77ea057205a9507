"""The Claude reasoner. `reasoner` imports the SDK, which is slow, so nothing is imported here."""
