"""Kafka, and whichever workers listen to it."""

import asyncio

from state.facts.batch import Batch, messages_of
from streamer.cli.targets.interface import Target
from topics.client import Client
from topics.requests import Reply, Request
from topics.settings import KafkaSettings


class Broker(Target):
    def __init__(self, address: str, settings: KafkaSettings) -> None:
        self._runner = asyncio.Runner()

        async def connect() -> Client:
            return await Client(address, settings).start()

        try:
            self._client = self._runner.run(connect())
        except BaseException:
            self._runner.close()
            raise

    def send(self, batch: Batch) -> None:
        self._runner.run(self._client.publish(messages_of(batch)))

    def recommend(self, request: Request) -> Reply:
        return self._runner.run(self._client.recommend(request))

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.stop())
