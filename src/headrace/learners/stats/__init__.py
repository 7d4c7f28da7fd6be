"""Running statistics that several models share."""
