"""The `mmda` command: argument parsing only."""

from mmda.cli.main import main

__all__ = ['main']
