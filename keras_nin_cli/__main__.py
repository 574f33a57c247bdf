"""`python -m keras_nin_cli` is `keras-nin`."""

import sys

from keras_nin_cli.running import main

if __name__ == "__main__":
    sys.exit(main())
