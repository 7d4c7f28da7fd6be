"""What a stream's models have learned, worked out from its states. Nothing here changes them."""
