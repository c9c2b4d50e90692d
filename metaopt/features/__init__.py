"""What only some runs need, each built on the engine's protocols and imported on use. The engine imports none of it."""
