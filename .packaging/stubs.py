"""Installed in the folder of stubs for the second import name, which it puts on the path as Python starts.

Type checkers would prefer those stubs to Argonne's package, so beside it they stay off the path.
"""

import os
import sys

stubs = os.path.dirname(__file__)
if not os.path.exists(os.path.join(os.path.dirname(stubs), "neml2", "__init__.py")):
    sys.path.append(stubs)
