"""Installed as `neml2.py`, so that `import neml2` gives neml2-named.

Argonne's package is a folder of that name. It shares no file with this module, and Python prefers it.
"""

from neml2_named._environment import settle_shared_name

if __name__ == "__main__":
    from neml2_named.cli import main

    raise SystemExit(main())

settle_shared_name()
