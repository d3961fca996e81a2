"""Open a page in the user's browser."""

import os
import sys
import threading


def open_page(address: str) -> None:
    import webbrowser

    # Without a display, Python would start a text browser over this terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
