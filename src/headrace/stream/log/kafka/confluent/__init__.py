"""A faster reader and writer on confluent-kafka, which wraps librdkafka. It is an extra."""
