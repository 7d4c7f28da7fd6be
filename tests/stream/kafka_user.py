"""What a user does to a cluster with tools of their own."""

from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType

from headrace.stream.log.protocol import TopicPartition
from tests.support import encoded, until


class User:
    def __init__(self, address):
        self.address = address
        self.admin = KafkaAdminClient(bootstrap_servers=address)

    def close(self):
        self.admin.close()

    def create(self, topic, configs=(), **shape):
        self.admin.create_topics(
            {topic: {"configs": dict(configs), **shape}}, wait_for_metadata=True
        )

    def delete(self, topic):
        self.admin.delete_topics([topic])
        until(lambda: not self.partitions(topic))

    def partitions(self, topic):
        return self.admin.describe_topics([topic])[0]["partitions"]

    def configs(self, topic):
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        described = self.admin.describe_configs([resource])["topic"][topic]
        return {key: config["value"] for key, config in described.items()}

    def send(self, topic, values, partition=0, **options):
        # With no idempotence, so that it needs no coordinator.
        producer = KafkaProducer(
            bootstrap_servers=self.address, enable_idempotence=False, **options
        )
        with closing(producer):
            sent = [producer.send(topic, encoded(value), partition=partition) for value in values]
            for future in sent:
                future.get()


def start_of(log, topic):
    return log.offset_ranges([TopicPartition(topic)])[TopicPartition(topic)].start
