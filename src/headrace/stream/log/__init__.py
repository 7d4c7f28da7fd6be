"""Two logs behind one protocol: Apache Kafka, and SQLite when there is no broker."""
