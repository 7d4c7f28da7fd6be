"""KAFKA STREAM: an ordinary program around River's GaussianNB. It promises nothing."""

import json
import sys

from kafka import KafkaConsumer, KafkaProducer
from river.naive_bayes import GaussianNB

if __name__ == "__main__":
    kafka, stream = sys.argv[1:]
    consumer = KafkaConsumer(
        f"{stream}.events",
        bootstrap_servers=kafka,
        group_id=stream,
        auto_offset_reset="earliest",
        isolation_level="read_committed",  # Otherwise it would start before the clock does.
    )
    producer, model = KafkaProducer(bootstrap_servers=kafka), GaussianNB()
    for record in consumer:
        x = json.loads(record.value)
        y = x.pop("label")
        prediction = {"id": record.offset, "value": model.predict_one(x)}
        model.learn_one(x, y)
        producer.send(f"{stream}.predictions", json.dumps(prediction).encode())
