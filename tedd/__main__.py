"""`python -m tedd`."""

import os
import sys

from tedd.cli import main

if __name__ == "__main__":
    # `-m` puts the current folder on the path, where a dump named tvm.py would be imported and run.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    sys.exit(main())
