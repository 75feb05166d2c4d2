"""`python -m mmda` is the `mmda` command."""

from mmda.cli import main

if __name__ == '__main__':
    main()
