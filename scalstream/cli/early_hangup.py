"""On import, holds SIGHUP back from a daemon that is starting. It would end the process.

The service lets it through once it has a handler, so a reload that was asked for still happens.
"""

import signal
import sys

if sys.argv[1:2] in (["run"], ["coordinate"], ["screen"]):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
