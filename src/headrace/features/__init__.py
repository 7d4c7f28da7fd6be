"""What a raw value means, by every way in: the schema, values, and the inference of kinds."""
