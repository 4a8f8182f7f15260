import sys

from cineseg.cli import main

sys.exit(main())
