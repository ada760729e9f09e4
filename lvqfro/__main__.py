import sys

from lvqfro.cli import main

sys.exit(main())
