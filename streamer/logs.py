"""The log of a command that runs for long."""

import logging


def set_up_logging(level: str) -> None:
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", force=True
    )
    logging.getLogger("segue").setLevel(level.upper())
    # It logs every retry as an error, and at DEBUG the bytes of a SASL exchange.
    logging.getLogger("aiokafka").setLevel("INFO" if level == "debug" else "CRITICAL")
