"""The entry point of the `cytokey` process."""

import atexit
import gc


def start() -> None:
    # Imports make a million objects that live to the end. Searching them for cycles takes a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from cytokey.cli import main

    main()


if __name__ == "__main__":
    start()
