"""A bug of ours fails one attempt. It is logged as a bug, no target is blamed, and the chain goes on."""

import logging

from spliceway.routing.failure import Fault, Kind


def bug(error: Exception, task: str) -> Fault:
    logging.getLogger(__name__).error(f"a bug in the proxy: it could not {task}", exc_info=error)
    return Fault.of(Kind.PROXY, f"the proxy could not {task}; its log has the traceback")
