"""The same as `mmda train`."""

import sys

from mmda.cli import main

if __name__ == '__main__':
    main(['train', *sys.argv[1:]])
