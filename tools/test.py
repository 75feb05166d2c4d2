"""The same as `mmda test`."""

import sys

from mmda.cli import main

if __name__ == '__main__':
    main(['test', *sys.argv[1:]])
